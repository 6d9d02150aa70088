"""What local/setup.sh does before it installs anything, and the choice of k2's wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tieng.home import SHIPPED


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(SHIPPED / "local", tmp_path / "bản sao" / "local")
    for name in ("pyproject.toml", ".python-version"):
        shutil.copy(SHIPPED / name, tmp_path / "bản sao")
    return tmp_path / "bản sao"


def set_up(checkout, *args, **variables):
    command, environment = [checkout / "local/setup.sh", *args], {**os.environ, "PYTHON": sys.executable}
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def refusal(checkout, *args, **variables):
    done = set_up(checkout, *args, **variables)
    assert done.returncode == 1 and not (checkout / ".venv").exists()
    return done.stderr


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_a_missing_compiler_is_reported_with_the_fix(checkout):
    assert "apt install build-essential" in refusal(checkout, CXX=str(checkout / "no-compiler"))


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ("sys.version_info = (3, 12, 1)", "is not Python 3.14"),
        ("sys.version_info = (3, 15, 0)", "is not Python 3.14"),
        ("sys.modules['ensurepip'] = None", "apt install python3.14-venv"),
    ],
)
def test_an_unsuitable_python_is_reported_with_the_fix(checkout, tmp_path, change, fix):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\n{change}\n")
    assert fix in refusal(checkout, PYTHONPATH=str(tmp_path))


@pytest.mark.parametrize(("uv", "message"), [("exit 1", "pyenv install 3.14"), ("echo {}", "C++ compiler")])
def test_without_the_python_uv_is_asked_for_one(checkout, tmp_path, uv, message):
    """With a Python found, set-up goes on to its next check."""
    for name in ("python3", "python3.14"):
        script(tmp_path / "bin" / name, "exit 1")
    script(tmp_path / "bin/uv", uv.format(sys.executable))
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    assert message in refusal(checkout, PYTHON="", PYENV_ROOT=str(tmp_path), PATH=path, CXX="false")


def test_an_environment_of_an_older_python_is_made_anew_without_a_compiler(checkout):
    script(checkout / ".venv/bin/python", "exit 0")
    (checkout / ".venv/lib/python3.11").mkdir(parents=True)
    done = set_up(checkout, "base", CXX="false", PIP_NO_INDEX="1")  # it stops where uv would be installed
    assert "making" in done.stderr
    assert [path.name for path in (checkout / ".venv/lib").iterdir()] == ["python3.14"]


def test_an_unknown_part_is_refused(checkout):
    assert "give one of" in refusal(checkout, "cluster")


def test_the_lock_holds_only_versions_and_meets_every_declared_range():
    lines = (SHIPPED / "local" / "requirements.lock").read_text().splitlines()
    assert all(re.fullmatch(r"[\w-]+==[\w.]+( ; [^/:]+)?", line) for line in lines)
    locked = [Requirement(line) for line in lines]
    versions = {r.name: str(r.specifier)[2:] for r in locked if not r.marker or r.marker.evaluate()}
    for declared in map(Requirement, requires("tieng")):
        if declared.name != "tieng":
            assert versions[canonicalize_name(declared.name)] in declared.specifier


def write_k2_wheel(folder, version, source):
    with zipfile.ZipFile(folder / f"k2-{version}-py3-none-any.whl", "w") as wheel:
        info = f"k2-{version}.dist-info"
        wheel.writestr("k2.py", source)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: k2\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.parametrize(
    ("torch", "installed"),
    [("2.7.1+cu126", "1.24.4.dev2+cuda12.6.torch2.7.1"), ("2.7.0", None), ("2.6.0", None)],
)
def test_k2_is_the_newest_build_for_this_pytorch_and_only_if_it_loads(tmp_path, torch, installed):
    for build in ("dev1+cuda12.6.torch2.7.1", "dev2+cuda12.6.torch2.7.1", "dev3+cuda12.8.torch2.7.1"):
        write_k2_wheel(tmp_path, f"1.24.4.{build}", "rnnt_loss_pruned = None")
    write_k2_wheel(tmp_path, "1.24.4.dev3+cuda12.6.torch2.7.0", "raise ImportError")
    venv.create(tmp_path / "env")
    packages = next((tmp_path / "env").glob("lib/*/site-packages"))
    (packages / "pip").symlink_to(Path(sysconfig.get_path("purelib"), "pip"))
    (packages / "torch.py").write_text(f"__version__ = '{torch}'\nclass version: cuda = '12.6'\n")

    done = subprocess.run(
        [SHIPPED / "local" / "install_k2.sh", tmp_path / "env" / "bin" / "python", tmp_path]
    )
    assert (done.returncode == 0) == bool(installed)
    assert [path.name for path in packages.glob("k2-*")] == (
        [f"k2-{installed}.dist-info"] if installed else []
    )

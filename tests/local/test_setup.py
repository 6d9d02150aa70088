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
    shutil.copy(SHIPPED / "pyproject.toml", tmp_path / "bản sao")
    return tmp_path / "bản sao"


def refusal(checkout, *args, **variables):
    done = subprocess.run(
        [checkout / "local" / "setup.sh", *args],
        env={**os.environ, "PYTHON": sys.executable, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert sorted(path.name for path in checkout.iterdir()) == ["local", "pyproject.toml"]
    return done.stderr


def test_a_missing_compiler_is_reported_with_the_fix(checkout):
    assert "apt install build-essential" in refusal(checkout, CXX=str(checkout / "no-compiler"))


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ("sys.version_info = (3, 9, 18)", "3.10, 3.11 or 3.12"),
        ("sys.version_info = (3, 13, 0)", "3.10, 3.11 or 3.12"),
        ("sysconfig.get_path = lambda name: '/nowhere'", "apt install python3-dev"),
        ("sys.modules['ensurepip'] = None", "apt install python3-venv"),
    ],
)
def test_an_unsuitable_python_is_reported_with_the_fix(checkout, tmp_path, change, fix):
    (tmp_path / "sitecustomize.py").write_text(f"import sys, sysconfig\n{change}\n")
    assert fix in refusal(checkout, PYTHONPATH=str(tmp_path))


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

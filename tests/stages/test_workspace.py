import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tieng.errors import TiengError
from tieng.home import SHIPPED
from tieng.stages import workspace
from tieng.stages.workspace import init_workspace


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A workspace whose run.sh only reports its environment, from a copy with no executable bits."""
    shipped = tmp_path / "shipped"
    for name in ("local", "lang"):
        shutil.copytree(SHIPPED / name, shipped / name, copy_function=shutil.copyfile)
    (shipped / "run.sh").write_text(
        '#!/usr/bin/env bash\nsource "$(dirname "$0")/local/env.sh"\n'
        'printf "%s\\n" "$TIENG_HOME" "$PWD" "${PATH%%:*}" "$@"\n'
    )
    monkeypatch.setattr(workspace, "SHIPPED", shipped)
    init_workspace(tmp_path / "bài tập $(một)")
    return tmp_path / "bài tập $(một)"


def run(script, *args, **options):
    return subprocess.run([script, *args], capture_output=True, text=True, **options)


def test_run_sh_uses_this_environment_from_any_folder(folder, tmp_path):
    done = run(f"{folder.name}/run.sh", "--stage", "4", cwd=tmp_path)
    expected = [folder, tmp_path, Path(sys.executable).parent, "--stage", "4"]
    assert done.stdout.splitlines() == list(map(str, expected))
    assert not (folder / ".venv").exists()
    assert not list(folder.rglob("__pycache__"))


def test_a_second_init_keeps_edits_and_restores_what_is_missing(folder):
    (folder / "lang" / "demo_slots.txt").write_text("mine")
    (folder / "local" / "score.sh").unlink()
    init_workspace(folder)
    assert (folder / "lang" / "demo_slots.txt").read_text() == "mine"
    assert os.access(folder / "local" / "score.sh", os.X_OK)


def test_a_folder_with_another_run_sh_is_refused_untouched(tmp_path):
    (tmp_path / "run.sh").write_text("mine")
    with pytest.raises(TiengError, match="already has a run.sh"):
        init_workspace(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run.sh"]


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "work").write_text("mine")
    with pytest.raises(TiengError, match="cannot write"):
        init_workspace(tmp_path / "work")


def test_a_missing_extra_or_environment_is_explained(folder, tmp_path):
    venv.create(tmp_path / "bare")
    (folder / ".environment").write_text(str(tmp_path / "bare" / "bin" / "python"))
    done = run(folder / "run.sh")
    assert (done.returncode, done.stdout) == (1, "")
    assert "[train]" in done.stderr
    assert run(folder / "local" / "setup.sh", "base").returncode == 0

    shutil.rmtree(tmp_path / "bare")
    assert "tieng init" in run(folder / "run.sh").stderr
    init_workspace(folder)
    assert run(folder / "run.sh").returncode == 0


def test_bench_sh_runs_a_benchmark_by_name_from_any_folder(folder, tmp_path):
    (folder / "local" / "benchmarks" / "sizes.py").write_text(
        "import os\nfrom local.benchmarks.harness import row\n\n"
        "def rows(work):\n    os.system('echo chatter')\n"
        "    return [row('một', 2.0, 5.0), row('hai', 1.0, None, files=len(os.listdir(work)))]\n",
        encoding="utf-8",
    )
    bench = folder / "local" / "bench.sh"
    assert [line.split() for line in run(bench, "sizes", cwd=tmp_path).stdout.splitlines()] == [
        ["case", "ours", "peer", "unit", "ratio", "files"],
        ["một", "2", "5", "s", "2.5", "-"],
        ["hai", "1", "-", "s", "-", "0"],
    ]
    assert json.loads(run(bench, "sizes", "--json").stdout)[0]["ratio"] == 2.5
    done = run(bench, "size")
    assert (done.returncode, done.stderr) == (1, "error: unknown benchmark 'size'; did you mean 'sizes'?\n")

"""Time, peak memory and disk on a large corpus, made of links to the dev set: 10 hours, and $HOURS (250)."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from tieng.errors import TiengError
from tieng.home import HOME

from .harness import Row, row
from .material import read_clips, write_wavs

STEPS, BATCH_SECONDS = 200, 30


def rows(work: Path) -> list[Row]:
    clips, results = read_clips("vi/dev"), []
    files = write_wavs(clips, work / "dev")
    for hours in (10, int(os.environ.get("HOURS", 250))):
        train, exp = work / f"train-{hours}", work / f"exp-{hours}"
        train.mkdir()
        with (train / "labels.tsv").open("w", encoding="utf-8") as table:
            table.write("path\ttext\n")
            for copy in range(round(hours * 3600 / sum(clip.seconds for clip in clips))):
                for file, clip in zip(files, clips, strict=True):
                    (train / f"{copy}-{file.name}").symlink_to(file)
                    table.write(f"{copy}-{file.name}\t{clip.text}\n")
        flags = ["--exp", exp, "--train", train, "--dev", work / "dev", "--set=model=tiny"]
        flags += [f"--set=train.batch_seconds={BATCH_SECONDS}", "--set=train.checkpoint_minutes=0"]
        for stage in ("prepare", "features"):
            results.append(_watch(f"{hours} h, {stage}", exp, [*flags, "--stop-stage", stage], lambda: False))
    saves: set[int] = set()

    def saved(count: int) -> bool:
        with suppress(FileNotFoundError):
            saves.add((exp / "train/checkpoint.pt").stat().st_mtime_ns)
        return len(saves) >= count

    results.append(_watch(f"{hours} h, LM and {STEPS} steps", exp, flags, lambda: saved(STEPS)))
    saved(0)
    before = len(saves)
    return [*results, _watch(f"{hours} h, resuming to the first step", exp, flags, lambda: saved(before + 1))]


def _watch(case: str, exp: Path, flags: list, enough: Callable[[], bool]) -> Row:
    """Run run.sh to its end, or kill it once there is `enough`. Memory is summed over its processes."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen([HOME / "run.sh", *map(str, flags)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if enough():
                process.kill()
            time.sleep(0.05)
    seconds = time.perf_counter() - began
    if process.returncode > 0:
        raise TiengError(f"run.sh failed in the case '{case}'")
    disk = sum(path.stat().st_size for path in exp.rglob("*") if path.is_file())
    return row(case, seconds, None, peak_mb=peak >> 20, disk_mb=disk >> 20)

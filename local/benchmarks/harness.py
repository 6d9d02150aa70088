"""Side-by-side timing, and the rows that benchmarks report."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tieng.errors import TiengError
from tieng.home import HOME

Row = dict[str, Any]


def corpus(name: str) -> Path:
    """A path under $CORPORA, the folder of real data."""
    path = Path(os.environ.get("CORPORA", HOME.parent / "shared" / "corpora")) / name
    if not path.exists():
        raise TiengError(f"{path} is missing; set CORPORA to a folder laid out as docs/results.md describes")
    return path


def alternate(*contenders: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each contender's median seconds. They take turns, so that drift in the machine hits all alike."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, times in zip(contenders, seconds, strict=True):
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds]


def row(case: str, ours: float, peer: float | None, unit: str = "s", **extra: Any) -> Row:
    """One result. `ours` and `peer` are costs, so a ratio above 1 means that we are ahead."""
    ratio = peer / ours if peer is not None and ours else None
    print(
        f"{case}: {ours:.4g} {unit}" + (f", ratio {ratio:.2f}" if ratio else ""), file=sys.stderr
    )  # progress
    return {"case": case, "ours": ours, "peer": peer, "unit": unit, "ratio": ratio, **extra}

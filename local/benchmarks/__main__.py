"""Runs one benchmark in a scratch folder, and prints its rows as a table or as JSON."""

import argparse
import importlib
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tieng.errors import TiengError, unknown_name

from .harness import Row

DEFAULT = "timing"


def benchmark_names() -> list[str]:
    # Reading the source spares `--help` the import of PyTorch and the peers.
    modules = Path(__file__).parent.glob("*.py")
    return sorted(path.stem for path in modules if b"\ndef rows(" in path.read_bytes())


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what the peers print, from C++ and child processes too, out of the results."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def run(name: str) -> list[Row]:
    if name not in benchmark_names():
        raise unknown_name("benchmark", name, benchmark_names())
    with stdout_to_stderr(), tempfile.TemporaryDirectory(prefix=f"tieng-bench-{name}-") as work:
        try:
            return importlib.import_module(f".{name}", __package__).rows(Path(work))
        except ModuleNotFoundError as error:
            raise TiengError(f"benchmark '{name}' needs {error.name}; install tieng's [dev] extra") from error


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "-" if value is None else str(value)


def table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="local/bench.sh", description="Benchmarks beside their peers. A ratio above 1 is in our favour."
    )
    names = ", ".join(benchmark_names())
    parser.add_argument("name", nargs="?", default=DEFAULT, help=f"one of {names} (default: {DEFAULT})")
    parser.add_argument("--json", action="store_true", help="print a list of rows instead of a table")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    try:
        rows = run(args.name)
    except TiengError as error:
        sys.exit(f"error: {error}")
    # default=float takes NumPy's scalars.
    print(json.dumps(rows, ensure_ascii=False, indent=1, default=float) if args.json else table(rows))


if __name__ == "__main__":
    main()

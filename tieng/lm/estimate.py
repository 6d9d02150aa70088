"""Running KenLM's programs: from normalised text to a quantised trie."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from tieng.errors import TiengError

MIN_ORDER, MAX_ORDER = 2, 6  # what the kenlm module is compiled to load
MIN_SORT_MEGABYTES, MAX_SORT_MEGABYTES = 64, 1024  # past the limit, sorting goes on in files
SORT_BYTES_PER_TEXT_BYTE = 10
PROBABILITY_BITS, BACKOFF_BITS, POINTER_BITS = 8, 7, 64


def find_program(name: str) -> str:
    program = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    if not program:
        raise TiengError(f"KenLM's {name} is not installed; run local/setup.sh, or put it on the PATH")
    return program


def check_settings(order: int, prune: Sequence[int]) -> None:
    """Refuse what `estimate` would fail on, before the text is prepared."""
    if not MIN_ORDER <= order <= MAX_ORDER:
        raise TiengError(f"the LM's order must be from {MIN_ORDER} to {MAX_ORDER}, not {order}")
    if prune and (prune[0] != 0 or list(prune) != sorted(prune)):
        raise TiengError(
            f"the LM's prune counts must start at 0 and never fall, as in [0, 1, 2]; got {list(prune)}"
        )
    for name in ("lmplz", "build_binary"):
        find_program(name)


def _run(name: str, *arguments: object) -> None:
    done = subprocess.run(
        [find_program(name), *map(str, arguments)], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        last_lines = "\n".join(done.stderr.strip().splitlines()[-4:])
        raise TiengError(f"{name} failed with status {done.returncode}:\n{last_lines}")


def estimate(text: Path, vocabulary: Path, model: Path, order: int, prune: Sequence[int]) -> list[int]:
    """Write `model` and return its n-gram counts by order. Scratch files are left beside `text`."""
    scratch = text.resolve().parent
    arpa = scratch / "lm.arpa"
    megabytes = text.stat().st_size * SORT_BYTES_PER_TEXT_BYTE // 2**20
    memory = f"{min(max(megabytes, MIN_SORT_MEGABYTES), MAX_SORT_MEGABYTES)}M"
    sorting = ("-S", memory, "-T", f"{scratch}/")
    pruning = ("--prune", *prune[:order]) if any(prune[:order]) else ()
    files = ("--text", text.resolve(), "--limit_vocab_file", vocabulary.resolve(), "--arpa", arpa)
    _run("lmplz", "--order", order, "--discount_fallback", *sorting, *files, *pruning)
    quantising = ("-q", PROBABILITY_BITS, "-b", BACKOFF_BITS, "-a", POINTER_BITS)
    _run("build_binary", *sorting, *quantising, "trie", arpa, model.resolve())
    with arpa.open(encoding="utf-8") as lines:
        return [int(line.split("=")[1]) for line in takewhile(str.strip, lines) if line.startswith("ngram")]

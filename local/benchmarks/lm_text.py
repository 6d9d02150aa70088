"""LM text on one core: reading, splitting into sentences, normalising and counting words."""

import gzip
from itertools import islice
from pathlib import Path

from local.benchmarks.harness import Row, alternate, corpus, row
from tieng.lm.text import HeldOut, normalized_batches, text_files
from tieng.text.lines import read_lines
from tieng.text.words import READINGS

LINES_PER_FILE = 40_000
TARGET_MEGABYTES_PER_SECOND = 5


def _prepare(path: Path) -> int:
    for readings in READINGS.values():  # every round starts as a fresh process would
        readings.clear()
    return sum(batch.sentences for batch in normalized_batches([path], HeldOut([]), jobs=1))


def rows(work: Path) -> list[Row]:
    """There is no peer that follows the same rules, so `peer` is the time that the target allows."""
    lines = (
        line for file in text_files([corpus("text")]) for line in islice(read_lines(file), LINES_PER_FILE)
    )
    text = "\n".join(lines).encode()
    plain, packed = work / "lm.txt", work / "lm.txt.gz"
    plain.write_bytes(text)
    packed.write_bytes(gzip.compress(text, compresslevel=1))
    megabytes = len(text) / 1e6
    seconds = alternate(lambda: _prepare(plain), lambda: _prepare(packed))
    return [
        row(
            f"LM text, {megabytes:.0f} MB {form}, against {TARGET_MEGABYTES_PER_SECOND} MB/s",
            ours,
            megabytes / TARGET_MEGABYTES_PER_SECOND,
            megabytes_per_second=megabytes / ours,
        )
        for form, ours in zip(("plain", "gzip"), seconds, strict=True)
    ]

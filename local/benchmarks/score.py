"""Scoring beside sclite and jiwer. Each is a fresh process that reads files and counts the errors."""

import itertools
import json
import random
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from local.benchmarks.harness import Row, alternate, row
from tieng.errors import TiengError
from tieng.text.syllable import all_syllables

VOCABULARY = 4000
SUBSTITUTED, DELETED, INSERTED = 0.12, 0.04, 0.02
# All that `tieng score --json` computes: intervals, folded figures and confusions too.
TIENG = """
import json, pathlib, sys
from tieng.score.metrics import score_files
print(json.dumps(score_files(*map(pathlib.Path, sys.argv[1:])).to_json()))
"""
# jiwer's quickest way to S, D and I, with no folding of case or punctuation.
JIWER = """
import sys, jiwer
said, heard = (dict(line[:-1].split("\\t") for line in open(p, encoding="utf-8")) for p in sys.argv[1:])
print(jiwer.process_words(list(said.values()), [heard[name] for name in said]).wer)
"""


def rows(work: Path) -> list[Row]:
    if not shutil.which("sctk"):
        raise TiengError("this benchmark needs NIST's sclite; install Debian's sctk package")
    outputs: dict[str, str] = {}

    def run(name: str, *command: str | Path) -> None:
        outputs[name] = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

    tables = work / "ref.txt", work / "hyp.txt"
    ours = partial(run, "ours", sys.executable, "-c", TIENG, *tables)
    jiwer = partial(run, "jiwer", sys.executable, "-c", JIWER, *tables)
    files = "-r", work / "ref.trn", "trn", "-h", work / "hyp.trn", "trn"
    sclite = partial(
        run,
        "sclite",
        "sctk",
        "sclite",
        *files,
        *["-i", "spu_id", "-e", "utf-8", "-f", "0", "-o", "rsum", "stdout"],
    )

    _write_pairs(work, utterances=100_000, lengths=range(4, 25))
    our_seconds, sclite_seconds, jiwer_seconds = alternate(ours, sclite, jiwer)
    counts = [json.loads(outputs["ours"])[name] for name in ("substitutions", "deletions", "insertions")]
    totals = next(line for line in outputs["sclite"].splitlines() if "| Sum" in line)
    agree = counts == [int(count) for count in re.findall(r"\d+", totals)[3:6]]
    _write_pairs(work, utterances=1, lengths=range(20_000, 20_001))
    (long_seconds,) = alternate(ours)
    return [
        row("100,000 utterances, against sclite", our_seconds, sclite_seconds, same_counts=agree),
        row("100,000 utterances, against jiwer", our_seconds, jiwer_seconds),
        row("one recording of 20,000 words", long_seconds, None),
    ]


def _write_pairs(work: Path, utterances: int, lengths: range) -> None:
    """Random syllables with Zipf's frequencies, and a copy with errors, in both programs' formats."""
    rng = random.Random(0)
    vocabulary = rng.sample(all_syllables(), VOCABULARY)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    draw = partial(rng.choices, vocabulary, cum_weights=weights)
    said = [draw(k=rng.choice(lengths)) for _ in range(utterances)]

    def misheard(word: str) -> list[str]:
        chance = rng.random()
        if chance < SUBSTITUTED + DELETED:
            return draw() if chance < SUBSTITUTED else []
        return [word, *draw()] if chance > 1 - INSERTED else [word]

    heard = [[new for word in words for new in misheard(word)] for words in said]
    for side, texts in (("ref", said), ("hyp", heard)):
        named = [(f"s{index // 1000}-{index}", " ".join(words)) for index, words in enumerate(texts)]
        (work / f"{side}.txt").write_text("".join(f"{name}.wav\t{text}\n" for name, text in named), "utf-8")
        (work / f"{side}.trn").write_text("".join(f"{text} ({name})\n" for name, text in named), "utf-8")

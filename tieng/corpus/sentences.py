"""The demo's sentences, from the patterns and slots in lang/."""

import itertools
import math
import random
import re
from collections.abc import Mapping

from tieng.errors import TiengError, unknown_name
from tieng.text.clean import clean_characters, plain_words
from tieng.text.lines import read_lines
from tieng.text.tables import LANG, read_table

PATTERNS = LANG / "demo_sentences.txt"
MAX_SENTENCES_PER_PATTERN = 1_000_000
_SLOT = re.compile(r"\{([^{}]*)\}")


def draw_sentences(count: int, rng: random.Random) -> list[str]:
    """Distinct sentences in random order, with every pattern about equally often."""
    slots = {name: choices.split("|") for name, choices in read_table("demo_slots.txt").items()}
    ranks: dict[str, float] = {}
    for number, line in enumerate(read_lines(PATTERNS), 1):
        if (pattern := clean_characters(line).strip()) and not pattern.startswith("#"):
            sentences = _expand(pattern, slots, f"{PATTERNS}:{number}")
            # The lowest exponential ranks are a weighted sample without replacement.
            ranks.update((sentence, rng.expovariate(1 / len(sentences))) for sentence in sentences)
    if count > len(ranks):
        raise TiengError(
            f"{PATTERNS} gives {len(ranks):,} sentences, not {count:,}; ask for fewer or add patterns"
        )
    drawn = sorted(ranks, key=ranks.__getitem__)[:count]
    rng.shuffle(drawn)
    return [" ".join(plain_words(sentence)) for sentence in drawn]


def _expand(pattern: str, slots: Mapping[str, list[str]], where: str) -> list[str]:
    parts = []
    for index, piece in enumerate(_SLOT.split(pattern)):  # fixed words and slot names by turns
        if index % 2 and piece not in slots:
            raise TiengError(f"{where}: {unknown_name('slot', piece, slots)}")
        if re.search(r"[{}]", piece):
            raise TiengError(f"{where}: a brace has no partner; write a slot as {{name}}")
        parts.append(slots[piece] if index % 2 else [piece])
    if any(re.search(r"\d", words) for choices in parts for words in choices):
        raise TiengError(f"{where}: this pattern or one of its slots has digits; write numbers in words")
    if math.prod(map(len, parts)) > MAX_SENTENCES_PER_PATTERN:
        raise TiengError(f"{where}: gives over {MAX_SENTENCES_PER_PATTERN:,} sentences; use fewer slots")
    return [" ".join(" ".join(words).lower().split()) for words in itertools.product(*parts)]

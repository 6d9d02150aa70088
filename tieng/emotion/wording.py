"""What was said: phrases from lang/emotion_words.txt, and the words that the training set teaches."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tieng.errors import TiengError, unknown_name
from tieng.text.clean import plain_words
from tieng.text.lines import read_lines
from tieng.text.syllable import fold_spelling
from tieng.text.tables import LANG

KINDS = ("rude", "swearing", "complaint", "distress")
HARMLESS = "harmless"
MAX_PHRASE_WORDS = 5
_fold = lru_cache(maxsize=1 << 14)(fold_spelling)


def spoken(words: Iterable[str]) -> list[str]:
    """Plain words in one spelling."""
    return [_fold(word) for word in plain_words(" ".join(words))]


def read_phrases() -> dict[str, str]:
    """Each listed phrase's kind."""
    path, phrases = LANG / "emotion_words.txt", {}
    for number, line in enumerate(read_lines(path), 1):
        if entry := line.partition("#")[0].split():
            kind, words = entry[0].lower(), spoken(entry[1:])
            if kind not in (*KINDS, HARMLESS):
                raise TiengError(f"{path}:{number}: {unknown_name('kind', kind, (*KINDS, HARMLESS))}")
            if not 0 < len(words) <= MAX_PHRASE_WORDS:
                raise TiengError(
                    f"{path}:{number}: give a kind and a phrase of 1 to {MAX_PHRASE_WORDS} words"
                )
            phrases[" ".join(words)] = kind
    return phrases


def count_kinds(words: Sequence[str], phrases: Mapping[str, str]) -> list[int]:
    """How many phrases of each of KINDS the words hold."""
    found: Counter[str] = Counter()
    start = 0
    while start < len(words):
        for end in range(min(start + MAX_PHRASE_WORDS, len(words)), start, -1):
            if kind := phrases.get(" ".join(words[start:end])):
                found[kind] += 1
                break
        start = end
    return [found[kind] for kind in KINDS]


def terms(words: Sequence[str], counts: Sequence[int]) -> dict[str, float]:
    """A sparse vector: words and word pairs, together of length 1, and the kinds of phrase present."""
    grams = dict.fromkeys([*words, *map(" ".join, pairwise(words))])
    kinds = {f"<{kind}>": 1.0 for kind, count in zip(KINDS, counts, strict=True) if count}
    return dict.fromkeys(grams, max(len(grams), 1) ** -0.5) | kinds


def score_terms(rows: Iterable[Mapping[str, float]], weights: Mapping[str, float]) -> np.ndarray:
    return np.array(
        [sum(value * weights.get(term, 0.0) for term, value in row.items()) for row in rows], float
    )

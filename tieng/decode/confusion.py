"""A confusion network: several hypotheses of one utterance, lined up syllable by syllable."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from rapidfuzz.distance import Indel, Levenshtein

from tieng.formats.hypotheses import Vote
from tieng.text.syllable import fold_spelling

ANCHOR_WORDS = 3  # a run of so many equal words is taken as aligned, and only what lies between is searched
MAX_CELLS = 40_000  # a larger stretch with no such run is paired in order
GAP, SUBSTITUTION, UNLIKE_LETTERS, APART_IN_TIME = 0.75, 0.5, 0.6, 0.5  # costs
SLACK_SECONDS = 0.3


type Slot = list[Vote | None]  # one entry for each system; None where it has no word


def line_up(hypotheses: Sequence[Sequence[Vote]]) -> list[Slot]:
    """Each hypothesis is aligned in turn to those before it, so the best should come first."""
    slots: list[Slot] = []
    for number, words in enumerate(hypotheses):
        nothing: Slot = [None] * number
        slots = [[*(slot or nothing), word] for slot, word in _align(slots, words)]
    return slots


def _align(slots: Sequence[Slot], words: Sequence[Vote]) -> Iterator[tuple[Slot | None, Vote | None]]:
    known = [next(filter(None, slot)).key for slot in slots]
    done = heard = 0
    for first, start, size in Levenshtein.editops(known, [word.key for word in words]).as_matching_blocks():
        if size >= ANCHOR_WORDS or not size:  # the last block is empty
            yield from _search(slots[done:first], words[heard:start])
            yield from zip(slots[first : first + size], words[start : start + size], strict=True)
            done, heard = first + size, start + size


def _search(slots: Sequence[Slot], words: Sequence[Vote]) -> list[tuple[Slot | None, Vote | None]]:
    if len(slots) * len(words) > MAX_CELLS:
        return list(zip_longest(slots, words))
    skips = [GAP * sum(map(bool, slot)) / len(slot) for slot in slots]
    # Each cell holds the least cost, and the rows and columns that its last move took.
    table = [[(GAP * column, 0, 1) for column in range(len(words) + 1)]]
    for slot, skip in zip(slots, skips, strict=True):
        above, row = table[-1], [(table[-1][0][0] + skip, 1, 0)]
        for column, word in enumerate(words):
            paired = above[column][0] + min(_cost(vote, word) for vote in slot if vote)
            row.append(min((paired, 1, 1), (above[column + 1][0] + skip, 1, 0), (row[-1][0] + GAP, 0, 1)))
        table.append(row)
    pairs, rows, columns = [], len(slots), len(words)
    while rows or columns:
        _, down, across = table[rows][columns]
        rows, columns = rows - down, columns - across
        pairs.append((slots[rows] if down else None, words[columns] if across else None))
    return pairs[::-1]


def _cost(one: Vote, other: Vote) -> float:
    cost = _distance(one.text, other.text)
    if one.span and other.span:
        apart = max(one.span[0], other.span[0]) - min(one.span[1], other.span[1])
        cost += APART_IN_TIME * min(max(apart / SLACK_SECONDS, 0), 2)
    return cost


@lru_cache(1 << 16)
def _distance(one: str, other: str) -> float:
    """Syllables that share letters and marks are likelier to stand for the same sound."""
    one, other = (unicodedata.normalize("NFD", fold_spelling(text)) for text in (one, other))
    return 0.0 if one == other else SUBSTITUTION + UNLIKE_LETTERS * Indel.normalized_distance(one, other)

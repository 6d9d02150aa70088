"""The words around a number, and the lists in lang/cues.tsv that they are looked up in."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from tieng.text.syllable import restyle
from tieng.text.tables import read_rows

Before = Sequence[str]  # the last few words, in lower case; never empty

CONTEXT_CHARACTERS = 28
_WORD = re.compile(r"\w+")
_NEXT_WORDS = re.compile(r"[ -]?((\w{1,12})(?: \w{1,12})?)")


@cache
def cues() -> defaultdict[str, set[str]]:
    """Each list by its name, with both tone placements."""
    lists = defaultdict(set)
    for _, (name, phrases) in read_rows("cues.tsv", 2):
        for words in map(str.split, phrases.lower().split("|")):
            lists[name].add(" ".join(restyle(word, "hoà") for word in words))
            lists[name].add(" ".join(restyle(word, "hòa") for word in words))
    return lists


def words_before(text: str, start: int) -> Before:
    return _WORD.findall(text[max(start - CONTEXT_CHARACTERS, 0) : start].lower()) or [""]


def before_list(before: Before) -> Before:
    """The words before the list that a number belongs to: ngày, for the 11 of ngày 10 và 11."""
    end = len(before)
    while end > 1 and (before[end - 1].isdecimal() or before[end - 1] in cues()["list"]):
        end -= 1
    return before[:end]


def follows(before: Before, name: str) -> bool:
    """Whether the last word or two are in the list `name`."""
    listed = cues()[name]
    return before[-1] in listed or " ".join(before[-2:]) in listed


def is_near(before: Before, name: str) -> bool:
    """Whether any word or pair of words is in the list `name`."""
    listed = cues()[name]
    return not (listed.isdisjoint(before) and listed.isdisjoint(map(" ".join, pairwise(before))))


def precedes(text: str, end: int, name: str) -> bool:
    """Whether the word or two from `end` on are in the list `name`."""
    after = _NEXT_WORDS.match(text, end)
    return after is not None and not cues()[name].isdisjoint(after.groups())

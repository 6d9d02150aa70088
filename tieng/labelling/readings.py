"""What was heard beside what was written: another reading of a number is no different text."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from tieng.lm.script import NUMBER_VARIANTS, OPTIONAL, Script, word_key
from tieng.text.numbers import DIGITS

_SKIPPED = {"nghìn", *(word for word, key in NUMBER_VARIANTS.items() if key == OPTIONAL)}
_NUMBER_WORDS = {*DIGITS, *NUMBER_VARIANTS, "mười", "nghìn", "triệu", "tỷ"}


def is_number_word(word: str) -> bool:
    return word in _NUMBER_WORDS


def mend_numbers(heard: Sequence[str], script: Script, edges: Sequence[tuple[int, int]]) -> list[str]:
    """The text between the first and the last of `edges`, with each number as the speaker read it.

    The other edges pair equal words: one that was heard, and its place in the text.
    """
    pairs: list[tuple[Sequence[str], Sequence[str]]] = []
    for (at, place), (there, later) in pairwise(edges):
        if there - at > 1 or later - place > 1:
            pairs.append((heard[at + 1 : there], script.words[place + 1 : later]))
        if (there, later) != edges[-1]:
            pairs.append(([heard[there]], [script.words[later]]))
    words: list[str] = []
    for _, group in groupby(pairs, lambda pair: all(map(is_number_word, (*pair[0], *pair[1])))):
        said, written = ([word for part in side for word in part] for side in zip(*group, strict=True))
        words += said if _same_number(said, written) else written
    return words


def excerpt(words: Sequence[str]) -> str:
    return " ".join(words if len(words) <= 20 else [*words[:10], "...", *words[-10:]])


def _same_number(said: Sequence[str], written: Sequence[str]) -> bool:
    """Whether both give one number, as `hai không hai tư` and `hai nghìn không trăm hai mươi bốn` do."""
    if not (said and written and all(map(is_number_word, (*said, *written)))):
        return False
    if written[-1] == "năm" != said[-1]:  # ba năm is three years, and ba lăm is 35
        return False
    one, other = (list(map(word_key, words)) for words in (said, written))
    if (one[0], one[-1]) != (other[0], other[-1]):  # a word that is lost at an end changes the number
        return False
    return [key for key in one if key not in _SKIPPED] == [key for key in other if key not in _SKIPPED]

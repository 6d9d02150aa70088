"""The Vietnamese syllable: its parts, and the ways in which one syllable may be spelled."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from tieng.text.clean import plain_words
from tieng.text.tables import read_words

ToneStyle = Literal["hoà", "hòa"]

GRAVE, ACUTE, HOOK, TILDE, DOT_BELOW = "\u0300", "\u0301", "\u0309", "\u0303", "\u0323"
TONES = ("", GRAVE, ACUTE, HOOK, TILDE, DOT_BELOW)
VOWELS = "aăâeêioôơuưy"
LONGEST_SYLLABLE = len("nghiêng") + 3  # characters, with every mark decomposed
CACHED_WORDS = 1 << 16
# The two styles differ on these rhymes only.
OPEN_GLIDES = ("oa", "oe", "uy")
# Consonants after which a lone i is also written y: kỹ, lý, Mỹ.
BEFORE_Y = ("h", "k", "l", "m", "s", "t", "th", "v")


class Syllable(NamedTuple):
    """The spelling always starts with `onset`, so gì and giếng, whose i serves twice, have the onset g."""

    onset: str
    rhyme: str
    tone: str


def _combines(onset: str, rhyme: str) -> bool:
    """Whether the spelling rules let `rhyme` follow `onset`."""
    front = rhyme[0] in "eêiy"
    glide = rhyme.startswith(("oa", "oă", "oe", "uâ", "uê", "uơ", "uy"))
    if rhyme[0] == "y":
        alone = rhyme == "y" or rhyme.startswith("yê")
        return onset == "qu" or (alone and not onset) or (rhyme == "y" and onset in BEFORE_Y)
    match onset:
        case "":
            return not rhyme.startswith("iê")
        case "k" | "gh" | "ngh":
            return front
        case "c":
            return not front and not glide
        case "ng":
            return not front
        case "g":
            return rhyme[0] not in "eê" and rhyme not in ("ia", "iu")  # gia and giu are gi + a, gi + u
        case "gi":
            return rhyme[0] != "i" and rhyme not in ("êm", "ên", "êp", "êt", "êu")  # giết is g + iêt
        case "qu":
            return not glide and rhyme[0] not in "uư" and not rhyme.startswith(("oo", "ia", "iê"))
    return True


@cache
def _parts() -> dict[str, tuple[str, str]]:
    """Every spelling without a tone mark, with its onset and rhyme."""
    rhymes = read_words("rhymes.txt")
    onsets = ("", *read_words("onsets.txt"))
    return {onset + rhyme: (onset, rhyme) for onset in onsets for rhyme in rhymes if _combines(onset, rhyme)}


def _tones(rhyme: str) -> tuple[str, ...]:
    return (ACUTE, DOT_BELOW) if rhyme.endswith(("c", "ch", "p", "t")) else TONES


@lru_cache(CACHED_WORDS)
def split_syllable(word: str) -> Syllable | None:
    """The parts of a lower-case word, whichever vowel carries its tone; None if it is no syllable."""
    if len(word) > LONGEST_SYLLABLE:
        return None
    letters = unicodedata.normalize("NFD", word)
    tone = "".join(mark for mark in letters if mark in TONES)
    before, _, after = letters.partition(tone) if tone else (letters, "", "")
    if tone and unicodedata.normalize("NFC", before)[-1:] not in set(VOWELS):
        return None
    parts = _parts().get(unicodedata.normalize("NFC", before + after))
    return Syllable(*parts, tone) if parts and tone in _tones(parts[1]) else None


def _tone_position(rhyme: str, style: ToneStyle) -> int:
    vowels = [index for index, letter in enumerate(rhyme) if letter in VOWELS]
    if marked := [index for index in vowels if not rhyme[index].isascii()]:
        return marked[-1]
    if rhyme in OPEN_GLIDES:
        return 1 if style == "hoà" else 0
    return vowels[-1] if len(vowels) == 1 or rhyme[-1] not in VOWELS else vowels[-2]


def join_syllable(syllable: Syllable, style: ToneStyle = "hoà") -> str:
    onset, rhyme, tone = syllable
    end = _tone_position(rhyme, style) + 1
    return unicodedata.normalize("NFC", onset + rhyme[:end] + tone + rhyme[end:])


@cache
def all_syllables() -> tuple[str, ...]:
    """Every syllable that the spelling rules allow, in hoà style, whether or not it is in use."""
    syllables = (Syllable(onset, rhyme, tone) for onset, rhyme in _parts().values() for tone in _tones(rhyme))
    return tuple(sorted(map(join_syllable, syllables)))


@lru_cache(CACHED_WORDS)
def restyle(word: str, style: ToneStyle) -> str:
    """A lower-case word with its tone mark where `style` puts it. What is no syllable stays as it is."""
    syllable = split_syllable(word)
    return join_syllable(syllable, style) if syllable else word


def majority_style(texts: Iterable[str]) -> ToneStyle | None:
    """The style that most words follow; None on a tie, as when no word shows one."""
    words: Counter[str] = Counter()
    for text in texts:
        words.update(plain_words(text))
    lead = sum(
        count * ((word == restyle(word, "hoà")) - (word == restyle(word, "hòa")))
        for word, count in words.items()
    )
    if not lead:
        return None
    return "hoà" if lead > 0 else "hòa"


@lru_cache(CACHED_WORDS)
def fold_spelling(word: str) -> str:
    """One spelling for those that sound alike by tone placement (hoà, hòa) or by i and y (kĩ, kỹ)."""
    syllable = split_syllable(word)
    if not syllable:
        return word
    if syllable.rhyme[0] == "y" and not syllable.rhyme.startswith("yê"):
        syllable = syllable._replace(rhyme="i" + syllable.rhyme[1:])
    return join_syllable(syllable)

"""Reading one token without digits: a word, an abbreviation, an acronym or a run of initials."""

import re
import unicodedata
from functools import cache

from tieng.text.clean import clean_characters
from tieng.text.syllable import restyle, split_syllable
from tieng.text.tables import any_of, read_table, read_words

CACHED_TOKENS = 1 << 18
PUNCTUATION = '.,;:!?()"“”'
SYMBOLS = {"&": "và", "%": "phần trăm", "@": "a còng", "$": "đô la", "€": "euro"}

_COMPOUND = re.compile(rf"[^\W_]+(?:[.&-][^\W_]+)*|[{''.join(SYMBOLS)}]")
_PART = re.compile(r"[^.&-]+|&")
# Letters in mixed case that cannot be said as a word: Pb, PPSh.
_CONSONANTS = re.compile(r"(?=[b-df-hj-np-tv-xzB-DF-HJ-NP-TV-XZ]{2,5}$)(?=.*[A-Z])(?=.*[a-z]).*")
_INITIALS = re.compile(r"\w(?:[.-]\w)+")
# A heading run into its text, as scraped pages have it: HCMKhoảng.
_RUN_ON = re.compile(r"([A-ZĐ]{2,})(\w[^\W\dA-ZĐ]+)")
# Sayable as a word: a usual start, then vowels with no more than three consonants in a row.
_SAYABLE = re.compile(
    r"(?:[^aeiouy]|[bcfgkps]l|[bcdfgkpt]r|[cgkpstw]h|s[ckmnptw]r?|[ct]hr|tw|ng)?(?:[aeiouy]+[^aeiouy]{1,3}(?=[aeiouy]))*"
    r"[aeiouy]+(?:[^aeiouy]|[lnr][^aeiouy][hs]?|[cst][hkt]|ght|hn|ff|[^aeiouy]s)?"
)


@cache
def abbreviations() -> dict[str, str]:
    table = read_table("abbreviations.tsv")
    return {form.lower(): words for form, words in table.items() if len(form) >= 4} | table


@cache
def _acronyms() -> frozenset[str]:
    return frozenset(word.lower() for word in read_words("acronyms.txt"))


@cache
def _formula() -> re.Pattern[str]:
    return re.compile(f"(?:{any_of(read_words('elements.txt'))})+")


def spell_prefix(letters: str) -> str:
    """The letters joined to the digits of a code or a formula, apart if they are spelled: SE5, Fe2O3."""
    is_known = letters in abbreviations() and not letters.istitle() or letters.lower() in _acronyms()
    if not is_known and ((len(letters) == 2 and letters.isupper()) or _formula().fullmatch(letters)):
        return " ".join(letters.lower())
    return letters


def _is_word(lower: str, all_capitals: bool) -> bool:
    """Whether letters written in capitals are one word, and not a sequence to spell out."""
    if lower in _acronyms() or split_syllable(lower) or not lower.replace("đ", "d").isascii():
        return True
    if all_capitals or len(lower) > 6:
        return any(vowel in lower for vowel in "aeiouy")
    if len(lower) <= 3:
        return bool(re.fullmatch("[^aeiouy][aeiou][^aeiou]", lower))
    return bool(_SAYABLE.fullmatch(lower))


def _read_word(word: str, all_capitals: bool) -> str:
    if word in SYMBOLS:
        return SYMBOLS[word]
    if word in abbreviations():
        return abbreviations()[word]
    if _CONSONANTS.fullmatch(word) and word.lower() not in _acronyms():
        # Ntn is an abbreviation that starts a sentence, but Cx is two letters.
        return (len(word) > 2 and abbreviations().get(word.lower())) or " ".join(word.lower())
    if word.isalpha() and word[1:].islower():  # most words met for the first time
        lower = word.lower()
        if lower.isascii():
            return abbreviations().get(lower, lower)
        if split_syllable(lower):
            return abbreviations().get(lower) or restyle(lower, "hoà")
    if (
        (run_on := _RUN_ON.fullmatch(word))
        and run_on[1] in abbreviations()
        and split_syllable(run_on[2].lower())
    ):
        return f"{abbreviations()[run_on[1]]} {_read_word(run_on[2], all_capitals)}"
    if not word.isupper() and _formula().fullmatch(word):
        return " ".join(word.lower())
    lower = clean_characters("".join(filter(str.isalpha, word.lower())))
    if word.isupper() and not _is_word(lower, all_capitals):
        return " ".join(lower)
    return abbreviations().get(lower) or restyle(lower, "hoà")


def _read_compound(compound: str, all_capitals: bool) -> str:
    if compound in abbreviations():
        return abbreviations()[compound]
    if _INITIALS.fullmatch(compound) and (joined := compound[::2].lower()) in _acronyms():
        return joined
    return " ".join(_read_word(part, all_capitals) for part in _PART.findall(compound))


def _read_token(token: str, all_capitals: bool) -> str:
    if token.isalpha():
        return _read_word(token, all_capitals)
    if (word := token.strip(PUNCTUATION)).isalpha():
        return READINGS[all_capitals][word]
    if word in abbreviations():  # v/v
        return abbreviations()[word]
    # An apostrophe or a stray accent is dropped without breaking its word.
    token = "".join(letter for letter in token if letter != "'" and unicodedata.category(letter)[0] != "M")
    return " ".join(" ".join(_read_compound(part, all_capitals) for part in _COMPOUND.findall(token)).split())


class _Readings(dict[str, str]):
    """Each token's spoken words, maybe none. A bare dict, since every word of the LM text passes through."""

    def __init__(self, all_capitals: bool) -> None:
        self.all_capitals = all_capitals

    def __missing__(self, token: str) -> str:
        if len(self) >= CACHED_TOKENS:
            self.clear()
        words = self[token] = _read_token(token, self.all_capitals)
        return words


# By whether the whole line is in capitals, where capitals are no sign of an acronym.
READINGS = {all_capitals: _Readings(all_capitals) for all_capitals in (False, True)}

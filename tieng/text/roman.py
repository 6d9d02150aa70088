"""Roman numerals, told from letters and syllables by their neighbours."""

import re

from tieng.text.cues import CONTEXT_CHARACTERS, follows, is_near, words_before
from tieng.text.numbers import cardinal, ordinal, roman_value

# VI and XI are also syllables; I, V, X, L, XL and XXX are also letters and sizes.
SYLLABLES = ("VI", "XI")

# The pattern starts with its letter and looks behind afterwards, which lets the engine skip ahead.
_ROMAN = re.compile(r"[IVXL](?![a-zà-ỹ])(?<![\w&'].)(?<![A-ZĐ]\..)[IVXL]{0,7}(?![\w&']|\.[A-ZĐ]|-[a-z])")
_WELL_FORMED = re.compile(r"(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_AFTER_NUMERAL = re.compile(r"\b[IVX]{2,}(?: đến | và | ?[-,] ?)$|\bI(?: đến | và |, )$")
_NAME = re.compile(r"\b[A-Z][a-zà-ỹ]{3,} $")
_ENGLISH = re.compile(r" [A-Za-z][ -~]*")
_LOWER_CASE = re.compile(r" [ivx](?![^ivx ])[ivx]*+(?![^ ])(?! \w\b)")
_ENDS_PHRASE = re.compile(r"$| (?:trước|sau|đến|và|thì|là)\b")


def _is_numeral(match: re.Match[str], all_capitals: bool) -> bool:
    numeral, text, start = match[0], match.string, match.start()
    if not _WELL_FORMED.fullmatch(numeral):
        return False
    lead = text[max(start - CONTEXT_CHARACTERS, 0) : start]
    after = text[match.end() : match.end() + 16]
    if numeral in SYLLABLES:
        among_capitals = all_capitals or lead[-3:].isupper() or (after[:3].isupper() and after[1:3].isalpha())
        return not among_capitals or follows(words_before(text, start), "century")
    if len(numeral) > 1 and "L" not in numeral and numeral != "XXX":
        return True
    if numeral == "L":
        return False
    if (lead.endswith(" ") and lead[-2:-1].isalpha() and follows(words_before(text, start), "roman")) or (
        _AFTER_NUMERAL.search(lead)
    ):
        return True
    if numeral != "I":
        return bool(_NAME.search(lead)) and is_near(words_before(text, start), "ruler")
    # Napoleon I, but not the English pronoun.
    return bool(_NAME.search(lead)) and not _ENGLISH.fullmatch(after)


def roman_to_digits(text: str, all_capitals: bool) -> str:
    if not _ROMAN.search(text):
        return text
    return _ROMAN.sub(
        lambda match: str(roman_value(match[0])) if _is_numeral(match, all_capitals) else match[0], text
    )


def _read_lower_case(match: re.Match[str]) -> str:
    numeral, before = match[0].strip().upper(), words_before(match.string, match.start())
    if len(numeral) == 1 or numeral in SYLLABLES:
        is_numeral = follows(before, "century") and _ENDS_PHRASE.match(match.string, match.end()) is not None
    else:
        is_numeral = numeral not in ("XX", "XXX") or follows(before, "roman")
    if not (is_numeral and _WELL_FORMED.fullmatch(numeral)):
        return match[0]
    return " " + (ordinal if before[-1] == "thứ" else cardinal)(roman_value(numeral))


def read_lower_case_roman(spoken: str) -> str:
    """`spoken` with words for numerals typed in lower case: thế kỷ xx.

    This runs on the finished words, so that a second normalisation finds no numeral that the first one left.
    """
    return _LOWER_CASE.sub(_read_lower_case, spoken)

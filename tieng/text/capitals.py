"""Capitals whose reading depends on their neighbours: Roman numerals, and Q. and P. in addresses."""

import re

from tieng.text.numbers import roman_value

CONTEXT_CHARACTERS = 16
DIVISIONS = {"Q": "quận", "P": "phường"}
# VI and XI are also syllables; I, V, X, L, XL and XXX are also letters and sizes.
SYLLABLES = ("VI", "XI")

# Each pattern starts with its letter and looks behind afterwards, which lets the engine skip ahead.
_ROMAN = re.compile(r"[IVXL](?<![\w&'].)(?<![A-ZĐ]\..)[IVXL]{0,7}(?![\w&']|\.[A-ZĐ]|-[a-z])")
_WELL_FORMED = re.compile(r"(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_CENTURY = re.compile(r"thế k[ỷỉ] (?:thứ )?$")
_COUNTED = re.compile(
    r"\b(?:k[ỷỉỳì]|thứ|kho[áa]|khóa|qu[ýí]|chương|phần|mục|điều|tập|quyển|hội|ương|chiến|loại|hạng|cấp|bậc|độ"
    r"|nhóm|vực|vùng|khu|lần|đoạn|đợt|số|type|tuýp|[ivx]+ (?:đến|và)) $"
)
_NAME = re.compile(r"\b[A-Z][a-zé]{3,} $")
_DIVISION = re.compile(r"[QP](?<![\w.].)(?:\. ?(?=\d)|(?<=, .)\. ?(?=\w[^\W\dA-Z]))")


def _is_numeral(match: re.Match[str], all_capitals: bool) -> bool:
    numeral, text = match[0], match.string
    if not _WELL_FORMED.fullmatch(numeral):
        return False
    before = text[max(match.start() - CONTEXT_CHARACTERS, 0) : match.start()]
    if numeral in SYLLABLES:
        after = text[match.end() : match.end() + 3]
        among_capitals = all_capitals or before[-3:].isupper() or (after.isupper() and after[1:].isalpha())
        return not among_capitals or bool(_CENTURY.search(before.lower()))
    if len(numeral) > 1 and "L" not in numeral and numeral != "XXX":
        return True
    if numeral != "L" and _COUNTED.search(before.lower()):
        return True
    # Napoleon I, but not the English pronoun.
    return (
        numeral == "I"
        and bool(_NAME.search(before))
        and not text[match.end() :][:CONTEXT_CHARACTERS].isascii()
    )


def resolve_capitals(text: str, all_capitals: bool) -> str:
    """`text` with Roman numerals as digits, and with quận and phường written out."""
    if "Q." in text or "P." in text:
        text = _DIVISION.sub(lambda match: DIVISIONS[match[0][0]] + " ", text)
    return _ROMAN.sub(
        lambda match: str(roman_value(match[0])) if _is_numeral(match, all_capitals) else match[0], text
    )

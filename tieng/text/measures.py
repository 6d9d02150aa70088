"""What follows a number: its scale, its unit or currency, and the second half of a rate."""

import re
from functools import cache
from typing import NamedTuple

from tieng.text.cues import CONTEXT_CHARACTERS, Before, cues, follows, is_near, precedes, words_before
from tieng.text.tables import any_of, read_table

LONGEST_RATE = 4  # slashes, as in đồng/m2/người/tháng
CURRENCY_SIGNS = "$€£¥₩"
# A unit ends its word, except for a sign (5%năm) and in a product (3mx4m). 1m25 holds no m2, and v.v no volt.
_UNIT_END = r"(?:(?<!\w)|(?![^\W\d]|[-'][^\W\d]|\.[a-z]\b)|(?=x\d))(?!(?<=\d)\d)"
_SECOND_LETTER = "[a-zà-ýăơưạảấầắằẹếềệịọốồộớờụứừ]"  # the usual ones, in a word that is no abbreviation
_SCALE_WORD = r"(?:nghìn|ngàn|triệu|tỷ|tỉ)\b"


_SMALL_COUNT = re.compile(r"\d\d? [^\W\d]{3}")
_PER_HUNDRED = re.compile(r"(?:100|1\.?000|100\.000) [^\W\d]")
_BARE_RATE = re.compile(r"/ ?([^\W\d]+)")
_CARAT = re.compile(r"(?<=\b(?:10|14|18|22|24)) ?k\b")
_INCH_MARK = re.compile(r" ?(?:[\"″”]|'')")


class _Patterns(NamedTuple):
    measure: re.Pattern[str]
    money_scale: re.Pattern[str]
    rate: re.Pattern[str]
    nothing: re.Pattern[str]


@cache
def units() -> dict[str, str]:
    table = {form.replace("_", " "): words for form, words in read_table("measures.tsv").items()}
    return {form.lower(): words for form, words in reversed(table.items()) if len(form) > 1} | table


@cache
def _money_scales() -> dict[str, str]:
    return read_table("scales.tsv")


@cache
def _patterns() -> _Patterns:
    # Grouped by first character, so that a word that is no unit is turned down quickly.
    firsts = sorted({form[0] for form in units()})
    tails = (any_of(form[1:] for form in units() if form[0] == first) for first in firsts)
    unit = "|".join(f"{re.escape(first)}(?:{tail})" for first, tail in zip(firsts, tails, strict=True))
    scale = any_of(_money_scales())
    return _Patterns(
        re.compile(rf"((?: ?{_SCALE_WORD}){{0,2}})(?: ?({unit}){_UNIT_END})?"),
        re.compile(rf" ?({scale})\b(?=( ?(?:USD|EUR|VN[DĐ]|đô|đồng|[{CURRENCY_SIGNS}]))?)"),
        re.compile(rf"((?: ?[^\W\d]+\b){{0,3}})( ?/ ?)(?:({unit})(?!\w)|(?=([^\W\d]+|\d)))"),
        re.compile(
            rf" ?[,.;:)](?! ?[\d-])|$| - (?=[A-ZĐ]{_SECOND_LETTER})| (?=[^\W\d_]{_SECOND_LETTER})"
            rf"(?!{_SCALE_WORD}|(?:{unit}|{scale}){_UNIT_END})"
            rf"(?![^/]{{0,{CONTEXT_CHARACTERS}}}+/)"
        ),
    )


def stands_alone(text: str, end: int) -> bool:
    """Whether punctuation or an ordinary word follows the digits that stop at `end`, as it mostly does."""
    return _patterns().nothing.match(text, end) is not None


def unit_at(text: str, end: int) -> str | None:
    """The written unit after the number that stops at `end`."""
    measure = _patterns().measure.match(text, end)
    return measure[2] if measure else None


def is_amount(text: str, end: int) -> bool:
    """Whether a unit, or a word that serves as one, follows the number that stops at `end`."""
    unit = unit_at(text, end)
    # Capitals after a space more often start the next phrase: ngày 2/9 CP họp.
    if unit and (unit == "USD" or text[end] != " " or not unit.isupper()):
        return True
    return precedes(text, end, "amount") and not precedes(
        text[end : end + CONTEXT_CHARACTERS].lower(), 0, "no_amount"
    )


def _is_rate(rate: re.Match[str], after_unit: bool) -> bool:
    between, slash, unit, word = rate.groups()
    if unit or word in cues()["rate"]:
        return True
    if between and _PER_HUNDRED.match(rate.string, rate.end()):  # 105 nam/100 nữ
        return True
    if between:
        return cues()["per"].issuperset(between.lower().split()) and not word[0].isupper()
    # 5l/100km is a rate, but 30 m / 98 ft is one length said twice.
    return after_unit and (
        word.islower()
        or (word.isdigit() and (slash == "/" or bool(_SMALL_COUNT.match(rate.string, rate.end()))))
    )


def read_measure(text: str, start: int, currency: str, before: Before) -> tuple[str, int]:
    """The words for what follows a number, and where it ends. `currency` stood before the number."""
    measure, money_scale, per, _ = _patterns()
    words = ""
    if (inch := _INCH_MARK.match(text, start)) and is_near(before, "screen"):
        return "inch", inch.end()
    if is_near(before[-3:], "gold") and (carat := _CARAT.match(text, start)):
        return "k", carat.end()
    if (scale := money_scale.match(text, start)) and (
        currency or scale[2] or (scale[0] == "K" and follows(before, "price"))
    ):
        words, start = _money_scales()[scale[1]], scale.end()
    match = measure.match(text, start)
    assert match  # every part of the pattern is optional
    words, end = f"{words} {match[1]} {units().get(match[2] or currency, '')}", match.end()
    if "/" in text[end : end + CONTEXT_CHARACTERS]:
        after_unit = bool(words.strip())
        for _ in range(LONGEST_RATE):
            if not (rate := per.match(text, end)) or not _is_rate(rate, after_unit):
                break
            words, end = f"{words} {rate[1]} trên {units().get(rate[3], '')}", rate.end()
            if rate[4] and not rate[4].isdigit():
                words, end = f"{words} {rate[4]}", rate.end(4)
    return words, end


def _read_bare_rate(slash: re.Match[str]) -> str:
    top, bottom = words_before(slash.string, slash.start())[-1], slash[1]
    is_rate = bottom in cues()["bare_rate"] or (
        (top in cues()["per"] or top == "usd") and (bottom in cues()["rate"] or bottom in units())
    )
    is_calendar = (top, bottom) in (("ngày", "tháng"), ("tháng", "năm"), ("ngày", "giờ"))
    return f" trên {units().get(bottom, bottom)}" if is_rate and not is_calendar else slash[0]


def read_bare_rates(text: str) -> str:
    """`text` with trên for the slash of a rate that has no digits before it: một triệu đồng/tháng."""
    return _BARE_RATE.sub(_read_bare_rate, text)

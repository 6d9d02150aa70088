"""Digits in running text, with the signs, units and currencies around them."""

import re
from functools import cache

from tieng.text.numbers import integer
from tieng.text.numerals import read_numeral
from tieng.text.tables import read_table

CONTEXT_CHARACTERS = 24
CURRENCY_SIGNS = "$€£¥"
SIGNS_BEFORE = {"+": "cộng", "±": "cộng trừ", "~": "khoảng", "<": "dưới", ">": "trên", "=": "bằng"}
OPERATORS = {"-": "đến", "~": "đến", "x": "nhân", "×": "nhân", "*": "nhân", "÷": "chia", "^": "mũ"}
# đồng/lít is read with trên, và/hoặc is not.
RATE_WORDS = (
    "giây|phút|giờ|ngày|đêm|tuần|tháng|quý|năm|người|lít|tấn|lượng"
    "|thùng|chiếc|căn|cái|con|lần|lượt|suất|vé|cổ"
)

_DIGITS = re.compile("[0-9][0-9]*")  # searched for several times faster than [0-9]+
_WORD = re.compile(r"\w+")
_OPERATOR = re.compile(rf" ?([{re.escape(''.join(OPERATORS))}]) ?(?=[{CURRENCY_SIGNS}]?\d)")
# Digits that belong to a name: A320, COVID-19.
_IN_NAME = re.compile(r"(?:(?<=[^\W\d_])|(?<=[^\W\d_]-))\d+(?![.,/:]?\d)")
_AREA_OR_VOLUME = re.compile(r"\b[kc]?m[23]$")
# Where s is no unit: iPhone 6s, the 1990s.
_SUFFIXED = re.compile(r"(?:(?<=(?i:iphone ))\d\d?|(?:19|20)\d0)s\b")


@cache
def _measures() -> tuple[dict[str, str], re.Pattern[str], re.Pattern[str]]:
    """The units, a pattern for what follows a number, and one for the second half of a rate."""
    units = read_table("measures.tsv")
    unit = "|".join(map(re.escape, sorted(units, key=len, reverse=True)))
    # A unit ends its word, except for a sign (5%năm) and in a product (3mx4m). 1m25 holds no m2.
    end = r"(?:(?<!\w)|(?![^\W\d]|[-'][^\W\d])|(?=x\d))(?!(?<=\d)\d)"
    after = re.compile(rf"((?: ?(?:nghìn|ngàn|triệu|tỷ|tỉ)\b){{0,2}})(?: ?({unit}){end})?")
    return units, after, re.compile(rf"((?: ?[^\W\d]+\b){{0,3}}) ?/ ?({RATE_WORDS}|{unit})(?!\w)")


def _read_measure(text: str, start: int, currency: str) -> tuple[str, int]:
    """The scale, unit and rate after a number, and where they end. `currency` stood before the number."""
    units, after, per = _measures()
    match = after.match(text, start)
    assert match  # every part of the pattern is optional
    words, end = f"{match[1]} {units.get(match[2] or currency, '')}", match.end()
    if "/" in text[end : end + CONTEXT_CHARACTERS]:
        while rate := per.match(text, end):
            words, end = f"{words} {rate[1]} trên {units.get(rate[2], rate[2])}", rate.end()
    return words, end


def _read_sign(lead: str, at_start: bool) -> str:
    """The word for a sign that ends `lead`, the text since the last number."""
    if lead.endswith("-"):
        is_minus = lead[-2:-1] in (" ", "(") or (at_start and len(lead) == 1)
        return "âm" if is_minus and not lead[-4:-2].isupper() else ""  # SU -30 is a name, badly spaced
    lead = lead.rstrip()
    return "" if lead.endswith("==") else SIGNS_BEFORE.get(lead[-1:], "")


def _read_name(lead: str, digits: str) -> str:
    """`lead` and the digits that end it, as in A320, or in m2 with no number before it."""
    if unit := _AREA_OR_VOLUME.search(lead[-3:] + digits):
        return f"{(lead + digits).removesuffix(unit[0])} {_measures()[0].get(unit[0], integer(digits))}"
    return f"{lead} {integer(digits)} "


def spell_quantities(text: str) -> str:
    """`text` with words in place of every digit. The rest keeps its case and punctuation."""
    pieces, done, joined = [], 0, False
    before = [""]
    while digits := _DIGITS.search(text, done):
        start = digits.start()
        lead = text[done:start]
        if not joined:  # the far end of a range is read like the near end
            before = _WORD.findall(text[max(start - CONTEXT_CHARACTERS, 0) : start].lower()) or [""]
        in_name = lead and _IN_NAME.match(text, start) and before[-1] not in ("tháng", "thứ", "ngày")
        if in_name or _SUFFIXED.match(text, start):
            pieces.append(_read_name(lead, digits[0]))
            done, joined = digits.end(), False
            continue
        currency = lead[-1] if lead.endswith(tuple(CURRENCY_SIGNS)) else ""
        sign = _read_sign(lead, at_start=not done)
        words, end = read_numeral(text, digits, before)
        measure, done = _read_measure(text, end, currency)
        pieces += [lead.removesuffix("US$").removesuffix(currency), sign, words, measure]
        operator = _OPERATOR.match(text, done)
        joined = operator is not None
        if operator:
            pieces.append(OPERATORS[operator[1]])
            done = operator.end()
    return " ".join([*pieces, text[done:]]) if pieces else text

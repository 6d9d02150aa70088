"""Digits in running text, with the signs and currencies before and between them."""

import re
from functools import cache

from tieng.text.cues import CONTEXT_CHARACTERS, Before, follows, words_before
from tieng.text.measures import CURRENCY_SIGNS, read_bare_rates, read_measure, stands_alone, units
from tieng.text.numbers import integer
from tieng.text.numerals import read_numeral, read_whole
from tieng.text.tables import any_of, read_table
from tieng.text.words import spell_prefix

LONGEST_PREFIX = 8  # characters of a sign, a currency or a code before a number

_DIGITS = re.compile("[0-9][0-9]*")  # searched for several times faster than [0-9]+
# Digits that belong to a name: A320, COVID-19.
_IN_NAME = re.compile(r"(?:(?<=[^\W\d_])|(?<=[^\W\d_]-))\d+(?![.,/:]?\d)")
# Where a letter is no unit: iPhone 6s, the 1990s, 720p.
_SUFFIXED = re.compile(r"(?:(?:(?<=(?i:iphone ))\d\d?|\d{4})s|(?:144|240|360|480|576|720|\d{4})p)\b")
_PREFIX = re.compile(r"\b[A-Z][A-Za-z]+$")
_AREA_OR_VOLUME = re.compile(r"\b[kc]?m[23]$")
_CAPITALISED_AND_HYPHEN = re.compile(r"(?:[A-ZĐ]\w{0,14}|\d [a-z]) -$")
_COULD_BE_NEGATIVE = re.compile(r"\d+(?:[.,]\d| ?(?:[%°º℃]|oC|độ\b|điểm))")
_CURRENCY = re.compile(rf"((?:\b(?:US|HK|[SAC]))?\$|[{CURRENCY_SIGNS}]) ?$")
# The rule of a heading, and an arrow that follows no number.
_SILENT_SIGNS = ("==", "->", "=>", ">>", "<<", "++")


@cache
def _signs() -> tuple[dict[str, str], re.Pattern[str], re.Pattern[str]]:
    """The readings, a pattern for a sign before a number, and one for a sign between two."""
    table = read_table("signs.tsv")
    leading = any_of(form for form in table if form[0] != "_")
    between = any_of(form[1:] for form in table if form[0] == "_")
    return (
        table,
        re.compile(f"({leading}) ?$"),
        re.compile(rf" ?({between}) ?(?=[{CURRENCY_SIGNS}]?\d|(?:nay|hiện tại|hiện nay)\b(?! [a-zà-ỹ]))"),
    )


def _is_name(text: str, start: int, lead: str, before: Before) -> bool:
    """Whether the digits at `start` belong to a name. `lead` is the text since the last number."""
    if _SUFFIXED.match(text, start):
        return True
    if not lead or lead[-1] == " ":
        return False
    if _IN_NAME.match(text, start):
        return before[-1] not in ("tháng", "thứ", "ngày", "lúc")
    return (  # Su -30, badly spaced
        lead.endswith(" -")
        and _CAPITALISED_AND_HYPHEN.search(text, max(start - 20, 0), start) is not None
        and not follows(before, "minus")
        and not _COULD_BE_NEGATIVE.match(text, start)
    )


def _read_name(lead: str, digits: str) -> str:
    """`lead` and the digits that end it, as in A320, or in m2 with no number before it."""
    if unit := _AREA_OR_VOLUME.search(lead[-3:] + digits):
        return f"{(lead + digits).removesuffix(unit[0])} {units().get(unit[0], integer(digits))}"
    if prefix := _PREFIX.search(lead, max(len(lead) - LONGEST_PREFIX, 0)):
        lead = lead[: prefix.start()] + spell_prefix(prefix[0])
    return f"{lead} {integer(digits)} "


def _read_prefix(lead: str, at_start: bool) -> tuple[str, str]:
    """`lead` with a word for the sign that ends it, and the currency that it loses."""
    currency = ""
    if money := _CURRENCY.search(lead, max(len(lead) - LONGEST_PREFIX, 0)):
        lead, currency = lead[: money.start()], money[1]
    table, leading, _ = _signs()
    if lead.rstrip().endswith(_SILENT_SIGNS):
        return lead, currency
    if sign := leading.search(lead, max(len(lead) - LONGEST_PREFIX, 0)):
        lead, word = lead[: sign.start()].rstrip(), table[sign[1]]
        return f"{lead.removesuffix(word)} {word}", currency  # trên >90%
    is_minus = lead.endswith((" -", "(-", "=-")) or (at_start and lead == "-")
    if is_minus and not lead[-4:-2].isupper():
        return f"{lead} âm", currency
    return lead, currency


def spell_quantities(text: str) -> str:
    """`text` with words in place of every digit. The rest keeps its case and punctuation."""
    pieces, done, joined = [], 0, False
    before: Before = [""]
    while digits := _DIGITS.search(text, done):
        start = digits.start()
        lead, currency = text[done:start], ""
        after_word = not lead or (lead[-1] in " (" and (lead[-2:-1].isalpha() or lead[-2:-1] in ", "))
        if after_word and len(digits[0]) <= 4 and stands_alone(text, digits.end()):
            if len(digits[0]) == 4 and lead.endswith(" năm "):  # a year, the commonest number of all
                pieces += [lead, integer(digits[0])]
            else:
                near = before if joined else lead[-CONTEXT_CHARACTERS:].lower().replace("(", " ").split()
                pieces += [lead, read_whole(digits[0], near or [""])]
            done, joined = digits.end(), False
            continue
        if not joined:  # the far end of a range is read like the near end
            before = words_before(text, start)
        if _is_name(text, start, lead, before):
            pieces.append(_read_name(lead, digits[0]))
            done, joined = digits.end(), False
            continue
        if not after_word:
            lead, currency = _read_prefix(lead, at_start=not done)
        words, end = read_numeral(text, digits, before)
        measure, done = read_measure(text, end, currency, before)
        pieces += [lead, words, measure]
        table, _, between = _signs()
        operator = between.match(text, done)
        joined = operator is not None
        if operator:
            pieces.append(table[f"_{operator[1]}"])
            done = operator.end()
    text = " ".join([*pieces, text[done:]]) if pieces else text
    return read_bare_rates(text) if "/" in text else text

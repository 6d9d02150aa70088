"""Digits that name something and count nothing: phone, catalogue, document and licence plate numbers."""

import re

from tieng.text.cues import Before, cues, follows, is_near
from tieng.text.measures import units
from tieng.text.numbers import cardinal, digit_by_digit, integer
from tieng.text.rules import DAY, END, MONTH, YEAR, Match, Rules

RULES = Rules()
_ISSUER = r"[A-ZĐ][A-ZĐƯ]{1,11}(?:g|[A-Z]?\d\d?)?\b"


def is_code(digits: str, before: Before) -> bool:
    """Whether a plain run of three digits or more is read digit by digit."""
    if len(digits) == 3:
        return digits in cues()["emergency_number"] and follows(before, "emergency")
    if before[-1] in ("năm", "") or digits.endswith("000"):
        return False
    return follows(before, "catalogue") or is_near(before[-4:], "code")


@RULES.add(r"\d(?:[ -]?\d){6,12}(?!\d)")
def _catalogue_number(match: Match, before: Before) -> str | None:
    is_listed = follows(before[:-1] or before if before[-1] in ("10", "13") else before, "catalogue")
    is_isbn = match[0].startswith(("978-", "979-")) and len(match[0]) > 13
    return digit_by_digit(match[0]) if is_listed or is_isbn else None


@RULES.add(r"10\.\d{4,5}/[\w.()-]{1,60}")
def _doi(match: Match, before: Before) -> str:
    parts = re.findall(r"\d+|[^\W\d]+|[./](?=.)", match[0])
    return " ".join(digit_by_digit(part) or {".": "chấm", "/": "gạch chéo"}.get(part, part) for part in parts)


@RULES.add(
    r"(?:0[1-9]|(?<=\+)[1-9]\d?\)?[ .-]?\d)(?:\)?[ .-]?\d){7,9}(?!\d)"
    r"|1[89]00[ .-]?(?!000)\d\d[ .]?\d\d(?:[ .]?\d\d)?(?!\d)"
)
def _phone(match: Match, before: Before) -> str | None:
    is_date = re.match(rf"{DAY}[.-]{MONTH}[.-]{YEAR}\b|1[89]00-[12]\d{{3}}$", match[0])
    return None if is_date and not is_near(before, "code") else digit_by_digit(match[0])


@RULES.add(
    rf"(\d{{1,5}})(?= ?[/-] ?(?:\d{{4}}|[A-ZĐ]))"
    rf"(?: ?/ ?{YEAR}{END})?((?: ?[/-] ?{_ISSUER}){{0,4}})(?<!\d(?=[.,]?\d))"
)
def _document(match: Match, before: Before) -> str | None:
    """The number of a law or a decision. Its slashes are silent, and its capitals are spelled out."""
    if "/" not in match[0]:
        return None
    issuers = re.findall(r"\w+", match[3])
    is_named = follows(before[:-1] or before if before[-1] == "số" else before, "document")
    is_full = len(issuers) > 1 or (match[2] and match[3].startswith("/"))
    if not (is_named or is_full or (issuers and before[-1] == "số")) or (issuers and issuers[0] in units()):
        return None
    parts = re.findall(r"\d+|\w", match[0])
    return " ".join(cardinal(int(part)) if part.isdecimal() else part.lower() for part in parts)


@RULES.add(r"([1-9]\d) ?-?([A-Z]{1,2}) ?(\d?) ?- ?(\d{3}\.\d{2,3}|\d{4,5}|\d{2,3}(?= ?[x*…]| ?\.\.\.))(?!\d)")
def _licence_plate(match: Match, before: Before) -> str:
    return f"{integer(match[1])} {' '.join(match[2].lower())} {digit_by_digit(match[3] + match[4])}"

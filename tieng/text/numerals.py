"""Reading a stretch of digits by its form and the words around it: a fraction, a score, a decimal."""

import re

from tieng.text import codes, dates
from tieng.text.cues import Before, before_list, follows, is_near, precedes
from tieng.text.measures import CURRENCY_SIGNS, is_amount, unit_at
from tieng.text.numbers import cardinal, counted, decimal, digit_by_digit, integer, ordinal
from tieng.text.rules import END, Match, Rules
from tieng.text.syllable import split_syllable

RULES = Rules()
# Most numbers stand alone, and need not try the rules.
_MORE = re.compile(r" ?(?:[-.,:/)hHg°º○'′]? ?\d|g\b|[/-] ?[A-ZĐ]|[A-Z]{1,2} ?\d? ?-)|['′]|[snrt][tdh]\b")
# These are neither codes nor dates.
_PLAIN_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}|,\d\d?)(?![\d.]|-\d)")
LONGEST_PLAIN_RUN = 7  # digits; a longer one may be a phone number
_PAIR = r"\d\d? ?[-/] ?\d\d?"
_LONE_CAPITAL = re.compile(r"\b[A-Z] ?$")
_WORD = re.compile(r" [a-zà-ỹ]")
_FAR_END = re.compile(r" ?(?:-|~|x|×|đến|tới|và) ?\d[\d.,]{0,12}(?<=\d)")


@RULES.add(rf"{_PAIR}(?:(?: ?\( ?\d\d?(?:-\d\d?)? ?\))?(?: ?[,;] ?| và | ){_PAIR}){{1,6}}(?![-/]|[.,]?\d)")
def _sets(match: Match, before: Before) -> str | None:
    """The scores of a match, set by set. They are no ranges if the numbers ever fall."""
    falls = any(int(first) > int(second) for first, second in re.findall(r"(\d+) ?- ?(\d+)", match[0]))
    numbers = [int(digits) for digits in re.findall(r"\d+", match[0])]
    falls |= "/" not in match[0] and set(numbers[1::2]) <= {6, 7} and numbers != sorted(numbers)
    if not (falls or dates.is_score(before)) or is_amount(match.string, match.end()):
        return None
    return re.sub(r"\d+", lambda digits: f" {cardinal(int(digits[0]))} ", match[0])


@RULES.add(
    rf"(\d{{1,3}}(?:\.\d{{3}}){{1,3}}|\d{{1,9}})(?:,(\d+))? ?([/:]) ?"
    rf"(\d{{1,3}}(?:\.\d{{3}}){{1,3}}|\d{{1,9}})(?:,(\d+))?{END}(?! ?/)"
)
def _fraction(match: Match, before: Before) -> str | None:
    top, bottom = int(match[1].replace(".", "")), int(match[4].replace(".", ""))
    if match[3] == ":":  # only the scale of a map is a fraction
        return f"một phần {cardinal(bottom)}" if top == 1 and bottom >= 100 and bottom % 50 == 0 else None
    if follows(before, "label") or follows(before, "score") or 1000 < top < bottom < top + 20 < 2100:
        return f"{decimal(str(top), match[2])} {decimal(str(bottom), match[5])}"
    is_mark = follows(before, "rank") or match.string.startswith(" điểm", match.end()) or match[2] or match[5]
    is_count = top > 1 and bottom > 10 and bottom not in (100, 1000)
    is_count &= bool(_WORD.match(match.string, match.end())) and not precedes(
        match.string, match.end(), "whole"
    )
    is_count |= top > 1 and (top, bottom) != (2, 3) and precedes(match.string, match.end(), "tally")
    if top < bottom and (top < 10 or bottom in (100, 1000)) and not is_mark and not is_count:
        return f"{cardinal(top)} phần {counted(bottom)}"
    return f"{decimal(str(top), match[2])} trên {decimal(str(bottom), match[5])}"


@RULES.add(r"(?:(?<=[×x])|(?<=[×x] ))10-(\d\d?)(?![.,]?\d)")
def _power_of_ten(match: Match, before: Before) -> str:
    return f"mười mũ âm {cardinal(int(match[1]))}"


@RULES.add(r"(\d{1,3}) ?- ?(\d{1,3})(?![-.,/:]?\d| - \d|[hg]\d| ngày| năm\b(?! \d))")
def _score(match: Match, before: Before) -> str | None:
    """A pair that cannot be a range is a score too."""
    first, second = int(match[1]), int(match[2])
    if is_amount(match.string, match.end()):
        return None
    if (
        first < 100
        and first >= second
        or (first == 0 and before[-1] != "từ")
        or dates.is_score(before)
        or follows(before, "document")
    ):
        return f"{cardinal(first)} {cardinal(second)}"
    return None


@RULES.add(
    r"(\d{3,4})-(\d)(?![-.,/:]?\d| tháng)",
    r"(?<=Boeing )(7\d7)-(\d{2,3})(?!\d)",
    r"(0\d) ?- ?(\d{3,4})(?![-.,/:]?\d)",
    r"(\d\d)-([3-9]\d\d[1-9])(?![-.,/:]?\d)",
)
def _model(match: Match, before: Before) -> str | None:
    """Boeing 787-9, ISO 639-1"""
    return None if is_amount(match.string, match.end()) else f"{integer(match[1])} {integer(match[2])}"


@RULES.add(r"(\d{1,3})(?:st|nd|rd|th)\b")
def _english_ordinal(match: Match, before: Before) -> str:
    return f"thứ {ordinal(int(match[1]))}"


@RULES.add(r"\d+(?:-\d+){2,8}(?![/.,:]?\d)", r"\d\d?(?: - \d\d?){2,8}(?![/.,:]?\d)")
def _chain(match: Match, before: Before) -> str:
    """A formation (4-4-2) or a serial number."""
    return " ".join(map(integer, re.findall(r"\d+", match[0])))


@RULES.add(
    r"([1-9]\d{0,2}(?:(?:\.\d{3}){1,6}|(?: \d{3}){0,4} 000))(?:,(\d+))?(?!\.?\d)",
    rf"([1-9]\d{{0,2}}(?:(?:,\d{{3}}){{2,6}}|,\d00|,\d{{3}}(?=\.\d)))(?:\.(\d+))?{END}",
)
def _thousands(match: Match, before: Before) -> str:
    return decimal(match[1], match[2])


def _end_of_range(match: Match) -> int:
    """Where the unit of this number would stand: after it, or after the range that it starts."""
    return (_FAR_END.match(match.string, match.end()) or match).end()


def _is_money(match: Match) -> bool:
    return match.string[max(match.start() - 2, 0) : match.start()].rstrip().endswith(tuple(CURRENCY_SIGNS))


@RULES.add(rf"(?<!\d,)(?!(?:19|20)\d\d,(?:19|20)\d\d\b)(\d+),(\d+){END}")
def _decimal_comma(match: Match, before: Before) -> str | None:
    """Before three digits, a comma marks thousands in dollars and in what is counted whole."""
    is_short = len(match[1]) < 3 and len(match[2]) < 3
    if is_short and follows(before, "enumerated") and not is_amount(match.string, _end_of_range(match)):
        return None
    could_be_thousands = len(match[2]) == 3 and len(match[1]) <= 3 and match[1][0] != "0"
    if could_be_thousands and (_is_money(match) or precedes(match.string, _end_of_range(match), "counted")):
        return integer(match[1] + match[2])
    return decimal(match[1], match[2])


@RULES.add(r"(\d+)\.(\d+)(?!\.?\d)")
def _decimal_point(match: Match, before: Before) -> str | None:
    """The English way to write a decimal, known from its length, its unit or the word before it."""
    end, head = _end_of_range(match), before_list(before)
    after_letter = _LONE_CAPITAL.search(match.string, max(match.start() - 3, 0), match.start())  # lô A 2.10
    in_prose = split_syllable(head[-1]) and not (follows(head, "version") or after_letter) and match[2] != "0"
    is_decimal = (
        len(match[2]) > 3
        or (match[1] == "0" and len(match[2]) > 1)
        or _is_money(match)
        or unit_at(match.string, end)
        or precedes(match.string, end, "amount")
        or match.string.startswith((" in", "M", "B", "K"), match.end())
        or is_near(before, "screen")
        or (in_prose and not match.string[match.end() : match.end() + 1].isalpha())
    )
    return decimal(match[1], match[2]) if is_decimal else None


@RULES.add(r"\d+(?:\.\d+)+")
def _version(match: Match, before: Before) -> str:
    return " chấm ".join(map(integer, match[0].split(".")))


_ALL_RULES = [*codes.RULES, *dates.RULES, *RULES]


def read_whole(digits: str, before: Before) -> str:
    """A run of digits that is no part of a longer form."""
    if len(digits) > 2:
        return digit_by_digit(digits) if codes.is_code(digits, before) else integer(digits)
    if before[-1] == "thứ" or (before[-1] == "hạng" and digits == "4"):
        return ordinal(int(digits))
    if before[-1] == "tháng":
        return counted(int(digits))
    is_name = before[-1] == "số" or (len(before[-1]) == 1 and before[-1] in "bcdfghkmp")  # C 03
    return integer(digits) if is_name else cardinal(int(digits))


def read_numeral(text: str, digits: Match, before: Before) -> tuple[str, int]:
    """The words for the numeral that starts with the run `digits` of `text`, and where it ends."""
    if len(digits[0]) > LONGEST_PLAIN_RUN or _MORE.match(text, digits.end()):
        start = digits.start()
        for matches, rule in RULES if _PLAIN_AMOUNT.match(text, start) else _ALL_RULES:
            if (match := matches(text, start)) and (words := rule(match, before)):
                return words, match.end()
    return read_whole(digits[0], before), digits.end()

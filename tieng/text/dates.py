"""Dates, seasons, times of day and angles."""

import re

from tieng.text.cues import CONTEXT_CHARACTERS, Before, before_list, cues, follows, is_near, precedes
from tieng.text.measures import is_amount
from tieng.text.numbers import cardinal, counted, decimal, integer, ordinal
from tieng.text.rules import DAY, END, MONTH, YEAR, Match, Rules

RULES = Rules()
DIRECTIONS = {"B": "bắc", "Đ": "đông", "T": "tây"}
HOUR = r"([01]?\d|2[0-4])"
# A time with minutes, or an hour followed by a date.
_CLOCK = re.compile(r"\d[gh][0-5]\d|\dg,? ngày \d\d?(?:[-/.]\d| tháng)")
_CLAUSE_END = re.compile(r" ?(?:[,.)](?! ?\d)|$)")
_YEAR_AND_DASH = re.compile(r"\d{4} ?- ?$")
_TO_DATE = re.compile(r" (?:đến|tới) (?:hết )?(?:ngày \d|\d\d?-\d\d?-\d{4})")
_RANGE_END = re.compile(r" ?(?:-|đến|tới) ?\d\d?[gh]")


def is_score(before: Before) -> bool:
    return follows(before, "draw") or (is_near(before[-5:], "score") and not follows(before, "range"))


def _date(day: str, month: str, year: str | None = None) -> str:
    words = f"{cardinal(int(day))} tháng {counted(int(month))}"
    return f"{words} năm {integer(year)}" if year else words


def _has_date_cue(before: Before) -> bool:
    """Whether a word for a day stands before this date, or before the list that it belongs to."""
    head = before_list(before)
    return follows(head, "date") or (follows(head, "weak_date") and follows(head[:-1] or head, "date"))


@RULES.add(rf"{DAY}( ?[/-] ?|\.){MONTH}\2(\d{{3,4}}|\d\d){END}", rf"{DAY}( ?- ?){MONTH} ?- ?{YEAR}{END}")
def _full_date(match: Match, before: Before) -> str | None:
    if len(match[4]) == 4 or "/" in match[2]:
        is_date = True
    else:
        is_date = _has_date_cue(before) or (match[2] == "-" and len(match[4]) == 3)
    is_longer = re.match(r"-\d+-", match.string[match.end() : match.end() + 6]) and len(match[4]) < 4
    return _date(match[1], match[3], match[4]) if is_date and not is_longer else None


@RULES.add(rf"{YEAR}([/-]){MONTH}\2{DAY}(?!\d)")
def _iso_date(match: Match, before: Before) -> str:
    return _date(match[4], match[3], match[1])


@RULES.add(rf"{MONTH} ?([/.,-]) ?{YEAR}{END}(?!/\D)")
def _month_of_year(match: Match, before: Before) -> str | None:
    month, year = int(match[1]), cardinal(int(match[3]))
    if before[-1] in ("tháng", "quý"):
        if match[2] == "," and (
            is_amount(match.string, match.end()) or precedes(match.string, match.end(), "counted")
        ):
            return None
        # The far end of tháng 1/2000-5/2001 has no word of its own before it.
        is_far_end = _YEAR_AND_DASH.search(match.string, max(match.start() - 8, 0), match.start())
        number = counted(month) if before[-1] == "tháng" else cardinal(month)
        return f"{before[-1] if is_far_end else ''} {number} năm {year}"
    if match[2] in ".," or match[3] == "1000" or before[-1] == "lệ" or follows(before, "roman"):
        return None
    if match[2] == "-" and (match[3] < "1900" or " " in match[0] or is_amount(match.string, match.end())):
        return None
    return f"tháng {counted(month)} năm {year}"


@RULES.add(rf"(\d\d?) ?[/-] ?((?:19|20)\d\d){END}")
def _edition_of_year(match: Match, before: Before) -> str | None:
    """lần thứ 16 - 2010, đợt 2/2018"""
    if not follows(before, "roman") or is_amount(match.string, match.end()):
        return None
    return f"{(ordinal if before[-1] == 'thứ' else cardinal)(int(match[1]))} năm {cardinal(int(match[2]))}"


@RULES.add(rf"{DAY}( ?[/-] ?|\.){MONTH}{END}(?! ?/ ?\d|-\d\d?(?![-/\d])|[A-Z]\b)")
def _day_of_month(match: Match, before: Before) -> str | None:
    day, month = int(match[1]), int(match[3])
    if is_amount(match.string, match.end()) or follows(before, "label"):
        return None
    padded = "0" in (match[1][0], match[3][0])
    if "." in match[2]:
        is_date = _has_date_cue(before)
    elif "-" in match[2]:
        is_no_range = (
            day > 12
            or match[0] in cues()["holiday"]
            or padded
            or (day >= month and follows(before, "weak_date"))
        )
        # A range has a unit, so từ 1-7 with nothing after it is a date.
        is_no_range |= (
            before[-1] == "từ"
            and not is_near(before, "scale")
            and bool(_CLAUSE_END.match(match.string, match.end()))
        )
        is_no_range |= bool(_TO_DATE.match(match.string, match.end()))
        is_date = _has_date_cue(before) or (is_no_range and not is_score(before))
    elif padded or _has_date_cue(before) or follows(before, "weak_date"):
        is_date = True
    else:
        likely_fraction = (day < month and month not in (9, 11, 12)) or (day, month) == (24, 7)
        is_part = day <= month and (
            follows(before, "fraction")
            or any(precedes(match.string, match.end(), name) for name in ("counted", "tally"))
        )
        is_date = not likely_fraction and not is_part
    return _date(match[1], match[3]) if is_date else None


@RULES.add(rf"{YEAR} ?([-/]) ?(\d{{4}}|\d\d){END}(?![-/]\d| tháng)", rf"(\d\d)([-/])(\d\d){END}(?![-/]\d)")
def _season(match: Match, before: Before) -> str | None:
    """Two years that name one season or school year, with nothing said between them."""
    first, sign, second = match.groups()
    is_next = (int(first) + 1) % 100 == int(second) % 100
    if len(first) == 2:
        is_season = is_next and before[-1] in ("mùa", "giải")
    elif follows(before, "season") and (is_next or before[-1] != "vụ"):
        is_season = True
    else:
        is_season = is_next and (sign == "/" or len(second) == 2)
    return f"{integer(first)} {integer(second)}" if is_season else None


@RULES.add(
    rf"{HOUR}(?:[:hHg]| [hg] ?|h (?=[0-5]\d(?:[mp]\b|\b[^-/.,]|$)))([0-5]\d)"
    r"(?:[:mp']([0-5]\d)(?:s\b| giây|\"|'')?|(?:ph?|m)\b|'| ?phút)?(?![.,/]?\d{3}|\d)"
)
def _time(match: Match, before: Before) -> str | None:
    if ":" in match[0] and ("lệ" in before or is_score(before[-2:])):
        return None
    parts = zip(map(int, match.groups("0")), ("giờ", "phút", "giây"), strict=True)
    return " ".join(f"{cardinal(count)} {unit}" for count, unit in parts if count or unit == "giờ")


@RULES.add(rf"{HOUR} ?g\b(?!/)")
def _hour(match: Match, before: Before) -> str | None:
    """g is giờ and not gam where the words around it speak of a time."""
    text, end = match.string, match.end()
    far_end = _RANGE_END.match(text, end)
    is_time = (
        is_near(before[-4:], "time")
        or precedes(text, far_end.end() if far_end else end, "day_part")
        or follows(before, "day_part")
        or _CLOCK.search(text, max(match.start() - CONTEXT_CHARACTERS // 2, 0), end + CONTEXT_CHARACTERS)
    )
    return f"{cardinal(int(match[1]))} giờ" if is_time else None


@RULES.add(
    r"(?:(\d{1,3}) ?[°º○] ?)?(\d\d?)['′](?: ?(\d\d?)(?:[.,](\d+))?(?:[\"″”]|''|s\b)?)?(?!\d)(?: ?([BĐT])\b)?"
)
def _minutes(match: Match, before: Before) -> str | None:
    """An angle or a duration, with primes for its minutes and seconds."""
    degrees, minutes, seconds, fraction, direction = match.groups()
    if not (degrees or seconds):
        return None
    words = [f"{cardinal(int(degrees))} độ"] if degrees else []
    words.append(f"{cardinal(int(minutes))} phút")
    if seconds:
        words.append(f"{decimal(str(int(seconds)), fraction)} giây")
    return " ".join([*words, DIRECTIONS[direction]] if direction else words)

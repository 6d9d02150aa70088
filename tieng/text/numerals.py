"""Reading a stretch of digits by its form and the words before it: a date, a time, a score, a number.

A rule is a pattern and a function. The first that matches and returns words wins.
"""

import re
from collections.abc import Callable, Sequence

from tieng.text.numbers import cardinal, counted, decimal, digit_by_digit, integer, ordinal

Match = re.Match[str]
Before = Sequence[str]  # the last few words, in lower case; never empty
Rule = Callable[[Match, Before], str | None]

DAY, MONTH, YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"([12]\d{3})"
END = r"(?![.,]?\d)"
# What shows a pair of numbers to be an amount, whatever came before: ngày 2-3 lần, sáng 1/2 viên.
NO_AMOUNT = (
    r"(?! ?%| (?:lần|viên|ly|cốc|chén|thìa|muỗng|bữa|tiếng|giờ|phút|tuần|tháng|tuổi|độ|lít|tấn"
    r"|điểm|nghìn|ngàn|triệu|tỷ|tỉ|[kcm]?[mg]|ml)\b)"
)
DATE_CUES = {
    "ngày",
    "hôm",
    "sáng",
    "trưa",
    "chiều",
    "tối",
    "đêm",
    "khuya",
    "mùng",
    "mồng",
    "dịp",
    "lễ",
    "khánh",
}
# After these, 1/4 is more often a date than a fraction.
WEAK_DATE_CUES = {"từ", "đến", "tới", "trước", "sau", "vào", "nay", "qua", "mai", "nhật", "hết"}
FRACTION_CUES = {
    "lệ",
    "chiếm",
    "khoảng",
    "gần",
    "hơn",
    "bằng",
    "có",
    "đạt",
    "được",
    "còn",
    "điểm",
    "thứ",
    "hạng",
}
SCORE_CUES = {"thắng", "thua", "bại", "dẫn"}
SEASON_CUES = {"học", "giải", "mùa"}
CODE_CUES = {"thoại", "sđt", "đt", "hotline", "stk", "cmnd", "cccd", "otp"}
CODE_PHRASES = {("tài", "khoản"), ("mã", "số"), ("tổng", "đài"), ("dây", "nóng")}
EMERGENCY_NUMBERS = {"111", "112", "113", "114", "115", "911"}
EMERGENCY_CUES = {"gọi", "số", "sát", "cứu", "đài", "báo", "lượng"}

# Most numbers stand alone, and need not try the rules.
_MORE = re.compile(r" ?[-.,:/)hHg]? ?\d")
LONGEST_PLAIN_RUN = 7  # digits; a longer one may be a phone number
_RULES: list[tuple[Callable[[str, int], Match | None], Rule]] = []


def _rule(pattern: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.append((re.compile(pattern).match, rule))
        return rule

    return register


def _date(day: str, month: str, year: str | None = None) -> str:
    words = f"{cardinal(int(day))} tháng {counted(int(month))}"
    return f"{words} năm {cardinal(int(year))}" if year else words


def _has_date_cue(before: Before) -> bool:
    return before[-1] in DATE_CUES or not DATE_CUES.isdisjoint(before[-2:-1]) and before[-1] in WEAK_DATE_CUES


@_rule(
    r"(?:0[1-9]|(?<=\+)[1-9]\d?\)?[ .-]?\d)(?:\)?[ .-]?\d){7,9}(?!\d)"
    r"|1[89]00[ .-]?(?!000)\d\d[ .]?\d\d(?:[ .]?\d\d)?(?!\d)"
)
def _phone(match: Match, before: Before) -> str | None:
    return None if re.match(rf"{DAY}[.-]{MONTH}[.-]{YEAR}\b", match[0]) else digit_by_digit(match[0])


@_rule(rf"{DAY}( ?/ ?|[.-]){MONTH}\2(\d{{3,4}}|(?<=/)\d\d){END}")
def _full_date(match: Match, before: Before) -> str | None:
    if match[2] == "." and len(match[4]) == 3:
        return None
    return _date(match[1], match[3], match[4])


@_rule(rf"{YEAR}([/-]){MONTH}\2{DAY}(?!\d)")
def _iso_date(match: Match, before: Before) -> str:
    return _date(match[4], match[3], match[1])


@_rule(rf"{MONTH} ?([/.-]) ?{YEAR}{END}(?!/\D)")
def _month_of_year(match: Match, before: Before) -> str | None:
    month, year = int(match[1]), cardinal(int(match[3]))
    if before[-1] in ("tháng", "quý"):
        return f"{_whole(match[1], before)} năm {year}"
    if match[2] != "/" or match[3] == "1000" or before[-1] == "lệ":
        return None
    return f"tháng {counted(month)} năm {year}"


@_rule(rf"{DAY}( ?/ ?|[.-]){MONTH}{END}(?! ?/ ?\d){NO_AMOUNT}")
def _day_of_month(match: Match, before: Before) -> str | None:
    day, month = int(match[1]), int(match[3])
    if "/" not in match[2]:
        is_date = _has_date_cue(before) or (match[2] == "-" and day > 12 and not _is_score(before))
    elif _has_date_cue(before) or before[-1] in WEAK_DATE_CUES or "0" in (match[1][0], match[3][0]):
        is_date = True
    else:
        likely_fraction = day < month and month not in (9, 11, 12) or (day, month) == (24, 7)
        is_date = not likely_fraction and (before[-1] not in FRACTION_CUES or day > month)
    return _date(match[1], match[3]) if is_date else None


@_rule(r"([01]?\d|2[0-4])(?:[:hHg]| h )([0-5]\d)(?:[:mp']([0-5]\d)(?:s\b| giây)?|(?:ph?|m)\b|'| phút)?(?!\d)")
def _time(match: Match, before: Before) -> str | None:
    if before[-1] == "lệ" or match.string.startswith(".000", match.end()):
        return None
    parts = zip(map(int, match.groups("0")), ("giờ", "phút", "giây"), strict=True)
    return " ".join(f"{cardinal(count)} {unit}" for count, unit in parts if count or unit == "giờ")


@_rule(rf"(\d{{1,9}}) ?/ ?(\d{{1,3}}(?:\.\d{{3}}){{1,3}}|\d{{1,9}}){END}(?! ?/)")
def _fraction(match: Match, before: Before) -> str:
    top, bottom = int(match[1]), int(match[2].replace(".", ""))
    is_mark = before[-1] in ("điểm", "số", "thứ", "hạng") or match.string.startswith(" điểm", match.end())
    if top < bottom and (top < 10 or bottom in (100, 1000)) and not is_mark:
        return f"{cardinal(top)} phần {counted(bottom)}"
    return f"{cardinal(top)} trên {cardinal(bottom)}"


def _is_score(before: Before) -> bool:
    if before[-1] in ("hoà", "hòa") or not SCORE_CUES.isdisjoint(before):
        return True
    return tuple(before[-2:]) in (("tỷ", "số"), ("tỉ", "số"))


@_rule(rf"(\d\d?) ?- ?(\d\d?)(?![-.,/:]?\d|h\b|h\d| ngày| năm\b(?! \d)){NO_AMOUNT}")
def _score(match: Match, before: Before) -> str | None:
    """A pair that cannot be a range is a score too."""
    first, second = int(match[1]), int(match[2])
    could_be_range = first < second and (first > 0 or before[-1] == "từ")
    return None if could_be_range and not _is_score(before) else f"{cardinal(first)} {cardinal(second)}"


@_rule(r"\d+(?:-\d+){2,8}(?![/.,:]?\d)")
def _chain(match: Match, before: Before) -> str:
    """A formation (4-4-2) or a serial number."""
    return " ".join(map(integer, match[0].split("-")))


@_rule(rf"{YEAR} ?[-/] ?{YEAR}{END}")
def _season(match: Match, before: Before) -> str | None:
    return (
        f"{integer(match[1])} {integer(match[2])}" if "/" in match[0] or before[-1] in SEASON_CUES else None
    )


@_rule(r"([1-9]\d{0,2}(?:(?:\.\d{3}){1,6}|(?: \d{3}){0,4} 000))(?:,(\d+))?(?!\.?\d)")
@_rule(rf"([1-9]\d{{0,2}}(?:(?:,\d{{3}}){{2,6}}|,\d00|,\d{{3}}(?=\.\d)))(?:\.(\d+))?{END}")
@_rule(rf"(?<!\d,)(\d+),(\d+){END}")
def _decimal(match: Match, before: Before) -> str:
    return decimal(match[1], match[2])


@_rule(r"(\d+)\.(\d+)(?= ?(?:%|°|(?:nghìn|ngàn|triệu|tỷ|tỉ|lần|tấn|lít|độ|điểm|[kcm]?[mglL]|ha|USD)\b))")
def _decimal_point(match: Match, before: Before) -> str:
    """The English way to write a decimal, known from the unit after it."""
    return decimal(match[1], match[2])


@_rule(r"\d+(?:\.\d+)+")
def _version(match: Match, before: Before) -> str:
    return " chấm ".join(map(integer, match[0].split(".")))


def _is_code(digits: str, before: Before) -> bool:
    if digits in EMERGENCY_NUMBERS and before[-1] in EMERGENCY_CUES:
        return True
    if len(digits) < 4 or digits.endswith("000"):
        return False
    return not CODE_CUES.isdisjoint(before) or not CODE_PHRASES.isdisjoint(
        zip(before, before[1:], strict=False)
    )


def _whole(digits: str, before: Before) -> str:
    if len(digits) > 2:
        return digit_by_digit(digits) if _is_code(digits, before) else integer(digits)
    if before[-1] == "thứ" or (before[-1] == "hạng" and digits == "4"):
        return ordinal(int(digits))
    if before[-1] == "tháng":
        return counted(int(digits))
    return integer(digits) if before[-1] == "số" else cardinal(int(digits))


def read_numeral(text: str, digits: Match, before: Before) -> tuple[str, int]:
    """The words for the numeral that starts with the run `digits` of `text`, and where it ends."""
    if len(digits[0]) > LONGEST_PLAIN_RUN or _MORE.match(text, digits.end()):
        for matches, rule in _RULES:
            if (match := matches(text, digits.start())) and (words := rule(match, before)):
                return words, match.end()
    return _whole(digits[0], before), digits.end()

"""Numbers in words, in the northern standard: nghìn, linh, mốt, lăm."""

import re
from functools import cache, lru_cache

DIGITS = ("không", "một", "hai", "ba", "bốn", "năm", "sáu", "bảy", "tám", "chín")
SCALES = ("triệu", "nghìn", "")
CACHED_NUMBERS = 1 << 12
BILLION = 10**9
MAX_CARDINAL_DIGITS = 18  # longer runs are codes, and are read digit by digit
ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}


@cache
def _below_thousand(number: int, with_hundreds: bool) -> str:
    hundreds, tens, ones = number // 100, number // 10 % 10, number % 10
    words = [DIGITS[hundreds], "trăm"] if hundreds or with_hundreds else []
    if tens:
        words.append("mười" if tens == 1 else f"{DIGITS[tens]} mươi")
    elif ones and words:
        words.append("linh")
    if ones == 5 and tens:
        words.append("lăm")
    elif ones == 1 and tens > 1:
        words.append("mốt")
    elif ones:
        words.append(DIGITS[ones])
    return " ".join(words)


@lru_cache(CACHED_NUMBERS)
def cardinal(number: int) -> str:
    if number < 1000:
        return _below_thousand(number, False) or DIGITS[0]
    billions, rest = divmod(number, BILLION)
    words = [cardinal(billions), "tỷ"] if billions else []
    for group, scale in zip((rest // 10**6, rest // 1000 % 1000, rest % 1000), SCALES, strict=True):
        if group:
            words += [_below_thousand(group, bool(words)), scale]
    return " ".join(words).rstrip()


def ordinal(number: int) -> str:
    """What follows thứ."""
    return "nhất" if number == 1 else counted(number)


def counted(number: int) -> str:
    """A month or a denominator, where four is tư."""
    return "tư" if number == 4 else cardinal(number)


def digit_by_digit(written: str) -> str:
    return " ".join(DIGITS[int(digit)] for digit in written if digit.isdecimal())


@lru_cache(CACHED_NUMBERS)
def integer(digits: str) -> str:
    """A run of digits: a cardinal, unless a leading zero or its length shows it to be a code."""
    if len(digits) > MAX_CARDINAL_DIGITS or digits.startswith("0"):
        return digit_by_digit(digits)
    return cardinal(int(digits))


def decimal(whole: str, fraction: str | None) -> str:
    """Digits with any thousands marks, and those after the decimal mark."""
    words = integer(re.sub(r"\D", "", whole))
    if not fraction:
        return words
    return f"{words} phẩy {integer(fraction) if len(fraction) <= 3 else digit_by_digit(fraction)}"


def roman_value(numeral: str) -> int:
    values = [ROMAN_VALUES[letter] for letter in numeral]
    return sum(
        -value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True)
    )

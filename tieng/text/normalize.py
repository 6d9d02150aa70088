"""Written Vietnamese to the VLSP spelling, for transcripts and LM text alike."""

import html
import re
import unicodedata

from tieng.text.clean import clean_characters, drop_tags
from tieng.text.contexts import contexts, expand_in_context
from tieng.text.quantities import spell_quantities
from tieng.text.roman import read_lower_case_roman, roman_to_digits
from tieng.text.syllable import split_syllable
from tieng.text.words import READINGS, abbreviations

ADDRESS_SIGNS = {".": " chấm ", "@": " a còng ", "/": " gạch chéo ", "_": " gạch dưới "}
SPELLED_IN_ADDRESS = ("www", "vn")

_ADDRESS_HINT = re.compile(
    r"[.:@](?=[\w/])(?:(?<=\w\.)(?:com|net|org|edu|gov|info|vn|io|COM|NET|ORG)\b|(?<=:)//|(?<=www\.)|(?<=\w@)\w)"
)
_ADDRESS = re.compile(r"(?<![\w.@/-])(?:[a-zA-Z]+://)?\w[\w.@/-]*(?:[?#]\S+)?")
_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{2,5});")
_FORMULA = re.compile(r"\{\\(?:display|text|script)style .*\}")  # TeX, as Wikipedia repeats each formula
_NUMBER_SIGN = re.compile("[¼-¾⅐-⅞Ⅰ-Ⅻ₀-₉²³⁄]")
_SPAN_BC = re.compile(r"(?<=\d )TCN ?- ?(?=\d{1,4}(?: ?[ST]?CN|\)))")
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")
# Most paragraphs hold only printable ASCII, Vietnamese letters and quotes, and have no character to replace.
_NOT_PLAIN = re.compile("[^ -%'-~À-ÏÑ-ïñ-ýĂăĐđĨĩŨũƠơƯưẠ-ỹ“”…]")
_SENTENCE_END = re.compile(r"[.!?…;][\"'”)]* ")
LONGEST_ABBREVIATION = 8  # characters


def _spell_address(match: re.Match[str]) -> str:
    """A URL or an e-mail address as it is read out, without its scheme and query."""
    if not _ADDRESS_HINT.search(match[0]):
        return match[0]
    address = re.split("[?#]", match[0].split("://", 1)[-1])[0].rstrip("./").lower()
    parts = (
        ".".join(part) if part in SPELLED_IN_ADDRESS or part in abbreviations() else part
        for part in re.split("([.@/_])", address)
    )
    return "".join(ADDRESS_SIGNS.get(part, part) for part in parts)


def _expand_number_sign(match: re.Match[str]) -> str:
    """½, Ⅻ, ₂ and ² in plain characters."""
    plain = unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")
    if match[0] == "⁄":
        return plain
    if match[0] not in "²³":
        return f" {plain}"
    return plain if match.string.endswith(("m", "mi", "ft"), 0, match.start()) else f" mũ {plain}"


def _in_capitals(text: str) -> bool:
    """Whether this is a Vietnamese sentence typed in capitals, as in VIVOS, and not a lone acronym."""
    return text.isupper() and sum(split_syllable(word) is not None for word in text.lower().split()) >= 2


def _prepare(text: str) -> str:
    if "{\\" in text:
        text = _FORMULA.sub(" ", text)
    if _NOT_PLAIN.search(text):
        text = drop_tags(clean_characters(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)))
        text = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)
        return " ".join(_NUMBER_SIGN.sub(_expand_number_sign, text).split())
    text = drop_tags(text)
    return " ".join(text.split()) if "  " in text else text


def _read(text: str) -> str:
    all_capitals = _in_capitals(text)
    # Most sentences have a dot only at their end.
    if (text.find(".", 0, -2) >= 0 or "@" in text or "/" in text) and _ADDRESS_HINT.search(text):
        text = _ADDRESS.sub(_spell_address, text)
    if "TCN" in text:
        text = _SPAN_BC.sub("TCN đến ", text)
    tokens = spell_quantities(expand_in_context(roman_to_digits(text, all_capitals))).split()
    return read_lower_case_roman(" ".join(filter(None, map(READINGS[all_capitals].__getitem__, tokens))))


def normalize(text: str) -> str:
    """The words that a reader would say: lower case, hoà style, letters and single spaces only."""
    return _read(_prepare(text))


def _is_abbreviated(text: str, dot: int) -> bool:
    """Whether the full stop at `dot` follows an initial or an abbreviation."""
    last = text[max(dot - LONGEST_ABBREVIATION, 0) : dot].rpartition(" ")[2].rpartition(".")[2]
    is_initial = len(last) == 1 and last.isupper()
    return is_initial or f"{last}." in contexts() or (last in abbreviations() and len(last) <= 3)


def _split_sentences(text: str) -> list[str]:
    sentences, start = [], 0
    for mark in _SENTENCE_END.finditer(text):
        dot, end = mark.span()
        if text[dot] != "." or not (text[end : end + 1].islower() or _is_abbreviated(text, dot)):
            sentences.append(text[start:end])
            start = end
    sentences.append(text[start:])
    return sentences


def normalize_sentences(paragraph: str) -> list[str]:
    """Each sentence of a paragraph, normalised. Those with no words are left out."""
    return list(filter(None, map(_read, _split_sentences(_prepare(paragraph)))))

"""Removing what is invisible or unspoken, without changing how anything is spelled."""

import re
import unicodedata

LOOK_ALIKES = {
    **dict(zip("ÐƉðɖ", "ĐĐđđ", strict=True)),  # Icelandic and African letters
    **dict(zip("Ǎǎ", "Ăă", strict=True)),  # a caron for the breve
    **dict(zip("’‘ʼ´`", "'''''", strict=True)),
    **dict(zip("‐‑‒–—―−", "-------", strict=True)),
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
}
CYRILLIC_LOOK_ALIKES = str.maketrans("АВЕКМНОРСТХаеорсухі", "ABEKMHOPCTXaeopcyxi")
INVISIBLE = (
    "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ufe00-\ufe0f\ufeff"
)
# Patterns here start with one character or class, which lets the engine skip ahead to it.
_ODD = re.compile(f"[{INVISIBLE}{re.escape(''.join(LOOK_ALIKES))}Ѐ-ӿ](?:(?<=[Ѐ-ӿ])[Ѐ-ӿ]+)?")
_LATIN = re.compile("[A-Za-zÀ-ưẠ-ỹ]")
# <unk>, </s>, <a href="...">, [noise], {laugh}. Longer stretches in brackets are speech.
_TAG = re.compile(
    r"</?[^\W\d][^\s<>]*(?: [^<>=]*=[^<>]*| ?/)?>|\[ ?[^\s\[\]]+(?: [^\s\[\]]+){0,2} ?\]|\{[^\s{}]+\}"
)
_NOISE_MARK = re.compile(r"-[Nn](?<!\S..)(?![^\s.,?!])")
# Marks inside a number (1.000, 2/9, 10:30) and an apostrophe inside a word (h'mông) belong to it.
_WORD = re.compile(r"[^\W_]+(?:(?:(?<=\d)[.,:/](?=\d)|')[^\W_]+)*")


def _replace_odd(match: re.Match[str]) -> str:
    odd = match[0]
    if not "Ѐ" <= odd[0] <= "ӿ":
        return LOOK_ALIKES.get(odd, "")
    in_latin_word = _LATIN.search(match.string, max(match.start() - 1, 0), match.end() + 1)
    return odd.translate(CYRILLIC_LOOK_ALIKES) if in_latin_word else odd


def clean_characters(text: str) -> str:
    """NFC, with look-alike characters replaced and invisible ones gone."""
    return unicodedata.normalize("NFC", _ODD.sub(_replace_odd, text))


def drop_tags(text: str) -> str:
    """Without transcribers' marks for noise and unknown words, and without markup."""
    if "<" in text or "[" in text or "{" in text:
        text = _TAG.sub(" ", text)
    return _NOISE_MARK.sub(" ", text) if "-" in text else text


def plain_words(text: str) -> list[str]:
    """Lower-case words without tags or punctuation. Numbers, abbreviations and tone placement stay."""
    if not text.replace(" ", "").isalpha():
        return _WORD.findall(drop_tags(clean_characters(text)).lower())
    return clean_characters(text).lower().split()

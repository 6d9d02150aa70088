"""Abbreviations whose reading depends on their neighbours, from lang/contexts.tsv."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from tieng.errors import TiengError
from tieng.text.cues import CONTEXT_CHARACTERS
from tieng.text.tables import read_rows

CAPITALISED = r"[A-ZĐÀ-ÝĂƠƯẢẤ][^\W\dA-ZĐ]"
_SPACED_HINT = re.compile(r"[-&] [A-ZĐ]{2}")
_SPACED_SIGN = re.compile(r" ([-&]) (?<=[A-ZĐ]{2}...)(?=[A-ZĐ]{2})")


class Context(NamedTuple):
    before: re.Pattern[str]
    after: re.Pattern[str]
    reading: str


@cache
def contexts() -> dict[str, list[Context]]:
    table = defaultdict(list)
    for place, (forms, around, reading) in read_rows("contexts.tsv", 3):
        try:
            before, after = around.replace(r"\N", CAPITALISED).split("_")
            context = Context(re.compile(f"(?:{before})$"), re.compile(after), reading)
        except (ValueError, re.error) as error:
            raise TiengError(f"{place}: the second column must be a regular expression with one _") from error
        for form in forms.split():
            table[form].append(context)
    return dict(table)


@cache
def _forms() -> re.Pattern[str]:
    """A pattern for any form. It starts with a class of characters, which lets the engine skip ahead."""
    forms = sorted(contexts(), key=len, reverse=True)
    firsts = re.escape("".join({form[0] for form in forms}))
    seconds = re.escape("".join({form[1:2] for form in forms}))
    rests = (
        f"(?<={re.escape(form[0])}){re.escape(form[1:])}"
        + (r"(?![^\W\d])" if form[-1].isalpha() else f"(?!{re.escape(form[-1])})")
        for form in forms
    )
    return re.compile(rf"[{firsts}](?=[{seconds}\W\d]|$)(?:{'|'.join(rests)})" if forms else "(?!)")


def _read(match: re.Match[str]) -> str:
    text, start = match.string, match.start()
    lead = text[max(start - CONTEXT_CHARACTERS, 0) : start]
    # In a word or a document number, a form is not itself: NAQ., 12/TT-BTC.
    if not (match[0][0].isalpha() and (lead[-1:].isalpha() or lead.endswith((".", "/", "-", "&")))):
        for before, after, reading in contexts()[match[0]]:
            if after.match(text, match.end()) and before.search(lead):
                space_before = " " if lead[-1:].isalnum() else ""
                return space_before + reading + ("" if text.startswith(" ", match.end()) else " ")
    return match[0]


def expand_in_context(text: str) -> str:
    if ("&" in text or "-" in text) and _SPACED_HINT.search(text):  # GD & ĐT is listed without its spaces
        text = _SPACED_SIGN.sub(r"\1", text)
    return _forms().sub(_read, text)

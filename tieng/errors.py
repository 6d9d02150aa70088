"""The one exception for a user's mistake."""

import difflib
from collections.abc import Iterable


class TiengError(Exception):
    """Bad input or a bad setting. The message names the file, the cause and the next step."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> TiengError:
    """The error for a mistyped name, with the nearest known one."""
    nearest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0)
    return TiengError(f"unknown {kind} '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else ""))

"""The two VLSP emotion classes, and the names that corpora use for them."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

import yaml

from tieng.errors import TiengError, unknown_name
from tieng.home import HOME

EMOTIONS = ("neutral", "negative")
LEFT_OUT = "left_out"
TABLE = HOME / "conf" / "emotions.yaml"


def emotion_key(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).lower().split())


@cache
def _table() -> tuple[tuple[str, str], ...]:
    try:
        classes = yaml.load(TABLE.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise TiengError(f"{TABLE} cannot be read: {error}") from None
    if not isinstance(classes, dict) or not all(isinstance(names, list) for names in classes.values()):
        raise TiengError(f"{TABLE} must give a list of names for each of neutral, negative and {LEFT_OUT}")
    return tuple((name, emotion) for emotion, names in classes.items() for name in names)


def load_emotion_names(overrides: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each known name's class: neutral, negative or left_out. `overrides` win over conf/emotions.yaml."""
    names = {emotion_key(name): emotion_key(to) for name, to in (*_table(), *(overrides or {}).items())}
    for emotion in set(names.values()) - {*EMOTIONS, LEFT_OUT}:
        raise unknown_name("emotion class", emotion, (*EMOTIONS, LEFT_OUT))
    return names


def map_emotion(written: str | None, names: Mapping[str, str]) -> str | None:
    """`neutral`, `negative`, or None for no label and for a name that is left out."""
    if not written:
        return None
    check_emotion_names([written], names, "a label")
    emotion = names[emotion_key(written)]
    return emotion if emotion in EMOTIONS else None


def check_emotion_names(written: Iterable[str | None], names: Mapping[str, str], where: object) -> None:
    """Refuse names that are not known, all of them in one message."""
    unknown = sorted({emotion_key(name) for name in set(written) if name} - names.keys())
    if unknown:
        listed = ", ".join(f"'{name[:40]}'" for name in unknown[:20])
        raise TiengError(
            f"{where}: unknown emotion {listed}; add each to neutral, negative or {LEFT_OUT} in {TABLE}"
        )

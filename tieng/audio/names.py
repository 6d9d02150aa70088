"""The names of recordings, by which labels and results are matched."""

import unicodedata

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm", ".sph", ".amr"}
)


def base_name(name: str) -> str:
    """The file name in a POSIX or Windows path, in NFC."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/").rpartition("/")[2])


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def utterance_key(name: str) -> str:
    """What utterances are matched by: the base name without its audio extension."""
    base = base_name(name)
    return base[: base.rfind(".")] if has_audio_suffix(base) else base

"""What every corpus reader yields: one utterance as the corpus states it, not yet checked."""

from dataclasses import dataclass
from pathlib import Path

NO_AUDIO = "no audio: no file of that name was found"


@dataclass(frozen=True)
class Entry:
    name: str
    audio: Path | None
    text: str | None = None
    emotion: str | None = None
    speaker: str | None = None
    source: str | None = None
    span: tuple[float, float | None] | None = None  # a segment's start and end in seconds
    channel: int | None = None  # from 0; None mixes them all
    fault: str | None = None  # why the reader already knows that it cannot be used

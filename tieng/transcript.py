"""What recognition returns. Times are in seconds from the start of the recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Segment:
    """A stretch of one channel between pauses. Channels count from 1."""

    channel: int
    start: float
    end: float
    words: tuple[Word, ...]
    emotion: str | None = None
    negative_probability: float | None = None

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


@dataclass(frozen=True)
class Transcript:
    """One recording. `emotion` is None when the model has no classifier."""

    name: str
    duration: float
    segments: tuple[Segment, ...]
    emotion: str | None = None
    negative_probability: float | None = None

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

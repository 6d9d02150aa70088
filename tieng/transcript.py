"""What recognition returns. Times are in seconds from the start of the recording."""

from dataclasses import asdict, dataclass
from typing import Any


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

    def to_json(self) -> dict[str, Any]:
        record = {"name": self.name, "text": self.text, **asdict(self)}
        for segment, fields in zip(self.segments, record["segments"], strict=True):
            fields["text"] = segment.text
        return record

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Transcript":
        def stored(fields: dict[str, Any], **parts: Any) -> dict[str, Any]:
            return {name: value for name, value in fields.items() if name != "text"} | parts

        segments = tuple(
            Segment(**stored(fields, words=tuple(Word(**word) for word in fields["words"])))
            for fields in record["segments"]
        )
        return cls(**stored(record, segments=segments))


@dataclass(frozen=True)
class Failure:
    """A recording that could not be read, in a batch that went on without it."""

    name: str
    reason: str

    @property
    def blank(self) -> Transcript:
        """What stands for it in a submission."""
        return Transcript(self.name, 0.0, ())

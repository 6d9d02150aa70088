"""The account of a prepared set: its size, its reference labels, and what was left out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tieng.corpus.manifest import LABELS, LEFT_OUT, read_utterances
from tieng.errors import TiengError
from tieng.formats.labels import Label
from tieng.formats.tables import split_rows, tsv_line
from tieng.text.lines import read_lines
from tieng.text.syllable import majority_style

type Loss = tuple[str, str]  # a name, and the reason in the form "kind: detail"


@dataclass(frozen=True)
class SetSummary:
    utterances: int
    hours: float
    with_text: int
    with_emotion: int
    speakers: int
    left_out: dict[str, int]
    tone_style: str | None


def summarise(folder: Path, losses: Sequence[Loss], unreadable: Sequence[Label] = ()) -> SetSummary:
    """Measure the set in `folder`, and write its reference labels and its list of losses."""
    count = with_text = with_emotion = 0
    seconds, speakers = 0.0, set()
    for utterance in read_utterances(folder):
        count += 1
        seconds += utterance.duration
        with_text += utterance.text is not None
        with_emotion += utterance.emotion is not None
        speakers.add(utterance.speaker)
    if with_text or with_emotion:
        kept = (Label(u.name, u.written, u.emotion, u.speaker, u.source) for u in read_utterances(folder))
        fields = ["speaker", "source", *["emotion"] * bool(with_emotion), *["text"] * bool(with_text)]
        _write_labels(folder / LABELS, chain(kept, unreadable), fields)
    style = majority_style(utterance.written for utterance in read_utterances(folder) if utterance.written)
    left_out = write_left_out(folder, losses)
    return SetSummary(count, seconds / 3600, with_text, with_emotion, len(speakers - {None}), left_out, style)


def write_left_out(folder: Path, losses: Sequence[Loss]) -> dict[str, int]:
    """Write the list, and count it by kind."""
    with (folder / LEFT_OUT).open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(map(tsv_line, [("name", "reason"), *losses]))
    return _count(losses)


def read_left_out(folder: Path) -> list[Loss]:
    path = folder / LEFT_OUT
    return [(name, reason) for _, (name, reason) in split_rows(read_lines(path, prose=False), "\t", path)][1:]


def describe_losses(losses: Sequence[Loss]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in _count(losses).items())


def refuse_heavy_loss(where: object, kept: int, losses: Sequence[Loss]) -> None:
    """Losing most of a corpus points to a mistake in how it was given, not to a few bad files."""
    if len(losses) > kept:
        commonest = next(iter(_count(losses)))
        name, reason = next(loss for loss in losses if loss[1].startswith(commonest))
        raise TiengError(
            f"{where}: {len(losses)} of {kept + len(losses)} utterances cannot be used "
            f"({describe_losses(losses)}). For example {name}: {reason}"
        )


def _count(losses: Sequence[Loss]) -> dict[str, int]:
    return dict(Counter(reason.partition(":")[0] for _, reason in losses).most_common())


def _write_labels(path: Path, labels: Iterable[Label], fields: list[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(tsv_line(["path", *fields]))
        for label in labels:
            if label.text is not None or label.emotion:
                file.write(tsv_line([label.name, *(getattr(label, field) for field in fields)]))

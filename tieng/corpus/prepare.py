"""Corpora of any layout to one prepared set, with an account of what was left out."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tieng.atomic import write_json
from tieng.audio.names import has_audio_suffix, utterance_key
from tieng.corpus.check import check_entries
from tieng.corpus.entry import Entry
from tieng.corpus.folder import find_subtitles, with_subtitles, with_transcript
from tieng.corpus.layouts import Part, find_parts, read_part, unclaimed_files
from tieng.corpus.manifest import (
    LEFT_OUT,
    UNREADABLE,
    Utterance,
    cut_record,
    stored_path,
    write_cuts,
    write_utterances,
)
from tieng.corpus.roles import Role
from tieng.corpus.samples import into_shards
from tieng.corpus.summary import Loss, SetSummary, describe_losses, refuse_heavy_loss, summarise
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.formats.emotions import EMOTIONS, check_emotion_names, emotion_key, load_emotion_names
from tieng.formats.labels import Label
from tieng.text.normalize import normalize

log = logging.getLogger(__name__)
SHARD_ENTRIES = 250
KINDS_SHOWN = 5
type Cutter = Callable[[list[Utterance]], tuple[list[Utterance], list[Loss]]]


def prepare_set(
    paths: Sequence[str],
    output: Path,
    *,
    role: Role,
    emotion_names: Mapping[str, str],
    executor: Executor,
    max_seconds: float = 30.0,
    cut_long: Cutter | None = None,
) -> SetSummary:
    """Write cuts, reference labels and the list of losses to `output`.

    `emotion_names` adds to conf/emotions.yaml. `max_seconds` applies to the role `train` only. What is
    longer is left out, unless it has a text and there is `cut_long`.
    """
    output = Path(os.path.abspath(output))  # noqa: PTH100
    output.mkdir(parents=True, exist_ok=True)
    intake = _Intake(output, role, load_emotion_names(emotion_names), executor)
    utterances = intake.take(list(dict.fromkeys(map(str, paths))))
    if role == "train":
        utterances = intake.shorten(utterances, max_seconds, cut_long)
    if role in ("emotion", "label"):
        write_utterances(output, utterances)
    else:
        write_cuts(output, (cut_record(item, stored_path(item.audio, output, output)) for item in utterances))
    if role == "test":
        write_json(output / UNREADABLE, [label.name for label in intake.unreadable])
    losses = intake.losses + intake.set_aside
    summary = summarise(output, losses, intake.unreadable)
    where = ", ".join(map(str, paths))
    if not summary.utterances:
        raise TiengError(
            f"{where}: no utterance can be used as {role} data ({describe_losses(losses) or 'empty'})"
        )
    if losses:
        log.warning("%s: left out %s; %s lists them", where, describe_losses(losses), LEFT_OUT)
    return summary


class _Intake:
    """What must be remembered from one entry of a set to the next."""

    def __init__(
        self, output: Path, role: Role, emotion_names: Mapping[str, str], executor: Executor
    ) -> None:
        self.output, self.role, self.emotion_names, self.executor = output, role, emotion_names, executor
        self.losses: list[Loss] = []
        self.set_aside: list[Loss] = []  # left out by design, so no sign of a broken corpus
        self.unreadable: list[Label] = []
        self._keys: set[str] = set()
        # Hashes keep memory small: of each file, and of each stretch with its part and its text.
        self._files: set[int] = set()
        self._stretches: dict[int, tuple[Part, int | None]] = {}
        self._transcripts: dict[str, str] = {}
        self._emotions: dict[Path | None, Entry] = {}

    def take(self, paths: list[str]) -> Iterator[Utterance]:
        corpora = {path: find_parts(path, self.role) for path in paths}
        folders = [Path(path).absolute() for path in paths if Path(path).is_dir()]
        # Tables go first: they may name audio in a folder that was given as another path.
        ordered = sorted(corpora.items(), key=lambda corpus: corpus[1][0].rank)
        for part in chain.from_iterable(corpora.values()):
            self._transcripts.update(part.transcripts)
            for entry in read_part(part, Path(), folders) if part.layout == "emotions" else ():
                self._emotions.setdefault(entry.audio, entry)
        for number, (path, parts) in enumerate(ordered):
            entries = self._entries(path, parts, self.output / "audio" / str(number), folders)
            shards = ((shard, self.role) for shard in into_shards(entries, SHARD_ENTRIES))
            kept, lost_before = 0, len(self.losses)
            for checked in self.executor.map(
                check_entries, shards, description=f"checking {Path(path).name}"
            ):
                for entry, outcome in checked:
                    if isinstance(outcome, str):
                        self._lose(entry, outcome)
                    else:
                        kept += 1
                        yield replace(outcome, corpus="/".join(Path(path).parts[-2:]))
            self._tell_unread(path, parts)
            refuse_heavy_loss(path, kept, self.losses[lost_before:])

    def shorten(
        self, utterances: Iterable[Utterance], limit: float, cut: Cutter | None
    ) -> Iterator[Utterance]:
        long, kept = [], 0
        for item in utterances:
            if item.duration <= limit:
                kept += 1
                yield item
            elif cut and item.text:
                long.append(item)
            else:
                reason = (
                    f"too long: {item.duration:.1f} s, over the limit of {limit:g} s; cut it into segments"
                )
                self.losses.append((item.name, reason))
        if cut and long:
            segments, losses = cut(long)
            self.set_aside += losses
            yield from segments
        elif any(reason.startswith("too long") for _, reason in self.losses):
            refuse_heavy_loss("the training set", kept, self.losses)

    def _entries(self, path: str, parts: list[Part], store: Path, folders: list[Path]) -> Iterator[Entry]:
        unknown = set()
        for number, part in enumerate(parts):
            for entry in read_part(part, store / str(number), folders):
                entry = self._joined(entry) if part.is_indexed else entry
                if self.role == "label" and (subtitles := find_subtitles(entry)):
                    entry = with_subtitles(entry, subtitles)
                    self._files.add(hash(str(subtitles)))
                if entry.emotion and emotion_key(entry.emotion) not in self.emotion_names:
                    unknown.add(entry.emotion)
                elif not unknown and (admitted := self._admit(entry, part)):
                    yield admitted
        check_emotion_names(unknown, self.emotion_names, path)

    def _joined(self, entry: Entry) -> Entry:
        """With the text of its transcript file, and the labels from a table of emotions."""
        if entry.audio and (row := self._emotions.get(entry.audio)):
            added = {
                name: getattr(entry, name) or getattr(row, name) for name in ("emotion", "speaker", "source")
            }
            entry = replace(entry, **added)
        return with_transcript(entry, self._transcripts)

    def _tell_unread(self, path: str, parts: list[Part]) -> None:
        if files := [Path(file) for file in unclaimed_files(path, parts) if hash(file) not in self._files]:
            kinds = Counter(file.suffix.lower() or "with no suffix" for file in files).most_common()
            listed = ", ".join(f"{count} {kind}" for kind, count in kinds[:KINDS_SHOWN])
            example = next(file for file in files if file.suffix.lower() in (kinds[0][0], ""))
            message = (
                "%s: %d files are not recognised as part of the corpus, and were not read (%s), such as %s"
            )
            log.warning(message, path, len(files), listed, example)

    def _is_repeat(self, entry: Entry, part: Part) -> bool:
        stretch = hash((str(entry.audio), entry.span, entry.channel))
        is_scored = self.role in ("dev", "test")
        text = hash(normalize(entry.text) if is_scored else entry.text) if entry.text else None
        if stretch not in self._stretches:
            self._stretches[stretch] = part, text
            self._files.add(hash(str(entry.audio)))
            return False
        first_part, first_text = self._stretches[stretch]
        differs = text is not None and text != first_text
        if is_scored and differs and first_text is not None and first_part is not part:
            sources = (one.transcripts.get(str(entry.audio), one.files[0]) for one in (first_part, part))
            raise TiengError(
                f"{entry.name} has different transcripts in {' and '.join(map(str, sources))}; "
                "give the path of the reference, or move the other out of the folder"
            )
        if differs or (first_part is part and (entry.text is not None or entry.emotion)):
            self.set_aside.append((entry.name, "duplicate id: an earlier row names the same audio"))
        return True

    def _admit(self, entry: Entry, part: Part) -> Entry | None:
        """The entry with its emotion class and a name of its own, unless it is one too many."""
        if entry.audio and self._is_repeat(entry, part):
            return None
        emotion = self.emotion_names.get(emotion_key(entry.emotion)) if entry.emotion else None
        if self.role not in ("test", "label"):
            if part.layout == "unlisted" and entry.text is None:
                self.set_aside.append((entry.name, "no labels: the table does not name this file"))
                return None
            if emotion and emotion not in EMOTIONS and (self.role == "emotion" or not entry.text):
                self.set_aside.append((entry.name, f"other emotion: {entry.emotion}"))
                return None
        name = self._own_name(entry) if entry.audio else entry.name
        return replace(entry, name=name, emotion=emotion if emotion in EMOTIONS else None)

    def _own_name(self, entry: Entry) -> str:
        """Files in different folders may share a name. They get a number, unless a submission needs it."""
        name = entry.name.replace("/", "_").replace("\\", "_")
        key = utterance_key(name)
        if key in self._keys:
            if self.role == "test":
                raise TiengError(
                    f"{entry.audio}: another test file is also called {key}, but results go by name; "
                    "rename one, or give each folder as a test set of its own"
                )
            name = f"{key}~{len(self._keys)}{name[len(key) :]}"
        self._keys.add(utterance_key(name))
        return name

    def _lose(self, entry: Entry, reason: str) -> None:
        (self.set_aside if reason.startswith("duplicate") else self.losses).append((entry.name, reason))
        is_test_file = entry.audio or (
            has_audio_suffix(entry.name) and utterance_key(entry.name) not in self._keys
        )
        if self.role == "test" and is_test_file:
            self._keys.add(utterance_key(entry.name))
            self.unreadable.append(Label(entry.name, entry.text, entry.emotion, entry.speaker, entry.source))

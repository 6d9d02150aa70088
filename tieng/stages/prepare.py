"""Stage 0: corpora to Lhotse manifests under data/, and the model of --init to start/model/."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Literal

from tieng.corpus.layouts import Role
from tieng.corpus.manifest import (
    CUTS,
    LABELS,
    LEFT_OUT,
    UNREADABLE,
    UTTERANCES,
    audio_digest,
    cut_record,
    read_utterances,
    stored_path,
    write_cuts,
)
from tieng.corpus.overlap import find_overlap
from tieng.corpus.prepare import prepare_set
from tieng.corpus.split import split_part
from tieng.corpus.summary import SetSummary, read_left_out, summarise
from tieng.errors import TiengError
from tieng.formats.tables import tsv_line
from tieng.home import HOME
from tieng.stages import start, teacher
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary, digest
from tieng.stages.sets import SYNTHETIC, chosen_tests, prepared_test

log = logging.getLogger(__name__)

TRANSCRIBED = "data/transcribed"  # --train alone, where data/train also holds pseudo-labelled speech
SET_FILES = (
    CUTS,
    LABELS,
    LEFT_OUT,
    UNREADABLE,
    UTTERANCES,
    "audio/[0-9]*/[0-9]*/[0-9]*/[0-9][0-9][0-9][0-9][0-9][0-9]*.*",
)
DEMO_FILES = [
    f"{part}/{name}" for part in ("train", "dev", "test") for name in (LABELS, f"{part}-[0-9]*.wav")
]


def outputs(exp: Experiment) -> Iterator[Output]:
    yield from start.outputs(exp)
    train, dev = exp.flags.train, exp.flags.dev
    if exp.is_synthetic:
        yield Output(SYNTHETIC, partial(_synthesize, exp), DEMO_FILES, _demo_text, ["data.synthesize"])
        train, dev = [str(exp.folder / SYNTHETIC / "train")], dev or [str(exp.folder / SYNTHETIC / "dev")]
    transcribed = TRANSCRIBED if exp.flags.unlabelled else "data/train"
    if train and not dev:
        # The parts name its audio, so they follow it even when it has only moved.
        yield replace(_prepared(exp, "data/all", train, "train"), content=None)
        yield from (_part(exp, "data/dev", "dev"), _part(exp, transcribed, "train"))
    elif train:
        yield _prepared(exp, transcribed, train, "train")
    if exp.flags.unlabelled:
        yield _prepared(exp, teacher.UNLABELLED, exp.flags.unlabelled, "label")
        yield teacher.pseudo_labels(exp)
        yield _joined(exp, [*[TRANSCRIBED] * bool(train), teacher.PSEUDO])
    if dev:
        yield _prepared(exp, "data/dev", dev, "dev")
    if exp.flags.emotion_train:
        yield _prepared(exp, "data/emotion", exp.flags.emotion_train, "emotion")
    tests = {prepared_test(exp, name): paths for name, paths in chosen_tests(exp).items()}
    yield from (_prepared(exp, name, paths, "test") for name, paths in tests.items())
    if exp.trains:
        held_out = ["data/dev", *tests]
        yield Output(
            "data/overlap",
            partial(_report_overlap, exp, held_out),
            writes=["shared.tsv"],
            reads=lambda: {name: exp.need(name).id for name in ("data/train", *held_out)},
            on_demand=True,
        )


def _prepared(exp: Experiment, name: str, paths: Sequence[str], role: Role) -> Output:
    data = exp.settings.data

    def make(output: Path) -> Summary:
        cutter = teacher.long_recording_cutter(exp, name) if role == "train" else None
        summary = prepare_set(
            paths,
            output,
            role=role,
            emotion_names=data.emotions,
            executor=exp.executor,
            max_seconds=data.max_seconds,
            cut_long=cutter,
        )
        return _describe(exp, name, output, summary) | {"cuts_long": bool(cutter)}

    return Output(
        name,
        make,
        writes=SET_FILES,
        reads=lambda: {
            "the list of corpora": [path.removeprefix(f"{exp.folder}/") for path in paths],
            "the corpus": Outside.corpus(paths),
        },
        settings=["data.emotions", "data.max_seconds"] if role == "train" else ["data.emotions"],
        on_demand=role in ("test", "emotion"),
        content=[LABELS, UNREADABLE],
    )


def _part(exp: Experiment, name: str, part: Literal["train", "dev"]) -> Output:
    def make(output: Path) -> Summary:
        summary = split_part(exp.folder / "data/all", output, part)
        return _describe(exp, name, output, summary)

    return Output(name, make, SET_FILES, lambda: {"the corpus": exp.need("data/all").id}, content=[LABELS])


def _joined(exp: Experiment, sets: Sequence[str]) -> Output:
    def make(output: Path) -> Summary:
        items = (item for name in sets for item in read_utterances(exp.folder / name))
        write_cuts(
            output, (cut_record(item, stored_path(item.audio, exp.folder / "data", output)) for item in items)
        )
        losses = [loss for name in sets for loss in read_left_out(exp.folder / name)]
        return _describe(exp, "data/train", output, summarise(output, losses))

    return Output(
        "data/train", make, SET_FILES, lambda: {name: exp.need(name).id for name in sets}, content=[LABELS]
    )


def _describe(exp: Experiment, name: str, folder: Path, summary: SetSummary) -> Summary:
    """The summary, with digests of the text and the audio, which moving or touching the corpus keeps."""
    content, written, longest = _measure(folder)
    # Better rules for reading written text are not the user's change, and must not cost the training.
    with suppress(TiengError):
        if (earlier := exp.find(name)) and _measure(exp.folder / name)[1] == written:
            content = earlier.summary["content"]
    message = "%s: %d utterances, %.2f hours; %d with text, %d with emotion, %d left out"
    counts = summary.with_text, summary.with_emotion, sum(summary.left_out.values())
    log.info(message, name, summary.utterances, summary.hours, *counts)
    return asdict(summary) | {
        "content": content,
        "longest_seconds": longest,
        "audio": audio_digest(folder),
    }


def _measure(folder: Path) -> tuple[str, str, float]:
    """Digests of a set's normalised text and of its text as written, and its longest duration."""
    normalised, written, longest = hashlib.sha256(), hashlib.sha256(), 0.0
    for item in read_utterances(folder):
        normalised.update(repr((item.name, round(item.duration, 2), item.text)).encode())
        written.update(repr((item.name, round(item.duration, 2), item.written)).encode())
        longest = max(longest, item.duration)
    return normalised.hexdigest()[:16], written.hexdigest()[:16], longest


def _report_overlap(exp: Experiment, held_out: Sequence[str], output: Path) -> Summary:
    rows = [("set", "shared", "name")]
    for name in held_out:
        overlap = find_overlap([exp.folder / "data/train"], exp.folder / name)
        rows += [(name, kind, item) for kind, items in asdict(overlap).items() for item in items]
        if overlap.audio or overlap.sentences:
            message = (
                "%s shares %d recordings and %d sentences with the training set: see data/overlap/shared.tsv"
            )
            log.warning(message, name, len(overlap.audio), len(overlap.sentences))
    (output / "shared.tsv").write_text("".join(map(tsv_line, rows)), encoding="utf-8")
    return {}


def _demo_text() -> Summary:
    sentences = [path.read_text(encoding="utf-8") for path in sorted(HOME.glob("lang/demo_*"))]
    return {"the demo's text": digest(sentences)}


def _synthesize(exp: Experiment, output: Path) -> Summary:
    from tieng.corpus.synthetic import synthesize_corpus

    train, dev, test = exp.settings.data.synthesize
    log.info("synthesising the demo corpus with eSpeak NG")
    synthesize_corpus(output, train=train, dev=dev, test=test, seed=0, jobs=exp.executor.jobs)
    return {}

"""Stage 0: corpora to Lhotse manifests under data/."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tieng.atomic import atomic_folder
from tieng.corpus.layouts import Role
from tieng.corpus.manifest import read_utterances
from tieng.corpus.overlap import find_overlap
from tieng.corpus.prepare import prepare_set
from tieng.corpus.split import split_dev
from tieng.corpus.summary import SetSummary
from tieng.formats.tables import tsv_line
from tieng.home import HOME
from tieng.stages.experiment import Experiment, Record, digest

log = logging.getLogger(__name__)

SYNTHETIC = "data/synthetic"


def run(exp: Experiment) -> None:
    train, dev = exp.flags.train, exp.flags.dev
    if is_synthetic(exp):
        exp.build(SYNTHETIC, _demo_inputs(exp), lambda out: _synthesize(exp, out))
        train, dev = [str(exp.folder / SYNTHETIC / "train")], dev or [str(exp.folder / SYNTHETIC / "dev")]
    if dev:
        _prepare(exp, "data/train", train, "train", exp.redo)
        _prepare(exp, "data/dev", dev, "dev", exp.redo)
    else:
        _split(exp, _prepare(exp, "data/all", train, "train", exp.redo))
    if not exp.checking:
        prepare_emotion(exp, exp.redo)
        prepare_tests(exp, exp.redo)


def is_synthetic(exp: Experiment) -> bool:
    return not exp.flags.train


def test_sets(exp: Experiment) -> dict[str, list[str]]:
    demo = {"test": [str(exp.folder / SYNTHETIC / "test")]} if is_synthetic(exp) else {}
    return demo | exp.flags.tests


def prepare_emotion(exp: Experiment, redo: bool = False) -> Record | None:
    paths = exp.flags.emotion_train
    return _prepare(exp, "data/emotion", paths, "emotion", redo) if paths else None


def prepare_tests(exp: Experiment, redo: bool = False) -> list[str]:
    """The test sets that this run names, or else all that the experiment has."""
    sets = {name: paths for name, paths in test_sets(exp).items() if name in (exp.given_tests or [name])}
    for name, paths in sets.items():
        _prepare(exp, f"data/test/{name}", paths, "test", redo)
    held_out = ["data/dev", *(f"data/test/{name}" for name in sets)]
    inputs = {name: exp.need(name).id for name in ("data/train", *held_out)}
    exp.build("data/overlap", inputs, lambda out: _report_overlap(exp, held_out, out), redo)
    return list(sets)


def _prepare(exp: Experiment, name: str, paths: Sequence[str], role: Role, redo: bool) -> Record:
    data = exp.settings.data

    def make(output: Path) -> dict[str, Any]:
        summary = prepare_set(
            paths,
            output,
            role=role,
            emotion_names=data.emotions,
            executor=exp.executor,
            max_seconds=data.max_seconds,
        )
        return _describe(name, output, summary)

    with exp.tentative():
        inputs = {
            "the list of corpora": [path.removeprefix(f"{exp.folder}/") for path in paths],
            "the corpus": exp.stamp(paths, corpus=True),
            "data.emotions": data.emotions,
            "data.max_seconds": data.max_seconds if role == "train" else None,
        }
        return exp.build(name, inputs, make, redo)


def _split(exp: Experiment, whole: Record) -> None:
    inputs = {"the corpus": whole.id}
    if exp.is_current("data/train", inputs, exp.redo) and exp.is_current("data/dev", inputs, exp.redo):
        return
    with atomic_folder(exp.folder / "data/train") as train, atomic_folder(exp.folder / "data/dev") as dev:
        summaries = split_dev(exp.folder / "data/all", train, dev)
        for name, output, summary in zip(("data/train", "data/dev"), (train, dev), summaries, strict=True):
            Record(inputs, _describe(name, output, summary)).save(output)


def _describe(name: str, folder: Path, summary: SetSummary) -> dict[str, Any]:
    """The summary, with a digest that stays the same when the corpus is only moved or touched."""
    content, longest = hashlib.sha256(), 0.0
    for utterance in read_utterances(folder):
        content.update(repr((utterance.name, round(utterance.duration, 2), utterance.text)).encode())
        longest = max(longest, utterance.duration)
    message = "%s: %d utterances, %.2f hours; %d with text, %d with emotion, %d left out"
    counts = summary.with_text, summary.with_emotion, sum(summary.left_out.values())
    log.info(message, name, summary.utterances, summary.hours, *counts)
    return asdict(summary) | {"content": content.hexdigest()[:16], "longest_seconds": longest}


def _report_overlap(exp: Experiment, held_out: Sequence[str], output: Path) -> dict[str, Any]:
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


def _demo_inputs(exp: Experiment) -> dict[str, Any]:
    sentences = [path.read_text(encoding="utf-8") for path in sorted(HOME.glob("lang/demo_*"))]
    return {"data.synthesize": exp.settings.data.synthesize, "the demo's text": digest(sentences)}


def _synthesize(exp: Experiment, output: Path) -> dict[str, Any]:
    from tieng.corpus.synthetic import synthesize_corpus

    train, dev, test = exp.settings.data.synthesize
    log.info("synthesising the demo corpus with eSpeak NG")
    synthesize_corpus(output, train=train, dev=dev, test=test, seed=0, jobs=exp.executor.jobs)
    return {}

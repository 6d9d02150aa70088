"""Stage 7: the emotion classifier, under emotion/, and then the finished model/."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tieng.corpus.manifest import Utterance, read_utterances
from tieng.corpus.overlap import find_overlap
from tieng.model.folder import CLASSIFIER_FILES, EMOTION
from tieng.stages.experiment import Experiment
from tieng.stages.flags import require_files
from tieng.stages.model import model_folder, write_recognizer
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary
from tieng.stages.start import find_start

log = logging.getLogger(__name__)


def outputs(exp: Experiment) -> Iterator[Output]:
    yield Output(
        "emotion",
        partial(_make, exp),
        writes=CLASSIFIER_FILES,
        reads=lambda: {
            "the recogniser": exp.need("tune").id,  # the classifier reads the transcript too
            **{name: exp.need(name).id for name in _labelled_sets(exp)},
            "the precomputed vectors": Outside.files([exp.settings.emotion.vectors]),
        },
        settings=["emotion"],
    )
    yield model_folder(exp)


def check(exp: Experiment) -> None:
    require_files("emotion.vectors", [exp.settings.emotion.vectors])


def check_data(exp: Experiment) -> None:
    """Too few labels, a missing vector or an encoder that does not load must not wait for training's end."""
    if not exp.find("emotion") and (sets := _labelled_sets(exp)):
        from tieng.emotion.training import check_examples
        from tieng.stages.classifier import examples_of

        check_examples(examples_of(_utterances(exp, sets)), exp.settings.emotion)


def will_have_classifier(exp: Experiment) -> bool:
    start = find_start(exp)
    return bool(_labelled_sets(exp) or (start and not exp.trains and (start / EMOTION).is_dir()))


def _labelled_sets(exp: Experiment) -> list[str]:
    given = {"data/train": exp.trains, "data/emotion": exp.flags.emotion_train}
    return [name for name in given if given[name] and exp.need(name).summary["with_emotion"]]


def _make(exp: Experiment, output: Path) -> Summary:
    if not (sets := _labelled_sets(exp)):
        log.info("no emotion labels, so no classifier is trained; give them with --emotion-train")
        return {}
    from tieng.stages.classifier import train_on

    # The statistics of calm speech that come with tieng are outside data.
    options = replace(exp.settings.emotion, calm=exp.settings.emotion.calm and not exp.settings.closed_track)
    dev = []
    if _has_dev_labels(exp):
        overlap = find_overlap([exp.folder / name for name in sets], exp.folder / "data/dev")
        seen = set(overlap.audio)
        dev = [item for item in read_utterances(exp.folder / "data/dev") if item.name not in seen]
    with tempfile.TemporaryDirectory(dir=output) as model:
        write_recognizer(exp, Path(model))
        return train_on(Path(model), _utterances(exp, sets), dev, output, options)


def _has_dev_labels(exp: Experiment) -> bool:
    return exp.has_dev and bool(exp.need("data/dev").summary["with_emotion"])


def _utterances(exp: Experiment, sets: Sequence[str]) -> Iterator[Utterance]:
    return (item for name in sets for item in read_utterances(exp.folder / name))

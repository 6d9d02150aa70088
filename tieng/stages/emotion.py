"""Stage 7: the emotion classifier, under emotion/; and `tieng emotion-train`, which adds one to any model."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tieng.atomic import atomic_folder
from tieng.cores import CORES
from tieng.corpus.manifest import read_utterances
from tieng.corpus.prepare import prepare_set
from tieng.corpus.samples import load_utterance
from tieng.emotion.options import EmotionOptions
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.model.folder import CLASSIFIER_FILES, DESCRIPTION, EMOTION, encoder_id, read_description
from tieng.model.hub import locate_model
from tieng.stages.experiment import Experiment
from tieng.stages.flags import require_files
from tieng.stages.model import model_folder, source_names, write_recognizer
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary
from tieng.stages.start import find_start

if TYPE_CHECKING:
    from tieng.emotion.training import Example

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
        from tieng.emotion.training import _check_counts, _is_negative

        _check_counts(_is_negative(_examples([exp.folder / name for name in sets])))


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
    with tempfile.TemporaryDirectory(dir=output) as model:
        write_recognizer(exp, Path(model))
        return _train(Path(model), [exp.folder / name for name in sets], output, exp.settings.emotion)


def add_classifier(
    model: str, data: Sequence[str], output: Path, emotion_names: Mapping[str, str], options: EmotionOptions
) -> None:
    source, output = locate_model(model, "int8").resolve(), output.resolve()
    if output.exists() and any(output.iterdir()) and not (output / DESCRIPTION).exists():
        raise TiengError(f"{output} holds something other than a model; give --output a new folder")
    if output.is_relative_to(source) and output != source:
        raise TiengError(f"{output} is inside the model that it would copy; give --output another folder")
    if (
        output != source
        and output.exists()
        and (output / DESCRIPTION).exists()
        and encoder_id(output) != encoder_id(source)
    ):
        raise TiengError(f"{output} holds another model, which would be lost; give --output a new folder")
    with (
        atomic_folder(output) as scratch,
        tempfile.TemporaryDirectory(dir=scratch) as work,
        Executor(CORES) as executor,
    ):
        prepare_set(data, Path(work), role="emotion", emotion_names=emotion_names, executor=executor)
        # Files that the user keeps beside an earlier output stay.
        for folder in filter(Path.exists, dict.fromkeys((output, source))):
            shutil.copytree(folder, scratch, ignore=shutil.ignore_patterns(EMOTION), dirs_exist_ok=True)
        description = read_description(source)
        built_from = description.built_from | {"emotion_train": source_names(data)}
        replace(description, built_from=built_from, encoder_id=encoder_id(source)).save(scratch)
        (scratch / EMOTION).mkdir()
        _train(scratch, [Path(work)], scratch / EMOTION, options)
    log.info("%s is the model with its classifier", output)


def _examples(sets: Sequence[Path]) -> list["Example"]:
    from tieng.emotion.training import Example

    return [
        Example(item.name, partial(load_utterance, item), item.emotion, item.speaker, item.text)
        for folder in sets
        for item in read_utterances(folder)
        if item.emotion
    ]


def _train(model: Path, sets: Sequence[Path], output: Path, options: EmotionOptions) -> Summary:
    from tieng.emotion.training import train_classifier
    from tieng.recognize.recognizer import Recognizer

    recognizer = Recognizer.load(model, method="fusion", beam=4, emotion=False)
    return asdict(train_classifier(_examples(sets), recognizer.hear, recognizer.encoder_id, output, options))

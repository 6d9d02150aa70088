"""Stage 7: the emotion classifier, under emotion/; and `tieng emotion-train`, which adds one to any model."""

import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from tieng.atomic import atomic_folder
from tieng.cores import CORES
from tieng.corpus.manifest import read_utterances
from tieng.corpus.prepare import prepare_set
from tieng.corpus.samples import load_utterance
from tieng.emotion.options import EmotionOptions
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.model.folder import DESCRIPTION, EMOTION, encoder_id, read_description
from tieng.model.hub import locate_model
from tieng.stages.experiment import Experiment
from tieng.stages.model import assemble, source_names, write_recognizer
from tieng.stages.prepare import prepare_emotion

log = logging.getLogger(__name__)


def run(exp: Experiment) -> None:
    if exp.checking and exp.flags.emotion_train and exp.find("emotion") and not exp.find("data/emotion"):
        with exp.tentative():
            raise TiengError("emotion/ is out of date: --emotion-train is new. Run with --stage emotion")
    sets = {"data/train": exp.need("data/train"), "data/emotion": prepare_emotion(exp)}
    labelled = {name: record.id for name, record in sets.items() if record and record.summary["with_emotion"]}
    # The classifier reads the transcript, so it follows the tuned search.
    inputs = {"the recogniser": exp.need("tune").id, **labelled, **exp.section("emotion")}
    inputs["the precomputed vectors"] = exp.stamp([exp.settings.emotion.vectors])

    def make(output: Path) -> dict[str, Any]:
        if not labelled:
            log.info("no emotion labels, so no classifier; give them with --emotion-train")
            return {}
        with tempfile.TemporaryDirectory(dir=output) as model:
            write_recognizer(exp, Path(model))
            return _train(Path(model), [exp.folder / name for name in labelled], output, exp.settings.emotion)

    exp.build("emotion", inputs, make)
    if not exp.checking:
        assemble(exp)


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


def _train(model: Path, sets: Sequence[Path], output: Path, options: EmotionOptions) -> dict[str, Any]:
    from tieng.emotion.training import Example, train_classifier
    from tieng.recognize.recognizer import Recognizer

    examples = [
        Example(item.name, partial(load_utterance, item), item.emotion, item.speaker, item.text)
        for folder in sets
        for item in read_utterances(folder)
        if item.emotion
    ]
    recognizer = Recognizer.load(model, method="fusion", beam=4, emotion=False)
    return asdict(train_classifier(examples, recognizer.hear, recognizer.encoder_id, output, options))

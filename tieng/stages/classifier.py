"""Training a classifier on prepared sets; and `tieng emotion-train`, which adds one to any model."""

import logging
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from tieng.atomic import atomic_folder
from tieng.cores import CORES
from tieng.corpus.manifest import Utterance, read_utterances
from tieng.corpus.overlap import find_overlap
from tieng.corpus.prepare import prepare_set
from tieng.corpus.samples import load_utterance
from tieng.emotion.listening import Example
from tieng.emotion.options import EmotionOptions
from tieng.emotion.training import train_classifier
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.home import cache_folder
from tieng.model.folder import (
    CLASSIFIER_FILES,
    DESCRIPTION,
    EMOTION,
    encoder_id,
    read_description,
    require_transducer,
)
from tieng.model.hub import locate_model
from tieng.recognize.transducer import load_transducer
from tieng.stages.model import source_names
from tieng.stages.records import Summary

log = logging.getLogger(__name__)


def add_classifier(
    model: str,
    data: Sequence[str],
    dev: Sequence[str],
    output: Path,
    emotion_names: Mapping[str, str],
    options: EmotionOptions,
) -> None:
    source, output = locate_model(model, "int8").resolve(), output.resolve()
    require_transducer(source, model, "An emotion classifier")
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
        sets = {Path(work, name): paths for name, paths in (("train", data), ("dev", dev)) if paths}
        for folder, paths in sets.items():
            prepare_set(paths, folder, role="emotion", emotion_names=emotion_names, executor=executor)
        train, *others = sets
        seen = {name for folder in others for name in find_overlap([train], folder).audio}
        unseen = (item for folder in others for item in read_utterances(folder) if item.name not in seen)
        # Files that the user keeps beside an earlier output stay.
        for folder in filter(Path.exists, dict.fromkeys((output, source))):
            shutil.copytree(
                folder, scratch, ignore=shutil.ignore_patterns(*CLASSIFIER_FILES), dirs_exist_ok=True
            )
        description = read_description(source)
        built_from = description.built_from | {"emotion_train": source_names(data)}
        replace(description, built_from=built_from, encoder_id=encoder_id(source), verbatim=False).save(
            scratch
        )
        (scratch / EMOTION).mkdir(exist_ok=True)
        train_on(scratch, read_utterances(train), unseen, scratch / EMOTION, options)
    log.info("%s is the model with its classifier", output)


def examples_of(utterances: Iterable[Utterance]) -> list[Example]:
    return [
        Example(item.name, partial(load_utterance, item), item.emotion, item.speaker, item.text, item.corpus)
        for item in utterances
        if item.emotion
    ]


def train_on(
    model: Path, train: Iterable[Utterance], dev: Iterable[Utterance], output: Path, options: EmotionOptions
) -> Summary:
    recognizer = load_transducer(model, method="fusion", beam=4, emotion=False)
    sources = examples_of(train), recognizer.hear, recognizer.encoder_id
    return asdict(
        train_classifier(*sources, output, options, dev=examples_of(dev), cache=cache_folder("vectors"))
    )

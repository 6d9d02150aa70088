"""What each command of `tieng` does. Each imports what it needs, so that the quick ones start quickly."""

import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tieng.atomic import atomic_file
from tieng.cores import CORES
from tieng.errors import TiengError

log = logging.getLogger(__name__)

RECOGNIZER_OPTIONS = "lm rescore_lm hotwords method beam lm_weight hotword_boost precision device threads"


def run(given: Namespace) -> None:
    from tieng.stages.runner import run_recipe

    run_recipe(given.stages, given)


def transcribe(given: Namespace) -> int:
    from tqdm import tqdm

    from tieng.audio.load import find_audio
    from tieng.formats.writers import NO_CLASSIFIER, WRITERS, check_names
    from tieng.model.hub import DEFAULT_MODEL
    from tieng.recognize.recognizer import Recognizer
    from tieng.transcript import Failure, Transcript

    files = list(
        dict.fromkeys(
            file for path in given.audio for file in (find_audio(path) if path.is_dir() else [path])
        )
    )
    if not files:
        raise TiengError(f"there is no audio in {', '.join(map(str, given.audio))}")
    if given.output and given.output.resolve() in {file.resolve() for file in files}:
        raise TiengError(f"--output {given.output} is one of the recordings")
    check_names((file.name for file in files), given.format)
    options = {name: getattr(given, name) for name in RECOGNIZER_OPTIONS.split()}
    options["emotion"] = given.format in ("tsv", "json")
    recognizer, failures = Recognizer.load(given.model or DEFAULT_MODEL, **options), []
    if given.format == "tsv" and not recognizer.classifier:
        raise TiengError(NO_CLASSIFIER)

    def transcripts() -> Iterator[Transcript]:
        results = recognizer.transcribe_many(files, channels=given.channels)
        hidden = len(files) == 1 or (sys.stdout.isatty() and not given.output) or None
        for result in tqdm(results, "transcribe", len(files), unit="file", leave=False, disable=hidden):
            if isinstance(result, Failure):
                failures.append(result)
                log.warning("%s", result.reason)
                if given.format in ("tsv", "ctm"):  # a submission needs a line for every file
                    yield result.blank
            else:
                yield result

    with _output(given.output) as stream:
        WRITERS[given.format](transcripts(), stream)
    if failures:
        raise TiengError(f"{len(failures)} of {len(files)} files could not be read, as told above")
    return 0


def score(given: Namespace) -> None:
    from tieng.score.metrics import score_files
    from tieng.score.summary import summary

    scores = score_files(given.reference, given.hypothesis, given.second)
    print(json.dumps(scores.to_json(), ensure_ascii=False) if given.json else summary(scores))
    if given.report:
        from tieng.score.report import write_report

        write_report(given.report, {given.hypothesis.name: scores}, embed=given.embed_audio)


def emotion_train(given: Namespace) -> None:
    from tieng.emotion.options import EmotionOptions
    from tieng.stages.emotion import add_classifier

    names = {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in given.map)}
    options = EmotionOptions(encoder=given.encoder, vectors=given.vectors)
    add_classifier(given.model, given.data, given.output, names, options)


def lm_train(given: Namespace) -> None:
    import shutil
    import tempfile
    from dataclasses import asdict

    from tieng.lm.build import build_lm
    from tieng.model.folder import LM
    from tieng.stages.settings import LmSettings

    settings = asdict(LmSettings(order=given.order))
    with atomic_file(given.output) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent) as work:
        summary = build_lm([], given.text, Path(work), **settings, held_out={}, jobs=CORES)
        shutil.move(Path(work) / LM, scratch)
    log.info("%s: a %d-gram of %d syllables", given.output, given.order, summary.syllables)


def pack(given: Namespace) -> None:
    from tieng.submission import archive

    members = archive.pack(given.primary, given.contrastive, given.output, given.member_name)
    log.info("%s holds %s", given.output, ", ".join(members))


def validate(given: Namespace) -> int:
    from tieng.submission import validate

    result = validate.validate(given.file, given.audio)
    print(result)
    return 0 if result.ok else 1


def normalize(given: Namespace) -> None:
    from tieng.text.lines import read_lines
    from tieng.text.normalize import normalize
    from tieng.text.syllable import restyle

    with _output(None) as stream:
        for line in map(normalize, read_lines(given.file)):
            words = (
                line
                if given.style == "hoà"
                else " ".join(restyle(word, given.style) for word in line.split())
            )
            stream.write(words + "\n")


def init(given: Namespace) -> None:
    from tieng.stages.workspace import init_workspace

    init_workspace(given.folder)


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 whatever the locale. A file is replaced only once it is complete."""
    if path is None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        yield sys.stdout
    elif path.is_dir():
        raise TiengError(f"--output {path} is a folder; name a file")
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8") as stream:
            yield stream
    else:
        with (
            atomic_file(path.resolve()) as scratch,
            scratch.open("w", encoding="utf-8", newline="\n") as stream,
        ):
            yield stream

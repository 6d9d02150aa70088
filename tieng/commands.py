"""What each command of `tieng` does. Each imports what it needs, so that the quick ones start quickly."""

import json
import logging
import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from tieng import __version__
from tieng.cores import CORES
from tieng.errors import TiengError

log = logging.getLogger(__name__)

RECOGNIZER_OPTIONS = (
    "lm lm_share rescore_lm hotwords method beam lm_weight hotword_boost precision device threads"
)


def run(given: Namespace) -> None:
    from tieng.stages.runner import run_recipe

    run_recipe(given.stages, given)


def transcribe(given: Namespace) -> None:
    from tqdm import tqdm

    from tieng.audio.names import file_stamp, find_files
    from tieng.formats.nist import ctm_id
    from tieng.formats.outputs import check_output, is_stream
    from tieng.formats.writers import NO_CLASSIFIER, ONE_RECORDING, WRITERS, check_names
    from tieng.model.folder import EMOTION
    from tieng.model.hub import DEFAULT_MODEL, locate_model
    from tieng.recognize.batch import find_recordings, open_journal, transcribe_batch
    from tieng.recognize.recognizer import Recognizer
    from tieng.transcript import Failure

    recordings, output = find_recordings(given.audio), given.output
    options = {name: getattr(given, name) for name in RECOGNIZER_OPTIONS.split()}
    options["emotion"] = given.format in ("tsv", "json")
    helpers = [value for value in options.values() if isinstance(value, Path)]
    if output:
        check_output(output, "transcript", [*helpers, *(recording.path for recording in recordings)])
    check_names((recording.name for recording in recordings), given.format)
    if given.format == "srt" and len(recordings) > 1:
        raise TiengError(ONE_RECORDING)
    if given.format == "ctm":  # NIST wants it sorted
        recordings.sort(key=lambda recording: ctm_id(recording.name))
    folder = locate_model(
        given.model or DEFAULT_MODEL, "float" if given.device == "cuda" else given.precision
    )
    if options["emotion"] and (folder / EMOTION).is_dir():
        from tieng.emotion.startup import start_imports

        start_imports()
    recognizer, failures = Recognizer.load(folder, **options), 0
    if given.format == "tsv" and not recognizer.classifier:
        raise TiengError(NO_CLASSIFIER)
    with ExitStack() as stack:
        journal, stream = None, None
        if output and not is_stream(output):
            model = [Path(file) for file in find_files(recognizer.folder)]
            stamps = [file_stamp(file) for file in helpers + model if file.name != output.name]
            settings = __version__, given.channels, options | {"threads": None}, stamps
            journal = stack.enter_context(open_journal(output.resolve(), repr(settings)))
        results = transcribe_batch(recognizer, recordings, given.channels, journal)
        hidden = len(recordings) == 1 or (sys.stdout.isatty() and not output) or None
        for result in tqdm(results, "transcribe", len(recordings), unit="file", leave=False, disable=hidden):
            if isinstance(result, Failure):
                failures += 1
                log.warning("%s", result.reason)
                if given.format not in ("tsv", "ctm"):  # a submission needs a line for every file
                    continue
                result = result.blank
            # An earlier output stays until there is a first result to put in its place.
            if stream is None and output:
                stream = stack.enter_context(output.open("w" if journal else "a", encoding="utf-8"))
            stream = stream or _standard_output()
            WRITERS[given.format]([result], stream)
            stream.flush()
    if failures:
        raise TiengError(f"{failures} of {len(recordings)} files could not be read, as told above")


def label(given: Namespace) -> None:
    from tieng.executor import Executor
    from tieng.labelling.corpus import Labeller
    from tieng.labelling.folder import label_folder
    from tieng.model.hub import DEFAULT_MODEL

    labeller = Labeller.of(given.model or [DEFAULT_MODEL], given.device)
    with Executor(given.nj or (1 if given.device == "cuda" else min(CORES, 16)), given.scheduler) as executor:
        label_folder(given.data, given.output, labeller, executor)


def combine(given: Namespace) -> None:
    from io import StringIO

    from tieng.decode.combine import combine_files
    from tieng.formats.outputs import check_output, open_output
    from tieng.formats.writers import WRITERS

    dev, paths = given.dev, given.hypotheses
    if not paths:  # they followed --dev, which took them too
        dev, paths = dev[: len(dev) // 2 + 1], dev[len(dev) // 2 + 1 :]
    if len(paths) < 2 or len(dev) not in (0, len(paths) + 1):
        raise TiengError("give two or more hypotheses, and to --dev a reference and one hypothesis for each")
    if given.output:
        check_output(given.output, "transcript", [*dev, *paths])
    WRITERS[given.format](combine_files(paths, dev, given.format), text := StringIO())
    if given.output:
        with open_output(given.output) as file:
            file.write(text.getvalue().encode())
    else:
        _standard_output().write(text.getvalue())


def score(given: Namespace) -> None:
    from tieng.formats.outputs import check_output
    from tieng.score.metrics import score_files
    from tieng.score.summary import summary

    if given.report:
        check_output(given.report, "report", [given.reference, given.hypothesis, *given.others])
    scores = score_files(given.reference, given.hypothesis, *given.others)
    print(
        json.dumps(scores.to_json(), ensure_ascii=False) if given.json else summary(scores),
        file=_standard_output(),
    )
    if given.report:
        from tieng.score.report import write_report

        write_report(given.report, {given.hypothesis.name: scores}, embed=given.embed_audio)


def emotion_train(given: Namespace) -> None:
    from tieng.emotion.options import EmotionOptions
    from tieng.stages.classifier import add_classifier

    names = {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in given.map)}
    options = EmotionOptions(encoder=given.encoder, vectors=given.vectors)
    add_classifier(given.model, given.data, given.dev, given.output, names, options)


def lm_train(given: Namespace) -> None:
    import shutil
    import tempfile
    from dataclasses import asdict

    from tieng.formats.outputs import check_output, is_stream, open_output
    from tieng.lm.build import build_lm
    from tieng.lm.text import text_files
    from tieng.model.folder import LM
    from tieng.stages.settings import LmSettings

    settings = asdict(LmSettings(order=given.order))
    check_output(given.output, "language model", text_files(given.text))
    # The counts of a large text need a real disk, which the output's is and the system's /tmp may not be.
    disk = None if is_stream(given.output) else given.output.resolve().parent
    with open_output(given.output) as file, tempfile.TemporaryDirectory(prefix=".partial-", dir=disk) as work:
        summary = build_lm([], given.text, Path(work), **settings, held_out={}, jobs=CORES)
        with (Path(work) / LM).open("rb") as built:
            shutil.copyfileobj(built, file)
    log.info("%s: a %d-gram of %d syllables", given.output, given.order, summary.syllables)


def pack(given: Namespace) -> None:
    from tieng.submission import archive

    members = archive.pack(given.primary, given.contrastive, given.output, given.member_name)
    log.info("%s holds %s", given.output, ", ".join(members))


def validate(given: Namespace) -> int:
    from tieng.submission import validate

    result = validate.validate(given.file, given.audio)
    print(result, file=_standard_output())
    return 0 if result.ok else 1


def normalize(given: Namespace) -> None:
    from tieng.text.lines import read_lines
    from tieng.text.normalize import normalize
    from tieng.text.syllable import restyle

    stream = _standard_output()
    for line in map(normalize, read_lines(given.file)):
        words = (
            line if given.style == "hoà" else " ".join(restyle(word, given.style) for word in line.split())
        )
        stream.write(words + "\n")


def init(given: Namespace) -> None:
    from tieng.stages.workspace import init_workspace

    init_workspace(given.folder)


def _standard_output() -> TextIO:
    """In UTF-8, whatever the locale."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    return sys.stdout

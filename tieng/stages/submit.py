"""Stage 10: the 2025 TSV or the 2020 archive for each test set, checked, under submission/."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tieng.corpus.manifest import read_utterances
from tieng.errors import TiengError
from tieng.formats.writers import NO_CLASSIFIER, WRITERS, check_names, read_jsonl
from tieng.model.folder import EMOTION
from tieng.score.matching import some
from tieng.stages.decode import TRANSCRIPTS, decoded_sets
from tieng.stages.emotion import will_have_classifier
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output
from tieng.stages.records import Summary
from tieng.stages.sets import all_tests, chosen_tests, prepared_test
from tieng.submission.archive import pack, split_member_name
from tieng.submission.validate import validate

log = logging.getLogger(__name__)


def outputs(exp: Experiment) -> Iterator[Output]:
    yield Output(
        "submission",
        partial(_make, exp),
        writes=[f"{name}.{suffix}" for name in all_tests(exp) for suffix in ("tsv", "ctm", "tar.gz")],
        reads=lambda: {f"decode/{name}": exp.need(f"decode/{name}").id for name in decoded_sets(exp)},
        settings=["submit"],
    )


def check(exp: Experiment) -> None:
    split_member_name(exp.settings.submit.member_name)


def check_data(exp: Experiment) -> None:
    form = "tsv" if exp.settings.submit.format != "ctm" and will_have_classifier(exp) else "ctm"
    for data in (prepared_test(exp, name) for name in chosen_tests(exp)):
        if exp.find(data):
            check_names((item.name for item in read_utterances(exp.folder / data)), form)
    if exp.settings.submit.format == "tsv" and all_tests(exp) and not will_have_classifier(exp):
        raise TiengError(f"{NO_CLASSIFIER}. To go on without emotions, add --set submit.format=ctm")


def announce(exp: Experiment) -> None:
    print(f"Model: {exp.folder / 'model'}")
    for file in exp.need("submission").summary["files"]:
        print(f"Submission: {exp.folder / 'submission' / file}")
    summaries = (exp.need(f"decode/{name}").summary for name in chosen_tests(exp))
    if unread := [file for summary in summaries for file in summary["unreadable"]]:
        raise TiengError(
            f"the submission is written, but has no text for unreadable files: {some(unread)}. "
            f"See left_out.tsv under {exp.folder / 'data/test'}"
        )


def _make(exp: Experiment, output: Path) -> Summary:
    settings, sets, files = exp.settings.submit, decoded_sets(exp), []
    has_emotions = (exp.folder / "model" / EMOTION).is_dir()
    form = settings.format if settings.format != "auto" else "tsv" if has_emotions else "ctm"
    if not sets:
        log.info("there is no test set; decode one with --exp %s --stage decode --test PATH", exp.folder)
    elif form == "tsv" and not has_emotions:
        raise TiengError(NO_CLASSIFIER)
    elif settings.format == "auto" and not has_emotions:
        log.info("the submission is in the 2020 format, since %s", NO_CLASSIFIER)
    for name in sets:
        transcripts = list(read_jsonl(exp.folder / "decode" / name / TRANSCRIPTS))
        path = output / f"{name}.{form}"
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            WRITERS[form](transcripts, stream)
        if form == "ctm":
            run_file, path = path, output / f"{name}.tar.gz"
            pack(run_file, [], path, settings.member_name)
        checked = validate(path, names=[transcript.name for transcript in transcripts])
        if not checked.ok:
            raise TiengError(f"{path.name} would not be a valid submission: {'; '.join(checked.problems)}")
        files.append(path.name)
    return {"files": files}

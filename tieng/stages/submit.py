"""Stage 10: the 2025 TSV or the 2020 archive for each test set, checked, under submission/."""

import logging
from pathlib import Path
from typing import Any

from tieng.errors import TiengError
from tieng.formats.writers import NO_CLASSIFIER, WRITERS, read_jsonl
from tieng.model.folder import EMOTION
from tieng.score.matching import some
from tieng.stages.decode import TRANSCRIPTS, decoded_sets
from tieng.stages.experiment import Experiment
from tieng.submission.archive import pack
from tieng.submission.validate import validate

log = logging.getLogger(__name__)


def run(exp: Experiment) -> None:
    records = {name: exp.need(f"decode/{name}") for name in decoded_sets(exp)}
    inputs = {f"decode/{name}": record.id for name, record in records.items()} | exp.section("submit")
    made = exp.build("submission", inputs, lambda output: _make(exp, list(records), output))
    print(f"Model: {exp.folder / 'model'}")
    for file in made.summary["files"]:
        print(f"Submission: {exp.folder / 'submission' / file}")
    if unread := [
        file for name in exp.given_tests or records for file in records[name].summary["unreadable"]
    ]:
        raise TiengError(
            f"the submission is written, but has no text for unreadable files: {some(unread)}. "
            f"See left_out.tsv under {exp.folder / 'data/test'}"
        )


def _make(exp: Experiment, sets: list[str], output: Path) -> dict[str, Any]:
    settings, files = exp.settings.submit, []
    if not sets:
        log.info("there is no test set; decode one with --exp %s --stage decode --test PATH", exp.folder)
    elif settings.format == "tsv" and not (exp.folder / "model" / EMOTION).is_dir():
        raise TiengError(NO_CLASSIFIER)
    for name in sets:
        transcripts = list(read_jsonl(exp.folder / "decode" / name / TRANSCRIPTS))
        path = output / f"{name}.{settings.format}"
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            WRITERS[settings.format](transcripts, stream)
        if settings.format == "ctm":
            run_file, path = path, output / f"{name}.tar.gz"
            pack(run_file, [], path, settings.member_name)
        checked = validate(path, names=[transcript.name for transcript in transcripts])
        if not checked.ok:
            raise TiengError(f"{path.name} would not be a valid submission: {'; '.join(checked.problems)}")
        files.append(path.name)
    return {"files": files}

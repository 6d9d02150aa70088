"""What a teacher adds to the training set: pseudo-labelled speech, and long recordings cut by their text."""

import logging
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from tieng.corpus.manifest import LEFT_OUT, UTTERANCES, Utterance, read_utterances, write_utterances
from tieng.corpus.prepare import Cutter
from tieng.corpus.summary import Loss, write_left_out
from tieng.errors import TiengError
from tieng.labelling.corpus import SHARD_FILES, Labeller, label_utterances
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output, Outside, Resumable
from tieng.stages.records import Summary, digest
from tieng.stages.start import find_start, start_id

log = logging.getLogger(__name__)

UNLABELLED, PSEUDO = "data/unlabelled", "data/pseudo"


def pseudo_labels(exp: Experiment) -> Output:
    teachers = exp.flags.teacher
    return Output(
        PSEUDO,
        partial(_label, exp),
        writes=[UTTERANCES, LEFT_OUT, f"shards/{SHARD_FILES}"],
        reads=lambda: {
            "the unlabelled speech": exp.need(UNLABELLED).id,
            "the teacher": teachers or start_id(exp),
            "the teacher's files": Outside.files(
                [path for path in teachers if Path(path).is_absolute()], True
            ),
        },
        resumable=Resumable(),
    )


def long_recording_cutter(exp: Experiment, name: str) -> Cutter | None:
    """None where no model may be used, and where training began without the long recordings."""
    earlier = exp.find(name)
    if earlier and not earlier.summary.get("cuts_long") and exp.find("train") and not exp.retrain:
        return None
    if exp.settings.closed_track and not exp.flags.teacher:
        return None

    def cut(recordings: list[Utterance]) -> tuple[list[Utterance], list[Loss]]:
        log.info("cutting %d long recordings by their text", len(recordings))
        kept = exp.folder / "data/.shards-long"
        result = label_utterances(
            recordings, _labeller(exp), exp.executor, kept, exp.settings.data.max_seconds
        )
        shutil.rmtree(kept, ignore_errors=True)
        return result

    return cut


def _labeller(exp: Experiment) -> Labeller:
    return Labeller.of(exp.flags.teacher or [find_start(exp) or "starter"], exp.settings.decode.device)


def _label(exp: Experiment, output: Path) -> Summary:
    given = list(read_utterances(exp.folder / UNLABELLED))
    kept, losses = label_utterances(given, _labeller(exp), exp.executor, output / "shards")
    write_left_out(output, losses)
    if not kept:
        raise TiengError(f"the teacher is sure of nothing in --unlabelled: see {output / LEFT_OUT}")
    write_utterances(output, (replace(item, id=f"pseudo-{item.id}") for item in kept), exp.folder / "data")
    hours = (sum(item.duration for item in items) / 3600 for items in (kept, given))
    log.info("%s: the teacher labelled %.2f of %.2f hours; %s lists the rest", PSEUDO, *hours, LEFT_OUT)
    return {"content": digest([(item.id, item.text) for item in kept])}

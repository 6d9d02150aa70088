"""`tieng label`: from corpora to a Kaldi data folder of the segments that can be trusted."""

import logging
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from tieng.corpus.kaldi import write_kaldi
from tieng.corpus.manifest import LEFT_OUT, read_utterances
from tieng.corpus.prepare import prepare_set
from tieng.corpus.summary import describe_losses, read_left_out, write_left_out
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.labelling.corpus import Labeller, label_utterances

log = logging.getLogger(__name__)

# Holds the manifest, the finished shards, and any audio that had to be copied out of Parquet.
WORK = ".labelling"


def label_folder(data: Sequence[str], output: Path, labeller: Labeller, executor: Executor) -> None:
    output = output.absolute()
    _check_output(output, data)
    (work := output / WORK).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise TiengError(
            f"another command is writing {output}; wait for it, or give another folder"
        ) from None
    with held:
        prepare_set(data, work, role="label", emotion_names={}, executor=executor)
        given = list(read_utterances(work))
        kept, losses = label_utterances(given, labeller, executor, work / "shards")
        write_left_out(output, losses := read_left_out(work) + losses)
        write_kaldi(output, kept)
    minutes = (sum(item.duration for item in items) / 60 for items in (kept, given))
    log.info("%s: %d segments, %.1f of %.1f minutes", output, len(kept), *minutes)
    if losses:
        log.info("left out %s; %s lists them", describe_losses(losses), output / LEFT_OUT)
    if not kept:
        raise TiengError(
            "nothing could be kept; check that the text belongs to the audio, or use a better model"
        )


def _check_output(output: Path, data: Sequence[str]) -> None:
    if output.exists() and not output.is_dir():
        raise TiengError(f"{output} is a file; give --output a new folder")
    for path in (Path(path).resolve() for path in data):
        if path.is_relative_to(output.resolve()) or (path.is_dir() and output.resolve().is_relative_to(path)):
            raise TiengError(
                f"{output} and {path} lie one in the other; give --output a folder apart from the data"
            )
    if not (output / WORK).is_dir() and any(output.glob("*")):
        raise TiengError(f"{output} holds something other than an earlier result; give --output a new folder")

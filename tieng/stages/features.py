"""Stage 2: filter banks of the training and dev sets, under features/."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tieng.corpus.features import SHARD_FILES, compute_features
from tieng.corpus.manifest import CUTS, LEFT_OUT
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output, Resumable
from tieng.stages.records import Summary
from tieng.text.units import Units

FILES = (CUTS, LEFT_OUT, SHARD_FILES)


def outputs(exp: Experiment) -> Iterator[Output]:
    for part in ("train", "dev") if exp.trains else ():
        make, reads = partial(_make, exp, f"data/{part}"), partial(_reads, exp, f"data/{part}")
        yield Output(f"features/{part}", make, FILES, reads, resumable=Resumable())


def _reads(exp: Experiment, data: str) -> dict[str, str]:
    return {"the data": exp.need(data).id, "the units": exp.need("lang").summary["content"]}


def _make(exp: Experiment, data: str, output: Path) -> Summary:
    count = Units.load(exp.folder / "lang").count
    return asdict(compute_features(exp.folder / data, output, executor=exp.executor, count_tokens=count))

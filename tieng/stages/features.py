"""Stage 2: filter banks of the training and dev sets, under features/."""

import shutil
from dataclasses import asdict

from tieng.corpus.features import compute_features
from tieng.stages.experiment import RECORD_FILE, Experiment, Record
from tieng.text.units import Units


def run(exp: Experiment) -> None:
    for part in ("train", "dev"):
        name, data = f"features/{part}", f"data/{part}"
        inputs = {"the data": exp.need(data).id, "the units": exp.need("lang").summary["content"]}
        if exp.is_current(name, inputs, exp.redo):
            continue
        # Built in place, so that an interrupted run keeps its finished shards; the record marks it whole.
        output = exp.folder / name
        if exp.redo and exp.find(name):
            shutil.rmtree(output)
        (output / RECORD_FILE).unlink(missing_ok=True)
        count = Units.load(exp.folder / "lang").count
        summary = compute_features(exp.folder / data, output, executor=exp.executor, count_tokens=count)
        Record(inputs, asdict(summary)).save(output)

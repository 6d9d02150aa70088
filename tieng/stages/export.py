"""Stage 5: the weights that do best on dev, as ONNX, under export/."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tieng.lm.query import WordScorer
from tieng.model.folder import (
    MODEL_FILES,
    NETWORK_FILES,
    WEIGHTS,
    Description,
    copy_networks,
    file_digest,
    read_description,
    read_lms,
)
from tieng.stages.experiment import Experiment
from tieng.stages.output import IfRecorded, Output
from tieng.stages.records import Summary
from tieng.stages.sets import encode_dev, unseen_dev
from tieng.stages.settings import architecture_of
from tieng.stages.start import START, find_start, start_id
from tieng.text.units import Units

log = logging.getLogger(__name__)


def outputs(exp: Experiment) -> Iterator[Output]:
    def reads() -> Summary:
        if not exp.trains:
            return {"the starting model": exp.need(START).id}
        trained, dev = exp.need("train"), exp.need("data/dev").summary
        return {
            "the trained model": trained.id,
            "the starting model": IfRecorded(start_id(exp)),
            "the dev set": dev["content"],
            "the dev audio": IfRecorded(dev.get("audio")),
        }

    yield Output("export", partial(_choose if exp.trains else _keep_start, exp), MODEL_FILES, reads)


def _keep_start(exp: Experiment, output: Path) -> Summary:
    for name in NETWORK_FILES:
        (output / name).unlink(missing_ok=True)
    copy_networks(exp.folder / START, output)
    (description := read_description(exp.folder / START)).save(output)
    return {"encoder_id": description.encoder_id}


def _choose(exp: Experiment, output: Path) -> Summary:
    from tieng.lm.mixture import load_lm
    from tieng.train.batches import plain_batches
    from tieng.train.checkpoint import snapshots
    from tieng.train.selection import DevSet, choose_average, choose_mixture
    from tieng.train.zipformer.export import export_model
    from tieng.train.zipformer.model import build_model

    plan, units, start = exp.need("train").summary, Units.load(exp.folder / "lang"), find_start(exp)
    exp.need("features/dev")
    wanted = {utterance.id for utterance in unseen_dev(exp)}
    batches = plain_batches(exp.folder / "features/dev", units, plan["batch_seconds"], wanted.__contains__)
    model = build_model(architecture_of(plan["architecture"]), len(units))
    dev, saved = DevSet(model, batches, units, exp.settings.train), snapshots(exp.folder / "train")
    if not start:
        summary, rules = choose_average(dev, saved), {"closed_track": exp.settings.closed_track}
        description = Description(architecture=plan["architecture"], built_from=rules)
    else:
        description, lm = read_description(start), load_lm(read_lms(start))
        summary = choose_mixture(
            dev, start / WEIGHTS, saved[-1], replace(description.search, method="fusion"), lm
        )
    if not start or summary["tuned_share"]:
        export_model(model, output, summary["ctc_share"])
        units.save(output)
        summary["encoder_id"] = file_digest(output / WEIGHTS)
        replace(description, encoder_id=summary["encoder_id"], verbatim=False).save(output)
    if start:
        # The last word goes to the files as they will be used, against the start as its user knows it.
        summary["start_syer"] = _dev_rate(exp, start, lm)
        if not summary["tuned_share"] or _dev_rate(exp, output, lm) >= summary["start_syer"]:
            log.warning("dev does not show that fine-tuning helped, so the starting weights are kept")
            summary |= _keep_start(exp, output) | {"tuned_share": 0.0}
    return summary


def _dev_rate(exp: Experiment, model: Path, lm: WordScorer | None) -> float:
    from tieng.decode.tuning import try_decoder

    decoder, examples = encode_dev(exp, model, "fusion")
    return try_decoder(replace(decoder, lm=lm), examples).rate

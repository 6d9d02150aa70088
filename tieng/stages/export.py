"""Stage 5: the average of the last snapshots that does best on dev, as ONNX, under export/."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from tieng.model_folder import WEIGHTS, Description, file_digest
from tieng.stages.experiment import Experiment
from tieng.stages.settings import architecture_of
from tieng.stages.train import finished
from tieng.text.units import Units

log = logging.getLogger(__name__)


def run(exp: Experiment) -> None:
    inputs = {"the trained model": finished(exp).id, "the dev set": exp.need("data/dev").summary["content"]}
    exp.build("export", inputs, lambda output: _make(exp, output))


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    from tieng.train.batches import plain_batches
    from tieng.train.checkpoint import average, snapshots
    from tieng.train.evaluate import error_rate
    from tieng.train.export import export_model
    from tieng.train.hardware import choose_hardware
    from tieng.train.model import build_model
    from tieng.train.objective import Objective

    plan, units, saved = (
        finished(exp).summary,
        Units.load(exp.folder / "lang"),
        snapshots(exp.folder / "train"),
    )
    exp.need("features/dev")
    model = build_model(architecture_of(plan["architecture"]), len(units))
    hardware = choose_hardware(replace(exp.settings.train, device="auto"))
    objective = Objective(model, exp.settings.train, bf16=False).to(hardware.device)
    rates = {}
    for count in {min(count, len(saved)) for count in (1, 3, 6)}:
        model.load_state_dict(average(saved[-count:]))
        batches = plain_batches(exp.folder / "features/dev", units, plan["batch_seconds"])
        rates[count] = error_rate(objective, batches, units)
        log.info("dev SyER with the last %d snapshots averaged: %.1f%% (greedy)", count, 100 * rates[count])
    best = min(rates, key=lambda count: (rates[count], -count))
    model.load_state_dict(average(saved[-best:]))
    export_model(model, output)
    units.save(output)
    encoder_id = file_digest(output / WEIGHTS)
    Description(architecture=plan["architecture"], encoder_id=encoder_id).save(output)
    return {"averaged": best, "dev_syer": rates[best], "encoder_id": encoder_id}

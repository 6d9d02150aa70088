"""Stage 5: the average of the last snapshots that does best on dev, as ONNX, under export/."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from tieng.model.folder import WEIGHTS, Description, file_digest
from tieng.stages.experiment import Experiment
from tieng.stages.settings import architecture_of
from tieng.stages.train import finished
from tieng.text.units import Units

log = logging.getLogger(__name__)

# What is tried on dev. The first wins a tie.
AVERAGED, CTC_SHARES = (6, 3, 1), (0.0, 0.25, 0.5)


def run(exp: Experiment) -> None:
    inputs = {"the trained model": finished(exp).id, "the dev set": exp.need("data/dev").summary["content"]}
    exp.build("export", inputs, lambda output: _make(exp, output))


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    from tieng.train.batches import plain_batches
    from tieng.train.checkpoint import average, snapshots
    from tieng.train.evaluate import error_rate
    from tieng.train.hardware import choose_hardware
    from tieng.train.objective import Objective
    from tieng.train.zipformer.export import export_model
    from tieng.train.zipformer.model import build_model

    plan, units, saved = (
        finished(exp).summary,
        Units.load(exp.folder / "lang"),
        snapshots(exp.folder / "train"),
    )
    exp.need("features/dev")
    model = build_model(architecture_of(plan["architecture"]), len(units))
    hardware = choose_hardware(replace(exp.settings.train, device="auto"))
    objective = Objective(model, exp.settings.train, bf16=False).to(hardware.device)

    @cache
    def rate(count: int, share: float) -> float:
        model.load_state_dict(average(saved[-count:]))
        batches = plain_batches(exp.folder / "features/dev", units, plan["batch_seconds"])
        value = error_rate(objective, batches, units, share)
        message = "dev SyER with the last %d snapshots averaged and a CTC share of %.2f: %.1f%% (greedy)"
        log.info(message, count, share, 100 * value)
        return value

    best = min((min(count, len(saved)) for count in AVERAGED), key=lambda count: rate(count, 0))
    share = min(CTC_SHARES if model.use_ctc else [0], key=lambda share: rate(best, share))
    model.load_state_dict(average(saved[-best:]))
    export_model(model, output, share)
    units.save(output)
    encoder_id = file_digest(output / WEIGHTS)
    Description(architecture=plan["architecture"], encoder_id=encoder_id).save(output)
    return {"averaged": best, "ctc_share": share, "dev_syer": rate(best, share), "encoder_id": encoder_id}

"""Choosing on dev the weights to export, and how much of the CTC head's scores to mix into the joiner's."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from tieng.decode.decoder import Decoder
from tieng.decode.tuning import Example, Trial, try_decoder
from tieng.lm.query import WordScorer
from tieng.model.options import SearchOptions
from tieng.score.choice import cautious_choice
from tieng.text.units import Units
from tieng.train.batches import Batch
from tieng.train.checkpoint import average
from tieng.train.evaluate import TorchHeads, encode_batches
from tieng.train.hardware import choose_hardware
from tieng.train.objective import Objective
from tieng.train.options import TrainOptions

log = logging.getLogger(__name__)

# What is tried. The first wins a tie.
AVERAGED, CTC_SHARES = (6, 3, 1), (0.0, 0.25, 0.5)
TUNED_SHARES = (0.25, 0.5, 0.75, 1.0)  # of the way from the starting weights to the fine-tuned ones
GREEDY = SearchOptions("greedy")


class DevSet:
    """Runs the encoder once for each set of weights, however many searches follow."""

    def __init__(self, model: Any, batches: Iterable[Batch], units: Units, options: TrainOptions) -> None:
        hardware = choose_hardware(replace(options, device="auto"))
        self.model, self._batches, self._units = model, list(batches), units
        self._objective = Objective(model, options, bf16=False).to(hardware.device)
        self.ctc_shares = CTC_SHARES if model.use_ctc else CTC_SHARES[:1]

    def load(self, weights: dict[str, torch.Tensor]) -> None:
        self.model.load_state_dict(weights)
        self._encoded = list(encode_batches(self._objective, self._batches, self._units))

    @torch.no_grad()
    def search(self, ctc_share: float, options: SearchOptions, lm: WordScorer | None = None) -> Trial:
        heads = TorchHeads(self.model, ctc_share)
        examples = [Example([heads.project(output)], words) for output, words in self._encoded]
        return try_decoder(Decoder(heads, self._units, options, lm), examples)


def choose_average(dev: DevSet, snapshots: Sequence[Path]) -> dict[str, Any]:
    """Leaves the best average of the last snapshots in the model."""
    rates = {}
    for count in dict.fromkeys(min(count, len(snapshots)) for count in AVERAGED):
        dev.load(average(snapshots[-count:]))
        for share in dev.ctc_shares:
            rates[count, share] = rate = dev.search(share, GREEDY).rate
            message = "dev SyER with the last %d snapshots averaged and a CTC weight of %.2f: %.1f%% (greedy)"
            log.info(message, count, share, 100 * rate)
    count, share = min(rates, key=rates.__getitem__)
    dev.model.load_state_dict(average(snapshots[-count:]))
    return {"averaged": count, "ctc_share": share, "dev_syer": rates[count, share]}


def choose_mixture(
    dev: DevSet, start: Path, tuned: Path, options: SearchOptions, lm: WordScorer | None
) -> dict[str, Any]:
    """Leaves in the model the weights that dev supports, judged with the start's own search."""
    before, after = safetensors.torch.load_file(start), average([tuned])

    def mixture(share: float) -> dict[str, torch.Tensor]:
        return {name: before[name].float().lerp(weight, share) for name, weight in after.items()}

    dev.load(mixture(0))
    searches = {share: dev.search(share, options, lm) for share in dev.ctc_shares}
    ctc_share = min(searches, key=lambda share: searches[share].rate)
    trials = {0.0: searches[ctc_share]}
    for share in TUNED_SHARES:
        dev.load(mixture(share))
        trials[share] = dev.search(ctc_share, options, lm)
    for share, trial in trials.items():
        log.info(
            "dev SyER %.0f%% of the way from the start to the tuned weights: %.1f%%",
            100 * share,
            100 * trial.rate,
        )
    chosen = list(trials)[cautious_choice([trial.errors for trial in trials.values()])]
    dev.model.load_state_dict(mixture(chosen))
    return {"tuned_share": chosen, "ctc_share": ctc_share, "dev_syer": trials[chosen].rate}

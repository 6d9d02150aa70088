"""Finding transcripts that do not match their audio, by how badly the model aligns the two."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch

from tieng.text.units import Units
from tieng.train.batches import Batch, plain_batches
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective

MISMATCHED_EVERY = 4  # batches
# Where the usual transcript's loss is above this share of a wrong one's, the model cannot tell them apart.
MAX_USUAL_SHARE = 0.6
TOKEN_PRIOR = 4  # added to each count of tokens, since short transcripts vary the most


def own_batches(folder: Path, units: Units, seconds: float, hardware: Hardware) -> Iterator[Batch]:
    """This process's share of the utterances."""
    turn = count()
    return plain_batches(folder, units, seconds, lambda _: next(turn) % hardware.world == hardware.rank)


@torch.no_grad()
def find_suspects(objective: Objective, batches: Iterable[Batch], hardware: Hardware) -> dict[str, float]:
    """The ids, worst first, whose loss per token is nearer to a wrong transcript's than to the usual one's.

    Wrong transcripts are made by swapping some. Each process gives its own share of the batches.
    """

    def per_token(batch: Batch) -> list[float]:
        return (objective(batch)[1].cpu() / (batch.lengths + TOKEN_PRIOR)).nan_to_num(1e3, 1e3).tolist()

    objective.eval()
    mine: dict[str, float] = {}
    swapped: list[float] = []
    for number, batch in enumerate(batches):
        mine.update(zip(batch.ids, per_token(batch), strict=True))
        if number % MISMATCHED_EVERY == 0 and len(batch.ids) > 1:
            swapped += per_token(
                replace(batch, tokens=batch.tokens.roll(1, 0), lengths=batch.lengths.roll(1))
            )
    parts = hardware.gather((mine, swapped))
    losses = {name: value for part, _ in parts for name, value in part.items()}
    usual, wrong = np.median(list(losses.values())), np.median([x for _, part in parts for x in part] or [0])
    if usual >= MAX_USUAL_SHARE * wrong:
        return {}
    ranked = sorted(losses.items(), key=lambda item: (-item[1], item[0]))
    return {name: value for name, value in ranked if value > (usual + wrong) / 2}

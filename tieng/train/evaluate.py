"""The model in training, run on unaugmented speech: dev error, and transcripts that miss their audio."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from tieng.decode.search import greedy_search
from tieng.score.align import count_errors
from tieng.text.units import Units
from tieng.train.batches import Batch
from tieng.train.objective import Objective
from tieng.train.zipformer.joiner import CtcJoiner

# A transcript is suspect when its loss per token is this many robust deviations above the median.
SUSPECT_DEVIATIONS = 3.0
MAX_SUSPECT_SHARE = 0.05


class _Heads:
    """The predictor and joiner as the search calls them."""

    def __init__(self, model: Any, ctc_share: float) -> None:
        self.model, self.context = model, model.decoder.context_size
        self.joiner = CtcJoiner(model, ctc_share)
        self.device = model.joiner.output_linear.weight.device

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        hidden = self.model.decoder(torch.as_tensor(contexts, device=self.device), need_pad=False)
        return self.model.joiner.decoder_proj(hidden[:, 0]).cpu().numpy()

    def join(self, encoded: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        inputs = (torch.as_tensor(array, device=self.device) for array in (encoded, predicted))
        return self.joiner(*inputs).cpu().numpy()


@torch.no_grad()
def error_rate(objective: Objective, batches: Iterable[Batch], units: Units, ctc_share: float = 0.0) -> float:
    """SyER of greedy search."""
    objective.eval()
    heads, encoded, references = _Heads(objective.model, ctc_share), [], []
    for batch in batches:
        on_device = batch.to(heads.device)
        output, frames = objective.encode(on_device.features, on_device.frames)
        rows = heads.joiner.project(output.float()).cpu().numpy()
        encoded += [row[:count] for row, count in zip(rows, frames.tolist(), strict=True)]
        references += [units.decode(tokens) for tokens in batch.tokens.tolist()]
    found = [units.decode(path.tokens) for path in greedy_search(heads, encoded, units.tags)]
    return count_errors(references, found).rate


@torch.no_grad()
def find_suspects(objective: Objective, batches: Iterable[Batch], device: torch.device) -> dict[str, float]:
    """Utterances that the model aligns far worse than the rest, worst first, with their loss per token."""
    objective.eval()
    losses: dict[str, float] = {}
    for batch in batches:
        per_token = objective(batch.to(device))[1].cpu() / (batch.lengths + 4)  # short ones vary the most
        losses.update(zip(batch.ids, per_token.tolist(), strict=True))
    roots = np.sqrt(np.maximum(list(losses.values()), 0))  # nearer to a bell curve than the losses are
    median = np.median(roots)
    limit = median + SUSPECT_DEVIATIONS * 1.48 * np.median(np.abs(roots - median))
    count = min(int((roots > limit).sum()), int(MAX_SUSPECT_SHARE * len(roots)))
    return dict(sorted(losses.items(), key=lambda item: -item[1])[:count])

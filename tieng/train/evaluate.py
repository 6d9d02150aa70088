"""The model in training, run on unaugmented speech."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from tieng.decode.search import greedy_search
from tieng.score.align import count_errors
from tieng.text.units import Units
from tieng.train.batches import Batch
from tieng.train.objective import Objective
from tieng.train.zipformer.joiner import CtcJoiner


class TorchHeads:
    """The predictor and joiner as the search calls them."""

    def __init__(self, model: Any, ctc_share: float) -> None:
        self.model, self.context = model, model.decoder.context_size
        self.joiner = CtcJoiner(model, ctc_share)
        self.device = model.joiner.output_linear.weight.device

    def project(self, encoded: torch.Tensor) -> np.ndarray:
        return self.joiner.project(encoded).cpu().numpy()

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        hidden = self.model.decoder(torch.as_tensor(contexts, device=self.device), need_pad=False)
        return self.model.joiner.decoder_proj(hidden[:, 0]).cpu().numpy()

    def join(self, encoded: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        inputs = (torch.as_tensor(array, device=self.device) for array in (encoded, predicted))
        return self.joiner(*inputs).cpu().numpy()


@torch.no_grad()
def encode_batches(
    objective: Objective, batches: Iterable[Batch], units: Units
) -> Iterator[tuple[torch.Tensor, list[str]]]:
    """Each utterance's encoder output (T, C), and its words."""
    objective.eval()
    device = next(objective.parameters()).device
    for batch in batches:
        output, frames = objective.encode(batch.features.to(device), batch.frames.to(device))
        for row, count, tokens in zip(output.float(), frames.tolist(), batch.tokens.tolist(), strict=True):
            yield row[:count], units.decode(tokens)


@torch.no_grad()
def error_rate(objective: Objective, batches: Iterable[Batch], units: Units) -> float:
    """SyER of greedy search."""
    heads, encoded = TorchHeads(objective.model, 0.0), list(encode_batches(objective, batches, units))
    paths = greedy_search(heads, [heads.project(output) for output, _ in encoded], units.tags)
    return count_errors((words for _, words in encoded), (units.decode(path.tokens) for path in paths)).rate

"""The joiner as the search calls it, with a share of the CTC head's scores mixed in at each frame.

The CTC scores travel as further channels of the encoder's output, so a search needs to know nothing of them.
"""

from typing import Any

import torch
from torch import Tensor, nn


class CtcJoiner(nn.Module):
    def __init__(self, model: Any, ctc_share: float) -> None:
        super().__init__()
        self.joiner, self.share = model.joiner, ctc_share
        self.ctc = model.ctc_output[1] if ctc_share else None
        self.dim = model.joiner.output_linear.in_features
        self.width = self.dim + (model.vocab_size if ctc_share else 0)

    def project(self, encoded: Tensor) -> Tensor:
        """From the encoder's own output (N, T, C) to what `forward` takes a frame of: (N, T, width)."""
        return nn.functional.linear(encoded, *self.projection())

    def projection(self) -> tuple[Tensor, Tensor]:
        weight, bias = self.joiner.encoder_proj.weight, self.joiner.encoder_proj.bias
        if self.ctc:
            weight = torch.cat([weight, self.share * self.ctc.weight])
            bias = torch.cat([bias, self.share * self.ctc.bias])
        return weight, bias

    def forward(self, projected: Tensor, predicted: Tensor) -> Tensor:
        layer = self.joiner.output_linear
        if not self.ctc:
            return layer((projected + predicted).tanh())
        heard, ctc = projected.split([self.dim, self.width - self.dim], 1)
        rest = 1 - self.share
        return nn.functional.linear((heard + predicted).tanh(), rest * layer.weight, rest * layer.bias) + ctc

"""What training minimises: the simple and pruned transducer losses, and CTC beside them."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from zipformer.modules.model import AsrModel

from tieng.model.geometry import encoder_frames
from tieng.train import loss
from tieng.train.batches import Batch
from tieng.train.options import TrainOptions
from tieng.train.replay import Replay
from tieng.train.zipformer.encoder import Encoder
from tieng.train.zipformer.linear import linear
from tieng.train.zipformer.precision import call_in_bf16

FIRST_TRANSDUCER_WEIGHT = 0.02


class Objective(nn.Module):
    def __init__(self, model: AsrModel, options: TrainOptions, bf16: bool) -> None:
        super().__init__()
        self.model, self.options, self.bf16 = model, options, bf16
        self.encoder = Encoder(model, options.dropout)
        self.replay: Replay | None = None

    def encode(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        run = partial(call_in_bf16, self.encoder) if self.bf16 else self.encoder
        encoded, frames, _ = run(features, frames)
        return encoded, frames

    def forward(self, batch: Batch, warmth: float = 1.0) -> tuple[Tensor, Tensor]:
        """Each utterance's loss to minimise, and its pruned transducer loss alone.

        While `warmth` is below 1, the pruned loss counts for less: its ranges are still guesswork.
        CTC leads then too, since a transducer's first lesson is to guess the text without listening.
        """
        model, moved = self.model, batch.to(self.encoder.position_table.device)
        tokens, lengths = moved.tokens, moved.lengths
        encoded, frames = self.encode(moved.features, moved.frames)
        predicted = model.decoder(functional.pad(tokens, (1, 0)))  # (N, S+1, decoder_dim)
        acoustic = _project(model.simple_am_proj, encoded).float()
        heard = _project(model.joiner.encoder_proj, encoded)
        simple, occupancy = loss.simple_loss(
            acoustic, model.simple_lm_proj(predicted), tokens, frames, lengths
        )
        ranges = loss.prune_ranges(occupancy, frames, lengths, self.options.prune_range)
        # The predictor's side stays in fp32: its shape is new in most batches.
        kept = loss.prune(model.joiner.decoder_proj(predicted).to(heard.dtype), ranges)
        logits = _project(model.joiner.output_linear, (heard[:, :, None] + kept).tanh())
        pruned = loss.pruned_loss(logits, ranges, tokens, frames, lengths)
        total = (1 - 0.5 * warmth) * simple + (0.1 + 0.9 * warmth) * pruned
        if model.use_ctc:
            total = total * (FIRST_TRANSDUCER_WEIGHT + (1 - FIRST_TRANSDUCER_WEIGHT) * warmth**2)
            logits = _project(model.ctc_output[1], encoded)  # (N, T, V), past the head's dropout
            scores = logits.float().log_softmax(2)
            # PyTorch needs these lengths on the host, and would wait for the device to get them.
            sizes = torch.tensor([encoder_frames(count) for count in batch.frames.tolist()]), batch.lengths
            ctc = functional.ctc_loss(
                scores.transpose(0, 1), tokens, *sizes, reduction="none", zero_infinity=True
            )
            total = total + self.options.ctc_weight * ctc
        if self.replay and self.training:
            total = total + self.replay.penalty(self._encode_without_dropout) / len(total)
        return total, pruned.detach()

    def hold_to_present_weights(self, batch_seconds: float) -> None:
        device = self.encoder.position_table.device
        self.replay = Replay(self._encode_without_dropout, device, batch_seconds)

    def _encode_without_dropout(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        self.encoder.training = False
        try:
            return self.encode(features, frames)
        finally:
            self.encoder.training = self.training


def _project(layer: nn.Linear, x: Tensor) -> Tensor:
    """In the precision of `x`."""
    return linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))

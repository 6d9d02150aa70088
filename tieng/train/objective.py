"""What training minimises: the simple and pruned transducer losses, and CTC beside them."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from zipformer.modules.model import AsrModel

from tieng.train import loss
from tieng.train.batches import Batch
from tieng.train.options import TrainOptions
from tieng.train.zipformer.encoder import Encoder

FIRST_TRANSDUCER_WEIGHT = 0.02


class Objective(nn.Module):
    def __init__(self, model: AsrModel, options: TrainOptions, bf16: bool) -> None:
        super().__init__()
        self.model, self.options, self.bf16 = model, options, bf16
        self.encoder = Encoder(model, options.dropout)

    def encode(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        with self._autocast(features):
            encoded, frames, _ = self.encoder(features, frames)
        return encoded, frames

    def _autocast(self, tensor: Tensor) -> torch.autocast:
        return torch.autocast(tensor.device.type, torch.bfloat16, self.bf16)

    def forward(self, batch: Batch, warmth: float = 1.0) -> tuple[Tensor, Tensor]:
        """Each utterance's loss to minimise, and its pruned transducer loss alone.

        While `warmth` is below 1, the pruned loss counts for less: its ranges are still guesswork.
        CTC leads then too, since a transducer's first lesson is to guess the text without listening.
        """
        model, tokens, lengths = self.model, batch.tokens, batch.lengths
        encoded, frames = self.encode(batch.features, batch.frames)
        predicted = model.decoder(functional.pad(tokens, (1, 0)))  # (N, S+1, decoder_dim)
        with self._autocast(encoded):
            acoustic, heard = model.simple_am_proj(encoded).float(), model.joiner.encoder_proj(encoded)
        simple, occupancy = loss.simple_loss(
            acoustic, model.simple_lm_proj(predicted), tokens, frames, lengths
        )
        ranges = loss.prune_ranges(occupancy, frames, lengths, self.options.prune_range)
        # The predictor's side stays in fp32: its shape is new in every batch.
        kept = loss.prune(model.joiner.decoder_proj(predicted).to(heard.dtype), ranges)
        with self._autocast(encoded):
            logits = model.joiner(heard[:, :, None], kept, project_input=False)
        pruned = loss.pruned_loss(logits, ranges, tokens, frames, lengths)
        total = (1 - 0.5 * warmth) * simple + (0.1 + 0.9 * warmth) * pruned
        if model.use_ctc:
            total = total * (FIRST_TRANSDUCER_WEIGHT + (1 - FIRST_TRANSDUCER_WEIGHT) * warmth**2)
            with self._autocast(encoded):
                logits = model.ctc_output[1](encoded)  # (N, T, V), past the head's dropout
            scores = logits.float().log_softmax(2)
            ctc = functional.ctc_loss(
                scores.transpose(0, 1), tokens, frames, lengths, reduction="none", zero_infinity=True
            )
            total = total + self.options.ctc_weight * ctc
        return total, pruned.detach()

"""The pruned transducer loss (Kuang et al., 2022), from k2 when it is installed and our own otherwise.

The lattice is k2's "modified" one: every frame emits a blank or exactly one token, as the search does.

Shapes: B utterances, T frames, S tokens, V units, R kept token positions a frame. Unit 0 is the blank.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from tieng.train.lattice import FORBIDDEN, Lattice

try:
    import k2
except ImportError:
    k2 = None

# Share of the simple loss that scores tokens with the predictor alone, which keeps it a language model.
PREDICTOR_SHARE = 0.25


def implementation() -> str:
    return "tieng's own" if k2 is None else "k2's"


def simple_loss(
    acoustic: Tensor, predicted: Tensor, tokens: Tensor, frames: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss (B,) of a joiner that only adds `acoustic` (B, T, V) to `predicted` (B, S+1, V).

    Also returns how likely each token position is at each frame (B, S+1, T), for `prune_ranges`.
    """
    if k2 is not None:
        loss, (emitted, stayed) = k2.rnnt_loss_smoothed(
            predicted,
            acoustic,
            tokens,
            lm_only_scale=PREDICTOR_SHARE,
            am_only_scale=0.0,
            return_grad=True,
            **_k2_arguments(frames, lengths),
        )
        return loss, stayed + pad(emitted, (0, 0, 0, 1))
    acoustic, predicted, wanted = acoustic.log_softmax(2), predicted.log_softmax(2), pad(tokens, (0, 1))
    normaliser = (acoustic.exp() @ predicted.exp().mT + torch.finfo(acoustic.dtype).tiny).log()  # (B, T, S+1)
    units = pad(wanted[:, :, None], (0, 1))  # (B, S+1, 2): each position's next token, and the blank
    heard = acoustic.gather(2, units.flatten(1)[:, None].expand(-1, acoustic.size(1), -1)).unflatten(
        2, (-1, 2)
    )
    arcs = (1 - PREDICTOR_SHARE) * (heard - normaliser[..., None]) + predicted.gather(2, units)[:, None]
    loss, posteriors = Lattice.apply(arcs, frames, lengths)
    return loss, posteriors.sum(3).mT


def prune_ranges(occupancy: Tensor, frames: Tensor, lengths: Tensor, width: int) -> Tensor:
    """The `width` token positions (B, T, R) worth scoring at each frame. They always hold a whole path."""
    width = min(width, occupancy.size(1))
    time = torch.arange(occupancy.size(2), device=occupancy.device)
    last = (lengths[:, None] + 1 - width).clamp(min=0)
    first = occupancy.unfold(1, width, 1).sum(3).argmax(1)
    first = torch.where(time < frames[:, None] - 1, first, last)
    first = first.flip(1).cummin(1).values.flip(1)  # never move back
    blanks = (time - first).flip(1).cummin(1).values.flip(1).clamp(min=0)  # nor on by more than one
    return (time - blanks)[:, :, None] + torch.arange(width, device=occupancy.device)


def prune(predicted: Tensor, ranges: Tensor) -> Tensor:
    """The rows of `predicted` (B, S+1, C) that `ranges` keeps: (B, T, R, C)."""
    rows = ranges + predicted.size(1) * torch.arange(len(ranges), device=ranges.device)[:, None, None]
    return predicted.flatten(0, 1).index_select(0, rows.flatten()).view(*ranges.shape, -1)


def pruned_loss(logits: Tensor, ranges: Tensor, tokens: Tensor, frames: Tensor, lengths: Tensor) -> Tensor:
    """The loss (B,) over the paths inside `ranges`, given the real joiner's `logits` (B, T, R, V)."""
    if k2 is not None:
        return k2.rnnt_loss_pruned(logits.float(), tokens, ranges, **_k2_arguments(frames, lengths))
    wanted = pad(tokens, (0, 1)).gather(1, ranges.flatten(1)).view_as(ranges)
    scores = _ArcScores.apply(logits.flatten(0, 2), wanted.flatten()).view(*ranges.shape, 2)
    lattice = scores.new_full((*ranges.shape[:2], tokens.size(1) + 1, 2), FORBIDDEN)
    return Lattice.apply(lattice.scatter(2, ranges[..., None].expand_as(scores), scores), frames, lengths)[0]


def _k2_arguments(frames: Tensor, lengths: Tensor) -> dict[str, Any]:
    boundary = pad(torch.stack([lengths, frames], 1), (2, 0))
    return {"termination_symbol": 0, "boundary": boundary, "rnnt_type": "modified", "reduction": "none"}


class _ArcScores(torch.autograd.Function):
    """From `logits` (rows, V), the log probabilities (rows, 2) of each row's `wanted` token and of the blank.

    It needs one tensor of the logits' size for the backward pass, where a softmax and a gather need four.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, wanted: Tensor) -> Tensor:
        scores, rows = logits.log_softmax(1), torch.arange(len(wanted), device=wanted.device)
        ctx.save_for_backward(scores, rows, wanted)
        picked = torch.stack([scores[rows, wanted], scores[:, 0]], 1)
        return picked.to(torch.promote_types(logits.dtype, torch.float32))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        scores, rows, wanted = ctx.saved_tensors
        gradient = gradient.to(scores.dtype)
        result = scores.exp().mul_(-gradient.sum(1, keepdim=True))
        result[rows, wanted] += gradient[:, 0]
        result[:, 0] += gradient[:, 1]
        return result, None

"""Runs in the k2 environment: k2's losses and gradients for the saved batches, saved in their place."""

import sys

import k2
import torch


def with_k2(inputs, tokens, frames, lengths, ranges, share):
    boundary = torch.nn.functional.pad(torch.stack([lengths, frames], 1), (2, 0))
    common = {"termination_symbol": 0, "boundary": boundary, "rnnt_type": "modified", "reduction": "none"}
    simple, (emitted, stayed) = k2.rnnt_loss_smoothed(
        inputs[1], inputs[0], tokens, lm_only_scale=share, am_only_scale=0.0, return_grad=True, **common
    )
    heard, kept = k2.do_rnnt_pruning(inputs[2], inputs[3], ranges)
    pruned = k2.rnnt_loss_pruned(3 * (heard + kept).tanh(), tokens, ranges, **common)
    ((simple + 2 * pruned) * torch.arange(1, 6)).sum().backward()
    occupancy = stayed + torch.nn.functional.pad(emitted, (0, 0, 0, 1))
    return [simple, pruned, occupancy, *(item.grad for item in inputs)]


torch.save([with_k2(*batch) for batch in torch.load(sys.argv[1])], sys.argv[1])

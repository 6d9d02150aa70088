"""Runs in the k2 environment: the loss file alone, with and without k2, on the same random batches."""

import importlib.util
import sys
from pathlib import Path

import k2
import torch

spec = importlib.util.spec_from_file_location("loss", Path(__file__).parents[2] / "tieng/train/loss.py")
loss = importlib.util.module_from_spec(spec)
spec.loader.exec_module(loss)
assert loss.implementation() == "k2"


def run(backend, seed):
    loss.k2 = backend
    torch.manual_seed(seed)
    units, width = 5 + 20 * seed, 2 + seed % 4
    frames, lengths = torch.tensor([40, 33, 12, 9, 25]), torch.tensor([14, 3, 12, 0, 1])
    tokens = torch.randint(1, units, (5, 14)) * (torch.arange(14) < lengths[:, None])
    inputs = [(2 * torch.randn(5, size, units)).requires_grad_() for size in (40, 15, 40, 15)]
    simple, occupancy = loss.simple_loss(*inputs[:2], tokens, frames, lengths)
    ranges = loss.prune_ranges(occupancy.mul(1e3).round(), frames, lengths, width)  # rounding settles ties
    kept = loss.prune(inputs[3], ranges)
    assert torch.equal(kept, k2.do_rnnt_pruning(inputs[2], inputs[3], ranges)[1])
    pruned = loss.pruned_loss(3 * (inputs[2][:, :, None] + kept).tanh(), ranges, tokens, frames, lengths)
    ((simple + 2 * pruned) * torch.arange(1, 6)).sum().backward()
    return [simple, pruned, occupancy, *(item.grad for item in inputs)]


for seed in range(8):
    for ours, theirs in zip(run(None, seed), run(k2, seed)):  # noqa: B905 (Python 3.9)
        assert theirs.isfinite().all()
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
sys.stdout.write("agree\n")

import itertools
import os
import subprocess
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tieng.train import loss

K2_PYTHON = os.environ.get("TIENG_K2_PYTHON") or Path(__file__).parents[2] / ".venv-k2/bin/python"


@pytest.mark.skipif(not Path(K2_PYTHON).exists() and "CI" not in os.environ, reason="run tests/setup_k2.sh")
def test_values_and_gradients_equal_k2s(tmp_path):
    batches, ours = [], []
    frames, lengths = torch.tensor([40, 33, 12, 9, 25]), torch.tensor([14, 3, 12, 0, 1])
    for seed in range(8):
        torch.manual_seed(seed)
        units = 5 + 20 * seed
        tokens = torch.randint(1, units, (5, 14)) * (torch.arange(14) < lengths[:, None])
        inputs = [(2 * torch.randn(5, size, units)).requires_grad_() for size in (40, 15, 40, 15)]
        simple, occupancy = loss.simple_loss(*inputs[:2], tokens, frames, lengths)
        ranges = loss.prune_ranges(occupancy, frames, lengths, 2 + seed % 4)
        logits = 3 * (inputs[2][:, :, None] + loss.prune(inputs[3], ranges)).tanh()
        pruned = loss.pruned_loss(logits, ranges, tokens, frames, lengths)
        ((simple + 2 * pruned) * torch.arange(1, 6)).sum().backward()
        ours.append([simple, pruned, occupancy, *(item.grad for item in inputs)])
        batches.append((inputs, tokens, frames, lengths, ranges, loss.PREDICTOR_SHARE))
    torch.save(batches, tmp_path / "batches.pt")
    subprocess.run(
        [K2_PYTHON, Path(__file__).with_name("against_k2.py"), tmp_path / "batches.pt"], check=True
    )
    torch.testing.assert_close(ours, torch.load(tmp_path / "batches.pt"), rtol=1e-3, atol=1e-3)


def test_without_pruning_it_sums_every_alignment():
    torch.manual_seed(0)
    tokens, logits = torch.tensor([[2, 1, 2]]), torch.randn(1, 6, 4, 3)
    scores, paths = logits[0].log_softmax(2), []
    for times in itertools.combinations(range(6), 3):
        done = [sum(earlier < time for earlier in times) for time in range(6)]
        paths.append(sum(scores[t, s, tokens[0, s] if t in times else 0] for t, s in enumerate(done)))
    found = loss.pruned_loss(
        logits, torch.arange(4).expand(1, 6, 4), tokens, torch.tensor([6]), torch.tensor([3])
    )
    assert found.item() == pytest.approx(-torch.stack(paths).logsumexp(0).item(), abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_ranges_always_hold_a_path(seed):
    torch.manual_seed(seed)
    frames = torch.randint(1, 21, (8,))
    lengths = (torch.rand(8) * (frames + 1)).long()
    ranges = loss.prune_ranges(torch.rand(8, 21, 20), frames, lengths, 2 + seed % 3)
    found = loss.pruned_loss(torch.zeros(*ranges.shape, 2), ranges, torch.ones(8, 20).long(), frames, lengths)
    assert (found <= frames * 0.6932).all()


def test_no_tensor_outgrows_the_pruned_logits():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    frames, count, units = 500, 150, 2000
    acoustic, predicted = (torch.randn(1, size, units, requires_grad=True) for size in (frames, count + 1))
    about = torch.randint(1, units, (1, count)), torch.tensor([frames]), torch.tensor([count])
    with Watch():
        simple, occupancy = loss.simple_loss(acoustic, predicted, *about)
        ranges = loss.prune_ranges(occupancy, *about[1:], 5)
        (
            simple + loss.pruned_loss(acoustic[:, :, None] + loss.prune(predicted, ranges), ranges, *about)
        ).backward()
    assert max(sizes) == frames * 5 * units

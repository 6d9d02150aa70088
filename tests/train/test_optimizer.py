import copy

import pytest
import torch
from zipformer.modules.optim import ScaledAdam as Stock

from tieng.train.optimizer import ScaledAdam

SHAPES = [(7, 50), (300,), (), (7, 50), (1,), (4, 3, 5)]


def learn(parameters, step):
    """Gradients that depend on the weights, with a spike now and then to be clipped."""
    generator = torch.Generator().manual_seed(step)
    for parameter in parameters:
        noise = torch.randn(parameter.shape, generator=generator)
        parameter.grad = (parameter.detach() - 0.3 + noise) * (30 if step % 17 == 16 else 1)


@pytest.mark.parametrize("handed_over", [0, 7, 45])
def test_it_equals_icefalls_and_goes_on_from_its_state(handed_over):
    torch.manual_seed(0)
    theirs = [torch.nn.Parameter(torch.randn(shape)) for shape in SHAPES]
    stock = Stock(theirs, lr=0.03, clipping_scale=2.0)
    for step in range(120):
        if step == handed_over:
            ours = copy.deepcopy(theirs)
            optimizer = ScaledAdam(ours)
            if step:
                optimizer.load_state_dict(stock.state_dict())
        learn(theirs, step)
        stock.step()
        if step >= handed_over:
            learn(ours, step)
            assert optimizer.step(0.03)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)

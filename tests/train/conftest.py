import pytest
import torch

from tieng.train.options import Architecture
from tieng.train.zipformer.model import build_model


@pytest.fixture
def architecture():
    """icefall's shape, narrow: the width rises and falls, and every rate occurs."""
    return Architecture(
        layers=(1, 2, 1, 1, 1, 1),
        dim=(16, 24, 32, 48, 32, 24),
        feedforward=(32, 32, 48, 64, 48, 32),
        heads=(2, 2, 2, 4, 2, 2),
        query_dim=8,
        decoder_dim=32,
        joiner_dim=40,
    )


@pytest.fixture
def model(architecture):
    """Every weight is moved off its initial value, so that each one matters to the output."""
    torch.manual_seed(0)
    model = build_model(architecture, 60).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


@pytest.fixture
def features():
    return 3 * torch.randn(3, 157, 80, generator=torch.Generator().manual_seed(1)) - 7, torch.tensor(
        [157, 120, 43]
    )

"""The operators that one training step of the medium model would start on a GPU, counted without one.

The step runs on PyTorch's meta device, whose tensors hold no values, so a read by the host would fail. Views
start no kernel and are not counted. The lattices and CTC have no meta kernels, and are stood in for.
"""

from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tieng.stages.settings import named_architecture
from tieng.train.batches import collate
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective
from tieng.train.options import TrainOptions
from tieng.train.step import Stepper
from tieng.train.zipformer.model import build_model

from .harness import Row, row


class _Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not function.is_view and "unsafe_view" not in function.__name__:
            self.counts[function.__name__] += 1
        return function(*args, **kwargs or {})


def rows(_work: Path) -> list[Row]:
    counts = {
        bf16: count_operators(build_model(named_architecture("medium"), 500), bf16) for bf16 in (False, True)
    }
    return [
        row("bf16" if bf16 else "fp32", found.total(), None, "operators") for bf16, found in counts.items()
    ]


def count_operators(model: Any, bf16: bool) -> Counter[str]:
    device = torch.device("meta")
    stepper = Stepper(Objective(model, TrainOptions(), bf16).to(device), Hardware(device, bf16), 0.01, False)
    batch = collate([np.zeros((400, 80), np.float32)] * 4, [[3, 4, 5]] * 4)
    with (
        patch(
            "tieng.train.lattice.on_cpu", lambda arcs, *_: (arcs.new_empty(len(arcs)), torch.zeros_like(arcs))
        ),
        patch("torch.nn.functional.ctc_loss", lambda scores, *_, **__: scores.sum((0, 2))),
    ):
        stepper(batch, 0.5)
        with _Counting() as mode:
            stepper(batch, 0.5)
    return mode.counts

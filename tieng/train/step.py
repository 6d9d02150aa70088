"""One update of the weights, and the schedules that set its size."""

import logging
import math
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch.nn.parallel import DistributedDataParallel

from tieng.errors import TiengError
from tieng.train.batches import Batch
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective
from tieng.train.optimizer import ScaledAdam
from tieng.train.zipformer.model import bounded_parameters

log = logging.getLogger(__name__)

# The rate starts at this share of its peak, and rises over this share of the budget. It then falls in a line.
WARMUP, FINE_TUNING_WARMUP = (0.3, 0.02), (0.1, 0.1)
FINAL_RATE = 0.02  # as a share of the peak
TRANSDUCER_WARMUP_SHARE = 0.15
MAX_BAD_BATCHES = 5  # in a row


class Stepper:
    """A step never waits for the device. What the steps found is fetched every so often, by `losses`."""

    def __init__(self, objective: Objective, hardware: Hardware, lr: float, fine_tuning: bool) -> None:
        self.objective, self.hardware, self.lr, self.fine_tuning = objective, hardware, lr, fine_tuning
        self.optimizer = ScaledAdam([item for item in objective.parameters() if item.requires_grad])
        self.bounded = bounded_parameters(objective.model)
        self.network: torch.nn.Module = objective
        if hardware.world > 1:
            self.network = DistributedDataParallel(objective, broadcast_buffers=False)
        self._bad_batches = 0
        self._pending: list[tuple[torch.Tensor, Sequence[str]]] = []

    def rate(self, share: float) -> float:
        first, length = FINE_TUNING_WARMUP if self.fine_tuning else WARMUP
        return self.lr * min(1, first + (1 - first) * share / length) * max(1 - share, FINAL_RATE)

    def __call__(self, batch: Batch, share: float) -> None:
        """Learn from a batch, at this share of the budget."""
        # Seeding by the batch makes a resumed run draw the same dropout as an unbroken one.
        random.seed(f"{self.objective.options.seed} {tuple(batch.position)}")
        torch.manual_seed(random.getrandbits(63))
        if not self.objective.training:
            self.objective.train()
        warmth = 1 if self.fine_tuning else min(1, share / TRANSDUCER_WARMUP_SHARE)
        with _explaining_memory(batch):
            total, pruned = self.network(batch, warmth)
            total.sum().backward()
        # Gradients are shared between processes, so all of them skip a bad batch together.
        finite = self.optimizer.step(self.rate(share))
        for parameters, (low, high) in self.bounded:
            torch._foreach_clamp_min_(parameters, low)
            torch._foreach_clamp_max_(parameters, high)
        loss = pruned.sum() / max(sum(batch.lengths.tolist()), 1)
        self._pending.append((torch.where(finite, loss, torch.nan), batch.ids))

    def losses(self) -> list[float]:
        """The loss per token of each step since the last call, without the batches that were skipped."""
        pending, self._pending = self._pending, []
        values = torch.stack([loss for loss, _ in pending]).tolist() if pending else []
        for value, (_, ids) in zip(values, pending, strict=True):
            self._bad_batches = 0 if math.isfinite(value) else self._bad_batches + 1
            if self._bad_batches:
                log.warning("skipped a batch whose loss is not finite: %s", ", ".join(ids))
            if self._bad_batches >= MAX_BAD_BATCHES:
                raise TiengError(
                    f"the loss was not finite for {MAX_BAD_BATCHES} batches in a row. Listen to the "
                    "utterances named above; if they are sound, use --retrain with a lower train.lr or "
                    "train.precision=fp32"
                )
        return list(filter(math.isfinite, values))

    def rehearse(self, batch: Batch) -> None:
        """Run a batch without learning from it, so that one too large for the memory fails now."""
        with _explaining_memory(batch):
            self.objective(batch)[0].sum().backward()
        self.objective.zero_grad()


@contextmanager
def _explaining_memory(batch: Batch) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate memory", str(error)):
            raise
        count, frames, _ = batch.features.shape
        raise TiengError(
            f"a batch of {count} utterances of {frames / 100:.0f} s does not fit in memory; lower "
            "train.batch_seconds and run the same command, which keeps any training so far"
        ) from None

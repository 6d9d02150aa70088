"""One update of the weights, and the schedules that set its size."""

import logging
import random

import torch
from torch.nn.parallel import DistributedDataParallel
from zipformer.modules.optim import ScaledAdam

from tieng.errors import TiengError
from tieng.train.batches import Batch
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective
from tieng.train.zipformer.model import bounded_parameters

log = logging.getLogger(__name__)

WARMUP_SHARE = 0.02  # of the budget, over which the rate rises; it then falls in a line
FINAL_RATE = 0.02  # as a share of the peak
TRANSDUCER_WARMUP_SHARE = 0.15
MAX_BAD_BATCHES = 5  # in a row


class Stepper:
    def __init__(self, objective: Objective, hardware: Hardware, lr: float, fine_tuning: bool) -> None:
        self.objective, self.hardware, self.lr, self.fine_tuning = objective, hardware, lr, fine_tuning
        self.parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self.optimizer = ScaledAdam(self.parameters, lr=lr, clipping_scale=2.0)
        self.bounded = bounded_parameters(objective.model)
        self.network: torch.nn.Module = objective
        if hardware.world > 1:
            self.network = DistributedDataParallel(objective, broadcast_buffers=False)
        self.bad_batches = 0

    def rate(self, share: float) -> float:
        rise = 1 if self.fine_tuning else min(1, 0.3 + 0.7 * share / WARMUP_SHARE)
        return self.lr * rise * max(1 - share, FINAL_RATE)

    def __call__(self, batch: Batch, share: float) -> float | None:
        """Learn from a batch, at this share of the budget. Returns the loss per token; None if skipped."""
        # Seeding by the batch makes a resumed run draw the same dropout as an unbroken one.
        random.seed(f"{self.objective.options.seed} {tuple(batch.position)}")
        torch.manual_seed(random.getrandbits(63))
        if not self.objective.training:
            self.objective.train()
        warmth = 1 if self.fine_tuning else min(1, share / TRANSDUCER_WARMUP_SHARE)
        self.optimizer.zero_grad()
        total, pruned = self.network(batch.to(self.hardware.device), warmth)
        total.sum().backward()
        # Gradients are shared between processes, so all of them skip together.
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        if not torch.nn.utils.get_total_norm(gradients).isfinite():
            self._skip(batch)
            return None
        self.bad_batches = 0
        self.optimizer.param_groups[0]["lr"] = self.rate(share)
        self.optimizer.step()
        for parameters, (low, high) in self.bounded:
            torch._foreach_clamp_min_(parameters, low)
            torch._foreach_clamp_max_(parameters, high)
        return pruned.sum().item() / max(int(batch.lengths.sum()), 1)

    def rehearse(self, batch: Batch) -> None:
        """Run a batch without learning from it, so that one too large for the memory fails now."""
        try:
            self.objective(batch.to(self.hardware.device))[0].sum().backward()
        except (RuntimeError, MemoryError) as error:
            if isinstance(error, RuntimeError) and "memory" not in str(error):
                raise
            count, frames, _ = batch.features.shape
            raise TiengError(
                f"the largest batch, {count} utterances of {frames / 100:.0f} s, does not fit in memory; "
                "lower train.batch_seconds or data.max_seconds, or choose a smaller model"
            ) from None

    def _skip(self, batch: Batch) -> None:
        log.warning("skipped a batch whose loss is not finite: %s", ", ".join(batch.ids))
        self.bad_batches += 1
        if self.bad_batches >= MAX_BAD_BATCHES:
            raise TiengError(
                f"the loss was not finite for {MAX_BAD_BATCHES} batches in a row. Listen to the utterances "
                "named above; if they are sound, use --retrain with a lower train.lr or train.precision=fp32"
            )

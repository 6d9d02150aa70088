"""ScaledAdam (Yao et al., 2024) over flat buffers, in a few dozen operations and with no read by the host.

Each tensor's step is Adam's, in proportion to the tensor's own size; the size is learned apart from it.
The buffers are (rows, ROW). A tensor takes whole rows, so a value for each tensor is a value for each row.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

ROW = 128
MOMENTUM, DECAY, EPSILON = 0.9, 0.98, 1e-8
SCALAR_RATE, SCALAR_LIMIT = (
    0.1,
    10.0,
)  # a tensor of one number, and every size, learns at this part of the rate
SIZE_RANGE, SIZE_STEP_LIMIT, SIZE_PERIOD = (1e-5, 3.0), 0.1, 4  # a size is a root mean square
# Gradients are clipped at a multiple of their recent median, which is taken again every so many steps.
CLIP_MULTIPLE, CLIP_PERIOD, EARLY_CLIP_STEPS = 2.0, 100, (10, 20, 40)
STATE = ("squares", "velocity", "sizes", "size_gradients", "size_squares", "norms", "threshold")


class ScaledAdam:
    """The parameters become views of one buffer, so move the model to its device first."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters, self.steps = list(parameters), 0
        device = self.parameters[0].device
        counts = torch.tensor([parameter.numel() for parameter in self.parameters])
        self._rows = ((counts + ROW - 1) // ROW).tolist()
        self._owner = torch.arange(len(counts)).repeat_interleave(torch.tensor(self._rows)).to(device)
        self._lengths = torch.tensor(self._rows, device=device)
        self._counts, self._is_scalar = counts.to(device), (counts == 1).to(device)
        self._weights, self._gradients, self.squares, self.velocity = (
            torch.zeros(len(self._owner), ROW, device=device) for _ in range(4)
        )
        for parameter, view in zip(self.parameters, self._views(self._weights), strict=True):
            parameter.data = view.copy_(parameter.data)
        self._gradient_views = self._views(self._gradients)
        self._scalars = [parameter.data for parameter in self.parameters if parameter.numel() == 1]
        self.sizes, self.size_squares = self._measure(), torch.zeros(len(counts), device=device)
        self.size_gradients = torch.zeros(SIZE_PERIOD, len(counts), device=device)
        self.norms = torch.zeros(CLIP_PERIOD, device=device)
        self.threshold = torch.full((), torch.inf, device=device)

    @torch.no_grad()
    def step(self, rate: float) -> Tensor:
        """Uses up the gradients. Returns whether they were finite; if not, the weights stay as they are."""
        torch._foreach_copy_(self._gradient_views, [parameter.grad for parameter in self.parameters])  # type: ignore[misc]
        for parameter in self.parameters:
            parameter.grad = None
        gradients, weights, phase = self._gradients, self._weights, self.steps % SIZE_PERIOD
        norm = (self._sum_squares(gradients) * self._scales(0).square()).sum().sqrt()
        finite = norm.isfinite()
        taken = finite.float()
        gradients.mul_(self._clip(norm, finite)).nan_to_num_(0, 0, 0)

        self.size_gradients[phase] = self._sum(torch.linalg.vecdot(weights, gradients))
        if phase == SIZE_PERIOD - 1:
            self.sizes = self._measure()
        self.squares.mul_(DECAY).addcmul_(gradients, gradients, value=1 - DECAY)
        warmed = 1 - DECAY ** (self.steps + 1)
        correction = warmed**0.5 if warmed < 0.99 else 1
        update = gradients.div_(self.squares.sqrt().add_(EPSILON * correction))
        update.mul_(self._by_row(self._scales(SIZE_RANGE[0]) * (-rate * correction)))
        if phase == SIZE_PERIOD - 1:
            update.addcmul_(weights, self._by_row(self._size_step(rate)))
        self.velocity.lerp_(update, (1 - MOMENTUM) * taken)
        weights.addcmul_(self.velocity, taken)
        if self._scalars:
            torch._foreach_clamp_min_(self._scalars, -SCALAR_LIMIT)
            torch._foreach_clamp_max_(self._scalars, SCALAR_LIMIT)
        self.steps += 1
        return finite

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, **{name: getattr(self, name) for name in STATE}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if "param_groups" in state:
            return self._load_format_1(state["state"])
        self.steps = state["steps"]
        for name in STATE:
            getattr(self, name).copy_(state[name])
        return None

    def _clip(self, norm: Tensor, finite: Tensor) -> Tensor:
        """What to multiply the gradients by."""
        if self.steps:
            slot = self.steps % CLIP_PERIOD
            self.norms[slot] = torch.where(finite, norm, self.norms[slot - 1])
            if (early := self.steps in EARLY_CLIP_STEPS) or not slot:
                recent = self.norms.sort().values[-self.steps if early else 0 :]
                self.threshold = recent[len(recent) // 4 * 2] * CLIP_MULTIPLE * (2 if early else 1)
        return torch.where(finite, (self.threshold / (norm + 1e-20)).clamp(max=1), 0)

    def _size_step(self, rate: float) -> Tensor:
        """By what part each tensor grows: Adam again, on the gradients of the last few steps."""
        decay = DECAY**SIZE_PERIOD
        self.size_squares.lerp_(self.size_gradients.square().mean(0), 1 - decay)
        correction = (1 - decay ** ((self.steps + 1) // SIZE_PERIOD)) ** 0.5
        step = (
            -rate
            * SCALAR_RATE
            * correction
            * self.size_gradients.sum(0)
            / (self.size_squares.sqrt() + EPSILON)
        )
        step = step.clamp(-SIZE_STEP_LIMIT, SIZE_STEP_LIMIT).minimum(SIZE_RANGE[1] / self.sizes - 1)
        return step.masked_fill(self._is_scalar | (self.sizes < SIZE_RANGE[0]), 0)

    def _scales(self, smallest: float) -> Tensor:
        return self.sizes.clamp(min=smallest).masked_fill(self._is_scalar, SCALAR_RATE)

    def _measure(self) -> Tensor:
        return (self._sum_squares(self._weights) / self._counts).sqrt()

    def _sum_squares(self, buffer: Tensor) -> Tensor:
        return self._sum(torch.linalg.vector_norm(buffer, dim=1).square())

    def _sum(self, by_row: Tensor) -> Tensor:
        """For each tensor. Unlike `index_add` on a GPU, this gives every process the same sums."""
        return torch.segment_reduce(by_row, "sum", lengths=self._lengths, unsafe=True)

    def _by_row(self, by_tensor: Tensor) -> Tensor:
        return by_tensor[self._owner, None]

    def _views(self, buffer: Tensor) -> list[Tensor]:
        pairs = zip(buffer.split(self._rows), self.parameters, strict=True)
        return [rows.view(-1)[: parameter.numel()].view(parameter.shape) for rows, parameter in pairs]

    def _load_format_1(self, states: Mapping[int, Mapping[str, Any]]) -> None:
        """icefall's optimiser stacks the tensors of each shape, and keeps their state with the first."""
        groups = defaultdict(list)
        for index, parameter in enumerate(self.parameters):
            groups[parameter.shape].append(index)
        squares, velocity = self._views(self.squares), self._views(self.velocity)
        for members in groups.values():
            state = states[members[0]]
            self.steps = state["step"]
            for place, index in enumerate(members):
                squares[index].copy_(state["exp_avg_sq"][place])
                velocity[index].copy_(state["delta"][place])
                if "param_rms" in state:
                    self.sizes[index] = state["param_rms"][place].item()
                    self.size_squares[index] = state["scale_exp_avg_sq"][place].item()
                    self.size_gradients[:, index] = state["scale_grads"][:, place].flatten()
            if "model_norms" in state:
                self.norms.copy_(state["model_norms"])
                self.threshold.fill_(state.get("model_norm_threshold", torch.inf))

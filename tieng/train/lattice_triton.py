"""The lattice's recursions as one Triton kernel: a program for each utterance, a lane for each position."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Stands for minus infinity, whose differences would not be numbers.
UNREACHED = tl.constexpr(-1e30)


def on_gpu(arcs: Tensor, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    batch, time, positions, _ = arcs.shape
    totals, posteriors = arcs.new_empty(batch), torch.zeros_like(arcs)
    alphas = arcs.new_empty((batch, time, positions), dtype=torch.float64)
    lanes = max(32, triton.next_power_of_2(positions))
    walk[(batch,)](
        arcs,
        frames,
        lengths,
        alphas,
        totals,
        posteriors,
        time,
        positions,
        lanes,
        num_warps=min(lanes // 32, 8),
    )
    return totals, posteriors


@triton.jit
def _log_add(one, other):  # type: ignore[no-untyped-def]
    high = tl.maximum(one, other)
    return high + tl.log(1 + tl.exp(tl.minimum(one, other) - high))


@triton.jit(do_not_specialize=["time", "positions"])
def walk(arcs, frames, lengths, alphas, totals, posteriors, time, positions, LANES: tl.constexpr):  # type: ignore[no-untyped-def]
    item = tl.program_id(0)
    count, last = tl.load(frames + item), tl.load(lengths + item)
    s = tl.arange(0, LANES)
    live = s <= last
    cells = item.to(tl.int64) * time * positions + s

    alpha = tl.where(s == 0, 0, UNREACHED).to(tl.float64)
    t = count * 0
    while t < count:
        at = cells + t * positions
        tl.store(alphas + at, alpha, live)
        moved = alpha + tl.load(arcs + 2 * at, live, 0).to(tl.float64)
        moved = tl.where(s > 0, tl.gather(moved, tl.maximum(s - 1, 0), 0), UNREACHED)
        alpha = _log_add(moved, alpha + tl.load(arcs + 2 * at + 1, live, 0).to(tl.float64))
        t += 1
    total = tl.sum(tl.where(s == last, alpha, 0))
    tl.store(totals + item, total)

    tl.debug_barrier()
    beta = tl.where(s == last, 0, UNREACHED).to(tl.float64)
    while t > 0:
        t -= 1
        at = cells + t * positions
        onward = tl.where(s < last, tl.gather(beta, tl.minimum(s + 1, LANES - 1), 0), UNREACHED)
        emit = onward + tl.load(arcs + 2 * at, live, 0).to(tl.float64)
        stay = beta + tl.load(arcs + 2 * at + 1, live, 0).to(tl.float64)
        before = tl.load(alphas + at, live, UNREACHED) - total
        tl.store(posteriors + 2 * at, tl.exp(before + emit), live)
        tl.store(posteriors + 2 * at + 1, tl.exp(before + stay), live)
        beta = _log_add(emit, stay)

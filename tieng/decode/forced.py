"""Forced alignment: the likeliest path that spells given tokens, and how much it loses at each frame."""

from collections.abc import Sequence

import numpy as np

from tieng.decode.search import BLANK, Heads

MARGIN = 60.0  # paths this far below the best are dropped, so a frame costs a few rows


def force(heads: Heads, encoded: np.ndarray, tokens: Sequence[int]) -> tuple[np.ndarray, np.ndarray] | None:
    """For each frame: whether it emits a token, and how far its choice is below the model's own best.

    None if there are more tokens than frames.
    """
    frames, count = len(encoded), len(tokens)
    if count > frames:
        return None
    padded = np.array([*[-1] * (heads.context - 1), BLANK, *tokens])
    predicted = heads.predict(
        np.ascontiguousarray(np.lib.stride_tricks.sliding_window_view(padded, heads.context))
    )
    wanted = np.array([*tokens, BLANK])
    scores, first, steps = np.zeros(1), 0, []  # of the paths that have emitted `first` tokens, and so on
    for time, frame in enumerate(encoded):
        rows = np.arange(len(scores))
        logits = heads.join(frame[None].repeat(len(rows), 0), predicted[first : first + len(rows)])
        losses = logits.max(1) - np.stack([logits[:, BLANK], logits[rows, wanted[first + rows]]])
        stay, move = np.append(scores - losses[0], -np.inf), np.append(-np.inf, scores - losses[1])
        steps.append((first, move > stay, losses))
        scores, emitted = np.maximum(stay, move), first + np.arange(len(stay))
        scores[(emitted > count) | (count - emitted >= frames - time)] = -np.inf
        low, high = np.flatnonzero(scores >= scores.max() - MARGIN)[[0, -1]]
        scores, first = scores[low : high + 1], first + low
    emits, lost, at = np.zeros(frames, bool), np.zeros(frames), count
    for time, (first, moved, losses) in reversed(list(enumerate(steps))):
        emits[time] = moved[at - first]
        at -= int(emits[time])
        lost[time] = losses[int(emits[time]), at - first]
    return emits, lost

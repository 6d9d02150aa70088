"""Word times. The transducer tells roughly where each word is; the audio's energy tells where pauses are."""

from collections.abc import Sequence

import numpy as np

from tieng.audio.fbank import FRAME_SHIFT_SECONDS
from tieng.model.geometry import SUBSAMPLING

# Lengths are in filter bank frames.
MIN_PAUSE, MIN_WORD = 12, 4
MAX_LEAD, MAX_TAIL = 35, 60  # of a word, before and after its last token
TOKEN_LEAD = 6  # for each token before the last


def word_times(
    emissions: Sequence[Sequence[int]], voiced: np.ndarray, lead: int = 0
) -> list[tuple[float, float]]:
    """Each word's start and end in seconds, from the encoder frames of its tokens.

    The encoder heard `lead` frames of silence before the first of `voiced`.
    """
    total = len(voiced)
    # A word's last token is the steadiest guide: the first of an utterance often comes out at frame 0.
    anchors = [min(max(SUBSAMPLING * (frames[-1] + 1) - lead, 0), total - 1) for frames in emissions]
    edges = np.flatnonzero(np.diff(np.concatenate([[True], voiced, [True]]))).reshape(-1, 2).tolist()
    pauses = [(start, end) for start, end in edges if end - start >= MIN_PAUSE or start == 0 or end == total]

    def longest_pause(after: int, before: int) -> tuple[int, int] | None:
        between = ((start, end) for start, end in pauses if after < (start + end) / 2 <= before)
        return max(between, key=lambda pause: pause[1] - pause[0], default=None)

    starts, ends = [], []
    for index, (frames, anchor) in enumerate(zip(emissions, anchors, strict=True)):
        previous = anchors[index - 1] if index else -1
        onset = max(SUBSAMPLING * frames[0] - lead, anchor - MAX_LEAD - TOKEN_LEAD * max(len(frames) - 2, 0))
        end, start = longest_pause(previous, anchor) or (onset, onset)
        ends.append(min(end, previous + MAX_TAIL))
        starts.append(max(start, onset - MAX_LEAD))
    if anchors:
        ends.append(min((longest_pause(anchors[-1], total) or (total, total))[0], anchors[-1] + MAX_TAIL))
    times, reached = [], 0
    for start, end in zip(starts, ends[1:], strict=True):
        start = min(max(start, reached), total)
        reached = min(max(end, start + MIN_WORD), total)
        times.append((start * FRAME_SHIFT_SECONDS, reached * FRAME_SHIFT_SECONDS))
    return times

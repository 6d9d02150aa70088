"""Cutting a recording into segments, given the words that were heard in it. Times are from its start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean

from tieng.labelling.passages import find_passages
from tieng.labelling.readings import excerpt, mend_numbers
from tieng.lm.script import Script
from tieng.transcript import Word

MAX_CLIP_SECONDS, MAX_SEGMENT_SECONDS, MIN_SEGMENT_SECONDS = 30.0, 15.0, 1.5
PAUSE_SECONDS, MARGIN_SECONDS = 0.5, 0.25  # a pause that ends a segment; how much of a pause it keeps
# Without a text, a segment of high mean confidence is kept whole. Of another, the runs of sure words are.
SURE_SEGMENT, SURE_WORD, MIN_SURE_WORDS = 0.9, 0.7, 4
MIN_REPORTED_WORDS = 3  # of a stretch of speech or text that is left out


@dataclass(frozen=True)
class Stretch:
    """A segment with its text, or with the reason that it is left out."""

    start: float
    end: float
    text: str = ""
    reason: str | None = None


def align_recording(
    heard: Sequence[Word], script: Script, duration: float, longest: float
) -> Iterator[Stretch]:
    texts = [word.text for word in heard]
    used, read = [False] * len(heard), [False] * len(script.words)
    for chain in find_passages(heard, script):
        # A cut falls only between two words that were both heard and written side by side.
        cuts = {
            number: heard[there].start - heard[at].end if (there - at, later - place) == (1, 1) else -1.0
            for number, ((at, place), (there, later)) in enumerate(pairwise(chain), 1)
        }
        for first, last in _segments([heard[at] for at, _ in chain], cuts, min(longest, MAX_SEGMENT_SECONDS)):
            (at, place), (there, later) = chain[first], chain[last - 1]
            edges = [(at - 1, place - 1), *chain[first:last], (there + 1, later + 1)]
            yield Stretch(
                *_span(heard, at, there + 1, duration), " ".join(mend_numbers(texts, script, edges))
            )
            used[at : there + 1], read[place : later + 1] = (
                [True] * (there + 1 - at),
                [True] * (later + 1 - place),
            )
    for first, last in _runs(used):
        reason = f"speech not in the text: heard '{excerpt(texts[first:last])}'"
        yield Stretch(heard[first].start, heard[last - 1].end, reason=reason)
    for first, last in _runs(read):
        yield Stretch(0.0, duration, reason=f"text not spoken: '{excerpt(script.words[first:last])}'")
    if not any(used):
        yield Stretch(0.0, duration, reason="transcript does not match: no passage of it was heard")


def pseudo_label(heard: Sequence[Word], duration: float) -> Iterator[Stretch]:
    if not heard:
        yield Stretch(0.0, duration, reason="no speech: no word was heard")
        return
    pauses = {number: after.start - before.end for number, (before, after) in enumerate(pairwise(heard), 1)}
    for first, last in _segments(heard, pauses, MAX_SEGMENT_SECONDS):
        is_sure = [word.confidence >= SURE_WORD for word in heard[first:last]]
        if fmean(word.confidence for word in heard[first:last]) >= SURE_SEGMENT:
            is_sure = [True] * len(is_sure)
        else:
            for _, run in groupby(range(len(is_sure)), is_sure[:].__getitem__):
                if len(places := list(run)) < MIN_SURE_WORDS:
                    is_sure[places[0] : places[-1] + 1] = [False] * len(places)
        for is_kept, run in groupby(is_sure):
            last = first + len(list(run))
            is_all = last - first == len(heard) and duration <= MAX_SEGMENT_SECONDS
            span = (0.0, duration) if is_all else _span(heard, first, last, duration)
            text = " ".join(word.text for word in heard[first:last])
            yield Stretch(*span, text) if is_kept else Stretch(*span, reason=f"unsure: heard '{text}'")
            first = last


def _segments(words: Sequence[Word], pauses: dict[int, float], longest: float) -> list[tuple[int, int]]:
    """Ranges of the words. `pauses` holds the length of the one before each word."""
    ranges, first = [], 0
    for at in range(1, len(words)):
        if pauses[at] >= PAUSE_SECONDS and (
            words[at - 1].end - words[first].start >= MIN_SEGMENT_SECONDS or pauses[at] >= 4 * PAUSE_SECONDS
        ):
            cut = at
        elif words[at].end - words[first].start > longest - 2 * MARGIN_SECONDS:
            cut = max(range((first + at) // 2 + 1, at + 1), key=pauses.__getitem__)
        else:
            continue
        ranges.append((first, cut))
        first = cut
    return [*ranges, (first, len(words))]


def _span(heard: Sequence[Word], first: int, last: int, duration: float) -> tuple[float, float]:
    """The time of a range of words, with some of the pause on each side."""
    start, end = heard[first].start, heard[last - 1].end
    before = (heard[first - 1].end + start) / 2 if first else 0.0
    after = (heard[last].start + end) / 2 if last < len(heard) else duration
    return round(max(start - MARGIN_SECONDS, before), 2), min(
        round(min(end + MARGIN_SECONDS, after), 2), duration
    )


def _runs(taken: Sequence[bool]) -> Iterator[tuple[int, int]]:
    """The longer ranges that are not taken."""
    for is_taken, group in groupby(range(len(taken)), taken.__getitem__):
        if not is_taken and len(run := list(group)) >= MIN_REPORTED_WORDS:
            yield run[0], run[-1] + 1

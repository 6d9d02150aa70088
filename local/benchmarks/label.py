"""`tieng label` with $MODEL (default: the starter) on its three jobs.

$SET (default: vi/test) is the speech; choose on vi/dev.
"""

import os
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path

from tieng.corpus.entry import Entry
from tieng.corpus.kaldi import read_kaldi
from tieng.recognize.recognizer import Recognizer
from tieng.score.align import align
from tieng.text.lines import read_lines

from .harness import Row, corpus, row
from .material import (
    Clip,
    folded_words,
    join_clips,
    model_under_test,
    read_clips,
    run,
    write_wavs,
)

GAP_SECONDS = 0.4
UNWRITTEN, UNREAD = (
    0.1,
    0.15,
)  # the share of clips that the text lacks, and of those followed by an unread line


def rows(work: Path) -> list[Row]:
    clips = read_clips(os.environ.get("SET", "vi/test"))
    return [*_doubtful(clips, work), _loose(clips, work / "loose"), *_audio_alone(clips, work / "alone")]


def _label(clips: Sequence[Clip], work: Path) -> tuple[list[Entry], float]:
    write_wavs(clips, work / "data")
    began = time.perf_counter()
    run("tieng", "label", "--model", model_under_test(), "--data", work / "data", "--output", work / "out")
    speed = sum(clip.seconds for clip in clips) / (time.perf_counter() - began)
    return list(read_kaldi(work / "out")), speed


def _number(entry: Entry) -> int:
    return int(Path(str(entry.audio)).stem)


def _doubtful(clips: Sequence[Clip], work: Path) -> Iterator[Row]:
    """Another transcript is that of the clip next in length. Half of one is at least five syllables."""
    clips = sorted(clips, key=lambda clip: clip.seconds)
    pairs = [
        (clip, clip.text.split(), other.text.split())
        for clip, other in zip(clips, [*clips[1:], clips[-2]], strict=True)
    ]
    long = [pair for pair in pairs if len(pair[1]) >= 10]
    kinds = {
        "right transcripts": clips,
        "another clip's transcript": [
            replace(c, text=" ".join(other)) for c, own, other in pairs if own != other
        ],
        "half from another clip": [
            replace(c, text=" ".join(own[: len(own) // 2] + other[-len(own) // 2 :]))
            for c, own, other in long
        ],
        "half missing": [replace(c, text=" ".join(own[: len(own) // 2])) for c, own, _ in long],
        "five unspoken syllables added": [
            replace(c, text=" ".join(own + other[:5])) for c, own, other in long
        ],
    }
    entries, speed = _label([clip for kind in kinds.values() for clip in kind], work / "doubtful")
    kept = set(map(_number, entries))
    for (case, kind), end in zip(kinds.items(), accumulate(map(len, kinds.values())), strict=True):
        share = len(kept.intersection(range(end - len(kind), end))) / len(kind)
        yield row(case, 100 * share, None, "% kept", clips=len(kind), real_time=speed)


def _loose(clips: Sequence[Clip], work: Path) -> Row:
    """A syllable is misplaced unless a clip in its segment's time says it."""
    rng, lines, written = random.Random(0), [], []
    unread = (line for line in read_lines(corpus("text/wikipedia.txt.xz")) if 60 < len(line) < 400)
    for clip in clips:
        written.append(rng.random() >= UNWRITTEN)
        lines += [clip.text] * written[-1] + list(islice(unread, int(rng.random() < UNREAD)))
    entries, speed = _label(
        [replace(join_clips(clips, GAP_SECONDS), text=". ".join(lines).replace("\t", " "))], work
    )
    starts = [0, *accumulate(clip.seconds + GAP_SECONDS for clip in clips)]
    right = total = 0
    for entry in entries:
        start, end = entry.span or (0, 0)
        said = [
            word
            for clip, begin in zip(clips, starts, strict=False)
            if min(end or 0, begin + clip.seconds) - max(start, begin) > 0.1
            for word in folded_words(clip.text)
        ]
        words = folded_words(entry.text or "")
        right, total = right + int(align([said], [words]).correct.sum()), total + len(words)
    wanted = sum(
        len(clip.text.split()) for clip, is_written in zip(clips, written, strict=True) if is_written
    )
    misplaced = 100 * (1 - right / total)
    return row(
        "one recording with loose text",
        100 * right / wanted,
        None,
        "% recovered",
        misplaced=misplaced,
        real_time=speed,
    )


def _audio_alone(clips: Sequence[Clip], work: Path) -> Iterator[Row]:
    """Each whole transcript is aligned with its reference, and the errors within each kept stretch count."""
    entries, speed = _label([replace(clip, text="") for clip in clips], work)
    results = list(
        map(Recognizer.load(model_under_test(), emotion=False).transcribe, sorted(work.glob("data/*.wav")))
    )
    whole = align((folded_words(clip.text) for clip in clips), (folded_words(item.text) for item in results))
    errors = syllables = 0
    for entry in entries:
        (start, end), pairs = entry.span or (0, 0), list(whole.pairs(_number(entry)))
        places = [place for place, (_, word) in enumerate(pairs) if word]
        inside = [
            place
            for place, word in zip(places, results[_number(entry)].words, strict=True)
            if start <= (word.start + word.end) / 2 <= (end or 0)
        ]
        pairs = pairs[
            inside[0] * (inside[0] != places[0]) : None if inside[-1] == places[-1] else inside[-1] + 1
        ]
        errors += sum(said != word for said, word in pairs)
        syllables += sum(bool(said) for said, _ in pairs)
    rate, share = 100 * errors / syllables, 100 * syllables / whole.total.syllables
    yield row(
        "audio alone, what is kept beside the whole",
        rate,
        100 * whole.total.rate,
        "% SyER",
        kept=share,
        real_time=speed,
    )

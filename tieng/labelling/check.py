"""Whether a clip says its transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from tieng.decode.decoder import Decoder
from tieng.decode.forced import force
from tieng.labelling.readings import excerpt, is_number_word, mend_numbers
from tieng.lm.script import Script, word_key
from tieng.recognize.recognizer import Recognizer
from tieng.recognize.transducer import Transducer
from tieng.transcript import Transcript

# A forced alignment may lose this much log probability: on average for a syllable, and in its worst stretch
# beyond an allowance for each. A token that the model wants and the transcript lacks counts double.
MAX_MEAN_LOSS, MAX_STRETCH_LOSS, ALLOWANCE, UNWRITTEN_WEIGHT = 4.8, 28.0, 4.4, 2.0
SYLLABLE_PRIOR = 2  # added to each count, since short transcripts vary the most
# Other families' words are compared as text: the share that may differ, and the most in a row.
MAX_ERRORS, MAX_WRONG_RUN, MAX_SURPLUS = 0.45, 5, 3


@dataclass(frozen=True)
class Verdict:
    words: Sequence[str]  # the transcript, with its numbers as they were read
    fault: str | None


def check_clips(
    model: Recognizer, clips: Sequence[np.ndarray], scripts: Sequence[Script]
) -> Iterator[Verdict]:
    if isinstance(model, Transducer):
        encoded = [np.concatenate(pieces) if pieces else None for pieces in model.encode(clips)]
        pairs = zip(encoded, scripts, strict=True)
        return (_check_forced(model.decoder, *pair) for pair in pairs)
    results = model.transcribe_many(clips)
    heard = (result.text.split() if isinstance(result, Transcript) else [] for result in results)
    return map(compare_words, heard, scripts)


def _check_forced(decoder: Decoder, encoded: np.ndarray | None, script: Script) -> Verdict:
    if encoded is None:
        return Verdict(script.words, "no speech: the clip is silent")
    words = script.words
    if any(all(map(is_number_word, pair)) for pair in pairwise(words)):
        words = compare_words(
            decoder.units.decode(decoder.search([encoded], [script])[0].tokens), script
        ).words
    if not (path := force(decoder.heads, encoded, decoder.units.encode(" ".join(words)))):
        return Verdict(words, "transcript does not match: it is too long for the clip")
    emits, lost = path
    allowance = ALLOWANCE * len(words) / max(emits.sum(), 1)
    running = np.cumsum([0, *np.where(emits, lost - allowance, UNWRITTEN_WEIGHT * lost)])
    worst = (running - np.minimum.accumulate(running)).max()
    if worst <= MAX_STRETCH_LOSS and lost.sum() <= MAX_MEAN_LOSS * (len(words) + SYLLABLE_PRIOR):
        return Verdict(words, None)
    heard = decoder.units.decode(decoder.search([encoded])[0].tokens)
    return Verdict(words, f"transcript does not match: heard '{excerpt(heard)}'")


def compare_words(heard: Sequence[str], script: Script) -> Verdict:
    keys = list(map(word_key, heard))
    blocks = Levenshtein.editops(keys, script.keys).as_matching_blocks()
    matches = [(first + at, start + at) for first, start, size in blocks for at in range(size)]
    edges = [(-1, -1), *matches, (len(heard), len(script.words))]
    words = mend_numbers(heard, script, edges)
    gaps = ((there - at - 1, later - place - 1) for (at, place), (there, later) in pairwise(edges))
    is_wrong = Levenshtein.distance(keys, list(map(word_key, words))) > MAX_ERRORS * len(words) or any(
        max(gap) > MAX_WRONG_RUN or abs(gap[0] - gap[1]) > MAX_SURPLUS for gap in gaps
    )
    return Verdict(words, f"transcript does not match: heard '{excerpt(heard)}'" if is_wrong else None)

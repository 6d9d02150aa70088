"""One shard through the recognisers: each recording gets the job that its length and its text call for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np

from tieng.audio.load import AudioError
from tieng.corpus.manifest import Utterance
from tieng.corpus.samples import load_utterances, named_audio
from tieng.decode.combine import combine_answers, mixed_words
from tieng.decode.voting import estimate_voter
from tieng.formats.hypotheses import answer_of
from tieng.labelling.check import check_clips
from tieng.labelling.corpus import Labeller, Shard
from tieng.labelling.segments import Stretch, align_recording, pseudo_label
from tieng.lm.script import Script
from tieng.recognize.recognizer import Recognizer
from tieng.text.syllable import restyle
from tieng.transcript import Failure, Transcript


def label_shard(shard: Shard) -> list[list[dict[str, Any]]]:
    models = _recognizers(shard.labeller, shard.labeller.stamps)
    clips = [item for item in shard.utterances if item.text and item.duration <= shard.longest_clip]
    found = dict(_check(models, clips))
    found |= _cut(models, [item for item in shard.utterances if item.name not in found], shard.longest_clip)
    return [list(map(asdict, found[item.name])) for item in shard.utterances]


def _check(models: Sequence[Recognizer], clips: Sequence[Utterance]) -> Iterator[tuple[str, list[Stretch]]]:
    """A transcript stands if half of the models accept it."""
    readable = []
    for item, samples in load_utterances(clips):
        if isinstance(samples, AudioError):
            yield item.name, [Stretch(0.0, item.duration, reason=f"unreadable audio: {samples}")]
        else:
            readable.append((item, samples))
    scripts = [Script(str(item.text).split()) for item, _ in readable]
    checks = (check_clips(model, [samples for _, samples in readable], scripts) for model in models)
    for (item, _), *verdicts in zip(readable, *checks, strict=True):
        middle = sorted(verdicts, key=lambda verdict: bool(verdict.fault))[(len(verdicts) - 1) // 2]
        yield item.name, [Stretch(0.0, item.duration, " ".join(middle.words), middle.fault)]


def _cut(
    models: Sequence[Recognizer], items: Sequence[Utterance], longest: float
) -> dict[str, list[Stretch]]:
    scripts = {item.name: Script(item.text.split()) for item in items if item.text}
    # Pieces with a script and without one are searched apart, since the search differs.
    groups = [[item for item in items if bool(item.text) == has_text] for has_text in (True, False)]
    heard = [
        {
            result.name: result
            for group in groups
            for result in model.transcribe_named(named_audio(group), scripts=scripts)
        }
        for model in models
    ]
    results = _combined([[each[item.name] for each in heard] for item in items]) if items else []
    return {
        item.name: list(_stretches(result, scripts.get(item.name), item.duration, longest))
        for item, result in zip(items, results, strict=True)
    }


def _combined(results: Sequence[Sequence[Transcript | Failure]]) -> list[Transcript | Failure]:
    """Each recording's one result. With several models, a word's confidence shows how far they agree."""
    if len(results[0]) == 1:
        return [result for (result,) in results]
    answers = [[answer_of(r if isinstance(r, Transcript) else r.blank) for r in each] for each in results]
    voter = estimate_voter([mixed_words(each) for each in answers])
    return [
        each[0] if isinstance(each[0], Failure) else combine_answers(given, voter, np.ones(len(each)))
        for each, given in zip(results, answers, strict=True)
    ]


def _stretches(
    result: Transcript | Failure, script: Script | None, duration: float, longest: float
) -> Iterable[Stretch]:
    if isinstance(result, Failure):
        return [Stretch(0.0, duration, reason=f"unreadable audio: {result.reason}")]
    words = [replace(word, text=restyle(word.text, "hoà")) for word in result.words]
    return align_recording(words, script, duration, longest) if script else pseudo_label(words, duration)


@lru_cache(1)
def _recognizers(labeller: Labeller, _stamps: tuple[str, ...]) -> list[Recognizer]:
    return [
        Recognizer.load(model, device=labeller.device, threads=1, emotion=False) for model in labeller.models
    ]

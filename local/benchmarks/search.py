"""What each part of the decoder is worth on the test set, for $MODEL (default: the starter)."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tieng.decode.tuning import Example, tune_weights
from tieng.formats.writers import write_ctm
from tieng.model.folder import ENCODER_FLOAT
from tieng.recognize.transducer import Transducer, load_transducer
from tieng.text.syllable import split_syllable
from tieng.transcript import Transcript

from .harness import Row, row
from .material import (
    Clip,
    folded_words,
    join_clips,
    model_under_test,
    read_clips,
    run,
    syer,
    syer_of,
    transcribe,
)
from .recordings import trimmed

GAP_SECONDS = 0.6
HOTWORDS = 100


def rows(work: Path) -> list[Row]:
    model, clips = model_under_test(), read_clips("vi/test")
    recognizer = load_transducer(model, emotion=False)
    found = transcribe(recognizer, clips)
    rates = {method: syer_of(load_transducer(model, method=method), clips) for method in ("greedy", "beam")}
    rates["rescore"] = syer_of(_tuned_for_rescoring(model), clips)
    rates["fusion"] = syer(clips, (result.text for result in found))
    for source in sorted({clip.source for clip in clips}):
        pairs = [
            (clip, result.text) for clip, result in zip(clips, found, strict=True) if clip.source == source
        ]
        rates[f"fusion, {source}"] = syer([clip for clip, _ in pairs], [text for _, text in pairs])
    if (model / ENCODER_FLOAT).exists():
        rates["fusion, float"] = syer_of(load_transducer(model, precision="float"), clips)
    results = [row(case, rate, None, "% SyER") for case, rate in rates.items()]
    results += [*_hotwords(model, clips, found), *_times(recognizer, clips)]
    if shutil.which("sctk"):
        results.append(row("confidence", _cross_entropy(clips, found, work), None, "NCE by sclite"))
    return results


def _tuned_for_rescoring(model: Path) -> Transducer:
    recognizer, dev = load_transducer(model, method="rescore", emotion=False), read_clips("vi/dev")
    encoded = recognizer.encode(clip.samples for clip in dev)
    examples = [Example(pieces, folded_words(clip.text)) for pieces, clip in zip(encoded, dev, strict=True)]
    return replace(recognizer, decoder=tune_weights(recognizer.decoder, examples).decoder)


def _hotwords(model: Path, clips: Sequence[Clip], plain: Sequence[Transcript]) -> Iterator[Row]:
    """The list is the test set's foreign words and the pairs of words that the LM finds least likely."""
    lm, references = load_transducer(model).decoder.lm, [folded_words(clip.text) for clip in clips]
    assert lm
    pairs = {" ".join(words[at : at + 2]) for words in references for at in range(len(words) - 1)}
    native = sorted(pair for pair in pairs if all(map(split_syllable, pair.split())))
    phrases = sorted({word for words in references for word in words if not split_syllable(word)})
    phrases += sorted(native, key=lambda pair: sum(lm.sentence(pair.split())[:2]))[:HOTWORDS]

    def counts(text: str) -> Counter[str]:
        padded = f" {' '.join(folded_words(text))} "
        return Counter({phrase: padded.count(f" {phrase} ") for phrase in phrases})

    boosted = transcribe(load_transducer(model, hotwords=phrases), clips)
    for case, results in (("without hotwords", plain), (f"with {len(phrases)} hotwords", boosted)):
        both = [(counts(clip.text), counts(result.text)) for clip, result in zip(clips, results, strict=True)]
        recall = sum((said & heard).total() for said, heard in both) / sum(said.total() for said, _ in both)
        false = sum((heard - said).total() for said, heard in both)
        rate = syer(clips, (result.text for result in results))
        yield row(case, 100 * recall, None, "% recall", false_alarms=false, syer=rate)


def _times(recognizer: Transducer, clips: Sequence[Clip]) -> Iterator[Row]:
    """Clips are trimmed to their sound and joined with known gaps, so each one's edges are known."""
    tight = list(map(trimmed, clips))
    words, start, misses = recognizer.transcribe(join_clips(tight, GAP_SECONDS).samples).words, 0.0, []
    for clip in tight:
        end = start + clip.seconds
        inside = [word for word in words if start - GAP_SECONDS / 2 < word.start < end + GAP_SECONDS / 2]
        misses += [(abs(inside[0].start - start), abs(inside[-1].end - end))] if inside else []
        start = end + GAP_SECONDS
    for case, errors in zip(("first word's start", "last word's end"), np.transpose(misses), strict=True):
        yield row(
            case, 1000 * np.median(errors), None, "ms, median error", within_200_ms=np.mean(errors <= 0.2)
        )


def _cross_entropy(clips: Sequence[Clip], found: Sequence[Transcript], work: Path) -> float:
    lines = (f"c{at:05} 1 all 0 999 {' '.join(folded_words(clip.text))}\n" for at, clip in enumerate(clips))
    (work / "ref.stm").write_text("".join(lines), encoding="utf-8")
    with (work / "hyp.ctm").open("w", encoding="utf-8") as stream:
        write_ctm((replace(result, name=f"c{at:05}") for at, result in enumerate(found)), stream)
    files = ("-r", work / "ref.stm", "stm", "-h", work / "hyp.ctm", "ctm")
    table = run("sctk", "sclite", *files, "-e", "utf-8", "-o", "sum", "stdout")
    return float(re.findall(r"Sum/Avg.*\|\s*(-?[\d.]+)\s*\|", table)[0])

"""SyER, ACC_SER and the 2025 score, with their intervals."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tieng.errors import TiengError
from tieng.formats.emotions import EMOTIONS
from tieng.score.align import Alignment, Texts, align, align_texts
from tieng.score.confusions import commonest_errors, substitutions_by_part
from tieng.score.matching import Matched, ScoredFile, match, some
from tieng.score.significance import CONFIDENCE, interval, paired_p_value, resampled_sums
from tieng.text.clean import plain_words
from tieng.text.syllable import fold_spelling, restyle

SPEECH_WEIGHT, EMOTION_WEIGHT = 0.7, 0.3
COMMONEST = 15
FIGURES = {
    "syer": "SyER",
    "syer_tone_folded": "SyER, tone placement folded",
    "syer_folded": "SyER, tone placement and i/y folded",
    "acc_ser": "ACC_SER",
    "score": "Score",
}
VLSP_FIGURES = ("syer", "acc_ser", "score")
# What is counted for each utterance. Every figure is a function of these columns' sums.
SYLLABLES, ERRORS, TONE_FOLDED, FOLDED, NEUTRAL, NEUTRAL_RIGHT, NEGATIVE, NEGATIVE_RIGHT = range(8)


def figures_of(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Each figure from sums of shape (..., columns); NaN where there is nothing to divide by."""

    def rate(part: int, whole: int) -> np.ndarray:
        return sums[..., part] / np.where(sums[..., whole] > 0, sums[..., whole], np.nan)

    syer = rate(ERRORS, SYLLABLES)
    acc_ser = (rate(NEUTRAL_RIGHT, NEUTRAL) + rate(NEGATIVE_RIGHT, NEGATIVE)) / 2
    score = SPEECH_WEIGHT * (1 - syer) + EMOTION_WEIGHT * acc_ser
    rates = (syer, rate(TONE_FOLDED, SYLLABLES), rate(FOLDED, SYLLABLES), acc_ser, score)
    return dict(zip(FIGURES, rates, strict=True))


def _number(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


@dataclass(frozen=True)
class Scores:
    """One hypothesis against its reference. `rivals` are further hypotheses to compare it with."""

    reference: Path
    hypothesis: Path
    matched: Matched
    alignment: Alignment
    tallies: np.ndarray  # (utterances, columns)
    notes: list[str]
    rivals: "Sequence[Scores]" = ()

    @cached_property
    def figures(self) -> dict[str, float | None]:
        return {name: _number(value) for name, value in figures_of(self.tallies.sum(axis=0)).items()}

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """None also for a single utterance, from which nothing can be resampled."""
        resampled = figures_of(resampled_sums(self.tallies))
        return {
            name: None if value is None or len(self.tallies) < 2 else interval(resampled[name])
            for name, value in self.figures.items()
        }

    def groups(self, column: str) -> dict[str, dict[str, Any]]:
        """The figures of each speaker or each source."""
        written = [getattr(label, column) for label in self.matched.labels]
        if not any(written):
            return {}
        written = [name or "(none)" for name in written]
        places = {name: place for place, name in enumerate(sorted(set(written)))}
        members = np.array([places[name] for name in written])
        sums = np.stack([np.bincount(members, tally) for tally in self.tallies.T], axis=1)
        sizes, figures = np.bincount(members), figures_of(sums)
        return {
            name: {"utterances": int(sizes[place]), "syllables": int(sums[place, SYLLABLES])}
            | {figure: _number(figures[figure][place]) for figure in VLSP_FIGURES}
            for name, place in places.items()
        }

    def emotion_confusion(self) -> dict[str, dict[str, int]] | None:
        """For each true class, how often each answer was given."""
        if not self.tallies[:, [NEUTRAL, NEGATIVE]].any():
            return None
        pairs = Counter(zip(self.matched.true_emotions, self.matched.emotions, strict=True))
        answers = (*EMOTIONS, None)
        return {true: {answer or "none": pairs[true, answer] for answer in answers} for true in EMOTIONS}

    def emotion_rates(self) -> dict[str, float | None]:
        """Plain accuracy, and the two recalls of which ACC_SER is the mean."""
        sums = self.tallies.sum(axis=0)
        parts: dict[str, Any] = {
            "emotion_accuracy": (
                sums[[NEUTRAL_RIGHT, NEGATIVE_RIGHT]].sum(),
                sums[[NEUTRAL, NEGATIVE]].sum(),
            ),
            "neutral_recall": sums[[NEUTRAL_RIGHT, NEUTRAL]],
            "negative_recall": sums[[NEGATIVE_RIGHT, NEGATIVE]],
        }
        return {name: float(right / count) if count else None for name, (right, count) in parts.items()}

    @cached_property
    def _json(self) -> dict[str, Any]:
        transcribed = self.figures["syer"] is not None
        counts = {
            name: count if transcribed else None for name, count in asdict(self.alignment.total).items()
        }
        return {
            **self.figures,
            **self.emotion_rates(),
            **counts,
            "utterances": len(self.tallies),
            "missing": self.matched.missing,
            "intervals": {name: bounds and list(bounds) for name, bounds in self.intervals.items()},
            "substitutions_by_part": substitutions_by_part(self.alignment) if transcribed else None,
            "commonest": commonest_errors(self.alignment, COMMONEST) if transcribed else None,
            "emotion_confusion": self.emotion_confusion(),
            "by_speaker": self.groups("speaker"),
            "by_source": self.groups("source"),
            "notes": self.notes,
            "second": self.rivals[0].to_json() if self.rivals else None,
            "comparison": compare(self, self.rivals[0]) if self.rivals else None,
            "others": [rival.to_json() | {"comparison": compare(self, rival)} for rival in self.rivals[1:]],
        }

    def to_json(self) -> dict[str, Any]:
        return dict(self._json)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some takes a sixth of the time on a large set."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def score_files(
    reference: Path,
    hypothesis: Path,
    *others: Path,
    emotion_names: Mapping[str, str] | None = None,
) -> Scores:
    """Score a hypothesis, and compare it with each of the others."""
    said = ScoredFile.read(reference)
    scores = _score(match(said, ScoredFile.read(hypothesis), emotion_names), reference, hypothesis)
    rivals = [_score(match(said, ScoredFile.read(path), emotion_names), reference, path) for path in others]
    for rival in rivals:
        if rival.matched.spans != scores.matched.spans:
            raise TiengError(
                f"to compare {hypothesis} with {rival.hypothesis} against an STM, give both or neither as CTM"
            )
    return replace(scores, rivals=rivals)


def _score(matched: Matched, reference: Path, hypothesis: Path) -> Scores:
    notes = list(matched.notes)
    if matched.missing:
        notes.append(
            f"{len(matched.missing):,} of the reference's files missing from {hypothesis.name}, "
            f"counted as deleted and as a wrong emotion: {some(matched.missing)}"
        )
    try:
        alignment = _align_transcripts(matched, notes)
    except TiengError as error:
        raise TiengError(f"{reference} against {hypothesis}: {error}") from None
    tone_folded = _folded_errors(alignment, lambda word: restyle(word, "hoà"))
    speech = [
        alignment.reference.lengths,
        alignment.errors,
        tone_folded,
        _folded_errors(alignment, fold_spelling),
    ]
    tallies = np.stack([*speech, *_emotion_tallies(matched, notes)], axis=1)
    if not tallies[:, [SYLLABLES, NEUTRAL, NEGATIVE]].any():
        raise TiengError(f"{reference} and {hypothesis} leave nothing to score: {'; '.join(notes)}")
    return Scores(reference, hypothesis, matched, alignment, tallies, notes)


def _align_transcripts(matched: Matched, notes: list[str]) -> Alignment:
    said, heard = [label.text or "" for label in matched.labels], matched.texts
    for side, texts in (("reference", any(map(plain_words, said))), ("hypothesis", set(heard) != {None})):
        if not texts:
            notes.append(f"no SyER: the {side} has no transcripts")
            return align([()] * len(said), [()] * len(said))
    alignment = align(_words(said), _words(heard))
    if empty := np.count_nonzero(alignment.reference.lengths == 0):
        notes.append(f"{empty:,} of the reference's transcripts are empty; words heard there are insertions")
    return alignment


def _words(texts: Iterable[str | None]) -> Iterator[list[str]]:
    """`plain_words` of each text. Most hold only words that have come out of it before, and skip it."""
    plain: set[str] = set()
    for text in texts:
        words = text.split() if text else []
        if text and not plain.issuperset(words):
            words = plain_words(text)
            plain.update(words)
        yield words


def _folded_errors(alignment: Alignment, fold: Callable[[str], str]) -> np.ndarray:
    """Each utterance's errors when words that `fold` makes equal count as equal."""
    firsts: dict[str, int] = {}
    merged = np.array(
        [firsts.setdefault(fold(word), id) for id, word in enumerate(alignment.vocabulary)], np.int32
    )
    sides = alignment.reference, alignment.hypothesis
    # An utterance without any word that was merged into another would align as before.
    changed = np.any([side.tally(merged[side.ids] != side.ids) for side in sides], axis=0)
    changed &= alignment.errors > 0
    folded = (Texts(merged[side.ids], side.lengths).select(changed) for side in sides)
    errors = alignment.errors.copy()
    errors[changed] = align_texts(alignment.vocabulary, *folded).errors
    return errors


def _emotion_tallies(matched: Matched, notes: list[str]) -> Sequence[np.ndarray]:
    true, answered = np.array(matched.true_emotions, object), np.array(matched.emotions, object)
    classes = [emotion for emotion in EMOTIONS if emotion in true]
    if not classes or not any(matched.emotions):
        notes.append(f"no ACC_SER: the {'hypothesis' if classes else 'reference'} has no emotion labels")
        return [np.zeros(len(true), int)] * 4
    if len(classes) == 1:
        notes.append(f"no ACC_SER: it averages over both classes, and the reference has only '{classes[0]}'")
    if unlabelled := matched.true_emotions.count(None):
        notes.append(
            f"ACC_SER leaves out {unlabelled:,} that the reference calls neither neutral nor negative"
        )
    return [tally for name in EMOTIONS for tally in (true == name, (true == name) & (true == answered))]


def compare(first: Scores, second: Scores) -> dict[str, dict[str, Any]]:
    """For each figure that both have: second minus first, its interval, and a paired test."""
    both = np.concatenate([first.tallies, second.tallies], axis=1)
    resampled = [figures_of(half) for half in np.split(resampled_sums(both), 2, axis=1)]
    # Both systems share the denominators, so an utterance's effect is that of swapping it alone.
    sums = first.tallies.sum(axis=0)
    swapped = figures_of(sums + second.tallies - first.tallies)
    comparison = {}
    for name in VLSP_FIGURES:
        ours, theirs = first.figures[name], second.figures[name]
        if ours is None or theirs is None:
            continue
        p_value = paired_p_value(swapped[name] - ours)
        ahead = "second" if (theirs < ours) == (name == "syer") else "first"
        comparison[name] = {
            "difference": theirs - ours,
            "interval": list(interval(resampled[1][name] - resampled[0][name])) if len(both) > 1 else None,
            "p_value": p_value,
            "better": ahead if p_value < 1 - CONFIDENCE else None,
        }
    return comparison

"""Choosing each syllable of a confusion network by a weighted vote."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from tieng.decode.confidence import LIMIT
from tieng.decode.confusion import Slot, line_up
from tieng.formats.hypotheses import Vote
from tieng.score.align import align
from tieng.score.choice import cautious_choice

type Hypotheses = Sequence[Sequence[Vote] | None]  # of one utterance; None from a system that lacks it

# A system's vote is the log odds that it is right against one wrong word, and this many wrong words compete.
RIVALS = 3.0
CONFIDENCE_WEIGHT, NO_WORD_SHARE = 0.6, 0.7
USUAL_ERROR, ERROR_RANGE = 0.25, (0.02, 0.74)
PRIOR_STRENGTH = 4.0  # how firmly the fit on dev is held to the estimate from each system's error rate
SAMPLED_UTTERANCES = 2000


@dataclass(frozen=True)
class Voter:
    weights: np.ndarray  # (systems, 3): for a word, for its confidence, and for having no word
    usual: Sequence[float]  # each system's mean log odds of confidence

    @classmethod
    def from_errors(cls, errors: Sequence[float], utterances: Sequence[Hypotheses]) -> "Voter":
        rates = np.clip(errors, *ERROR_RANGE)
        # Of equals the first wins.
        votes = np.log(RIVALS * (1 - rates) / rates) - 1e-6 * np.arange(len(rates))
        weights = np.stack([votes, np.full_like(votes, CONFIDENCE_WEIGHT), NO_WORD_SHARE * votes], 1)
        return cls(weights, [fmean([*map(_log_odds, each)] or [0]) for each in _confidences(utterances)])

    def combine(self, hypotheses: Hypotheses) -> list[Vote]:
        """Each word's confidence is its share of the vote."""
        words = []
        for slot, present in self._slots(hypotheses):
            candidates, features = self.candidates(slot, present)
            scores = (features * self.weights).sum((1, 2))
            if winner := candidates[scores.argmax()]:
                # A word that no system wrote, with no vote, is a rival too.
                share = 1 / (np.exp(scores - scores.max()).sum() + RIVALS * np.exp(-scores.max()))
                span = next((vote.span for vote in (winner, *slot) if vote and vote.span), None)
                words.append(Vote(winner.text, span, round(min(float(share), 1 - LIMIT), 3)))
        return words

    def _slots(self, hypotheses: Hypotheses) -> Iterator[tuple[Slot, list[int]]]:
        """With the systems that the slot's entries come from, best first."""
        order = np.argsort(-self.weights[:, 0], kind="stable").tolist()
        present = [
            system for system in order if hypotheses[system] is not None and self.weights[system].any()
        ]
        present = present or [system for system in order if hypotheses[system] is not None][:1]
        for slot in line_up([hypotheses[system] or () for system in present]):
            yield slot, present

    def candidates(self, slot: Slot, present: Sequence[int]) -> tuple[Slot, np.ndarray]:
        """The different entries, and what each gets from each system: (candidates, systems, 3)."""
        keys = [vote and vote.key for vote in slot]
        distinct = list(dict.fromkeys(keys))
        features = np.zeros((len(distinct), *self.weights.shape))
        for system, key, vote in zip(present, keys, slot, strict=True):
            sure = (
                _log_odds(vote.confidence) - self.usual[system] if vote and vote.confidence is not None else 0
            )
            features[distinct.index(key), system] = (1, sure, 0) if vote else (0, 0, 1)
        return [slot[keys.index(key)] for key in distinct], features


def estimate_voter(utterances: Sequence[Hypotheses]) -> Voter:
    """A system's error rate shows in its confidences, or in its distance from the rest."""
    utterances = utterances[:: 1 + len(utterances) // SAMPLED_UTTERANCES]
    systems = len(utterances[0])
    errors = [USUAL_ERROR] * systems
    # Related systems agree in their errors, so confidences count first.
    if all(confidences := _confidences(utterances)):
        errors = [1 - fmean(each) for each in confidences]
    elif systems > 2:
        pairs = list(combinations(range(systems), 2))
        # Where two systems err independently, their shares of right words multiply to their agreement.
        agreements = [math.log(max(1 - _disagreement(utterances, *pair), 0.05)) for pair in pairs]
        members = [[system in pair for system in range(systems)] for pair in pairs]
        errors = list(1 - np.exp(np.linalg.lstsq(np.array(members, float), agreements)[0]))
    return Voter.from_errors(errors, utterances)


def fit_voter(utterances: Sequence[Hypotheses], said: Sequence[Sequence[Vote]]) -> Voter:
    """The weights that make dev's right words likeliest. The best system stands alone unless they beat it."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    alone = [
        _errors(said, [each[system] or () for each in utterances]) for system in range(len(utterances[0]))
    ]
    syllables = max(sum(map(len, said)), 1)
    prior = Voter.from_errors([errors.sum() / syllables for errors in alone], utterances)
    contests = list(_contests(prior, utterances, said))
    features = np.zeros((len(contests), len(alone) + 1, prior.weights.size))
    is_open = np.zeros(features.shape[:2], bool)
    for row, (candidates, _) in enumerate(contests):
        features[row, : len(candidates)] = candidates.reshape(len(candidates), -1)
        is_open[row, : len(candidates) + 1] = True  # the last is a word that no system wrote
    right = np.arange(len(contests)), np.array([place for _, place in contests], int)
    rivals = np.where(is_open, math.log(RIVALS) * ~features.any(2), -np.inf)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shares, away = softmax(features @ weights + rivals, 1), weights - prior.weights.ravel()
        slope = np.einsum("sc,scw->w", shares, features) - features[right].sum(0)
        return -np.log(shares[right]).sum() + PRIOR_STRENGTH * away @ away, slope + 2 * PRIOR_STRENGTH * away

    found = minimize(loss, prior.weights.ravel(), jac=True, bounds=[(0, None)] * prior.weights.size).x
    fitted, best = (
        replace(prior, weights=found.reshape(-1, 3)),
        int(np.argmin([each.sum() for each in alone])),
    )
    if cautious_choice([alone[best], _errors(said, list(map(fitted.combine, utterances)))]):
        return fitted
    return replace(prior, weights=prior.weights * (np.arange(len(alone)) == best)[:, None])


def _contests(
    voter: Voter, utterances: Sequence[Hypotheses], references: Sequence[Sequence[Vote]]
) -> Iterator[tuple[np.ndarray, int]]:
    """Each slot's candidates, and the place of the right one; one past the last if none is."""
    order = np.argsort(-voter.weights[:, 0], kind="stable").tolist()
    for hypotheses, reference in zip(utterances, references, strict=True):
        present = [system for system in order if hypotheses[system] is not None]
        for *slot, right in line_up([*(hypotheses[system] or () for system in present), reference]):
            if any(slot):
                candidates, features = voter.candidates(slot, present)
                keys = [vote and vote.key for vote in (*candidates, right)]
                yield features, keys.index(keys[-1])


def _errors(references: Sequence[Sequence[Vote]], hypotheses: Sequence[Sequence[Vote]]) -> np.ndarray:
    return align(*(map(_keys, side) for side in (references, hypotheses))).errors


def _disagreement(utterances: Sequence[Hypotheses], one: int, other: int) -> float:
    pairs = [(_keys(a), _keys(b)) for each in utterances if (a := each[one]) and (b := each[other])]
    errors = align((a for a, _ in pairs), (b for _, b in pairs)).errors.sum()
    return float(2 * errors / max(sum(len(a) + len(b) for a, b in pairs), 1))


def _keys(words: Sequence[Vote]) -> list[str]:
    return [word.key for word in words]


def _confidences(utterances: Sequence[Hypotheses]) -> list[list[float]]:
    return [
        [word.confidence for words in system for word in words or () if word.confidence is not None]
        for system in zip(*utterances, strict=True)
    ]


def _log_odds(chance: float) -> float:
    chance = min(max(chance, LIMIT), 1 - LIMIT)
    return math.log(chance / (1 - chance))

"""Greedy and beam search over many utterances at once. Each frame emits a blank or one token.

A row is one live hypothesis. Rows of one utterance are adjacent, and no row sees another utterance's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

BLANK = 0
# Extensions per place in the beam that are shown to the language model.
CANDIDATES_PER_PLACE = 2
HASH_MULTIPLIER = 6364136223846793005


class Heads(Protocol):
    context: int

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        """(rows, context) last tokens -> (rows, joiner_dim)"""

    def join(self, encoded: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """(rows, joiner_dim) twice -> (rows, units) logits"""


class Scorer(Protocol):
    """Scores added to the acoustic ones, as an automaton over tokens."""

    def starts(self, utterances: int) -> Sequence[int]: ...

    def advance(self, states: list[int], tokens: list[int]) -> tuple[Sequence[int], Sequence[float]]: ...

    def favoured(self, states: list[int]) -> tuple[Sequence[int], Sequence[int], float] | None:
        """Rows and tokens that are tried even if they sound less likely, by up to so much."""

    def finish(self, state: int) -> float: ...


@dataclass(frozen=True)
class Hypothesis:
    tokens: Sequence[int]
    frames: Sequence[int]
    log_probs: Sequence[float]  # of each token, acoustic only
    score: float


class _Frames:
    """The encoder's outputs end to end."""

    def __init__(self, encoded: Sequence[np.ndarray]) -> None:
        self.lengths = np.array([len(item) for item in encoded])
        self.offsets = np.cumsum(self.lengths) - self.lengths
        self.values = np.concatenate(encoded)


def _start(heads: Heads, count: int) -> tuple[np.ndarray, np.ndarray]:
    contexts = np.full((count, heads.context), -1, np.int64)
    contexts[:, -1] = BLANK
    return contexts, heads.predict(contexts[:1]).repeat(count, 0)


def _extend(
    heads: Heads, contexts: np.ndarray, predicted: np.ndarray, rows: np.ndarray, tokens: np.ndarray
) -> None:
    contexts[rows] = extended = np.concatenate([contexts[rows, 1:], tokens[:, None]], 1)
    predicted[rows] = heads.predict(extended)


def greedy_search(heads: Heads, encoded: Sequence[np.ndarray], banned: Sequence[int]) -> list[Hypothesis]:
    frames = _Frames(encoded)
    contexts, predicted = _start(heads, len(encoded))
    chosen, log_probs = np.zeros(len(frames.values), np.int64), np.zeros(len(frames.values), np.float32)
    for time in range(frames.lengths.max()):
        live = np.flatnonzero(frames.lengths > time)
        places = frames.offsets[live] + time
        logits = heads.join(frames.values[places], predicted[live])
        logits[:, banned] = -np.inf
        chosen[places] = best = logits.argmax(1)
        if len(rows := best.nonzero()[0]):
            logits = logits[rows]
            log_probs[places[rows]] = -np.log(np.exp(logits - logits.max(1, keepdims=True)).sum(1))
            _extend(heads, contexts, predicted, live[rows], best[rows])
    found = []
    for tokens, scores in zip(
        *(np.split(item, frames.offsets[1:]) for item in (chosen, log_probs)), strict=True
    ):
        times = tokens.nonzero()[0]
        found.append(Hypothesis(tokens[times].tolist(), times.tolist(), scores[times].tolist(), scores.sum()))
    return found


def beam_search(
    heads: Heads,
    encoded: Sequence[np.ndarray],
    banned: Sequence[int],
    scorer: Scorer,
    beam: int,
    margin: float,
    internal_weight: float = 0.0,
) -> list[Iterator[Hypothesis]]:
    """Each utterance's hypotheses, best first. Those more than `margin` below the best are dropped.

    `internal_weight` subtracts the transducer's internal LM, which would count the language twice.
    """
    frames, count = _Frames(encoded), len(encoded)
    contexts, predicted = _start(heads, count)
    owner = np.arange(count)
    score: np.ndarray = np.zeros(count)
    key, state, node = owner.copy(), np.array(scorer.starts(count)), np.full(count, -1)
    trail, endings = _Trail(), set(frames.lengths.tolist())
    finished: list[list[tuple[float, int]]] = [[] for _ in range(count)]
    for time in range(frames.lengths.max()):
        logits = heads.join(frames.values[frames.offsets[owner] + time], predicted)
        logits[:, banned] = -np.inf
        peak = logits.max(1)
        shares = logits - peak[:, None]
        normaliser = peak + np.log(np.exp(shares, out=shares).sum(1))
        base, best = score - normaliser, np.full(count, -np.inf)
        np.maximum.at(best, owner, base + peak)
        floor = (best[owner] - margin - base).astype(np.float32)
        hoped = logits
        if favoured := scorer.favoured(state.tolist()):
            (hoped := logits.copy())[favoured[:2]] += favoured[2]
        row, token = np.divmod(np.flatnonzero(hoped >= floor[:, None]), logits.shape[1])
        kept = _best(owner[row], base[row] + hoped[row, token], beam * CANDIDATES_PER_PLACE)
        row, token = row[kept], token[kept]
        score = base[row] + logits[row, token]
        state, key = state[row], key[row]
        if len(new := token.nonzero()[0]):
            state[new], gains = scorer.advance(state[new].tolist(), token[new].tolist())
            score[new] += gains
            if internal_weight:
                score[new] -= internal_weight * _internal_lm(heads, frames, predicted, row[new], token[new])
            key[new] = (key[new] * HASH_MULTIPLIER ^ key[new] >> 32) + token[new] * count
            # Paths that spell the same tokens pool their probability, under the likeliest one's times.
            order = np.lexsort((-score, key))
            heads_of_runs = _run_starts(key[order])
            kept, score = order[heads_of_runs], np.logaddexp.reduceat(score[order], heads_of_runs)
            winners = _best(owner[row[kept]], score, beam)
            kept, score = kept[winners], score[winners]
            row, token, state, key = row[kept], token[kept], state[kept], key[kept]
        owner, node, contexts, predicted = owner[row], node[row], contexts[row], predicted[row]
        if len(new := token.nonzero()[0]):
            log_probs = logits[row[new], token[new]] - normaliser[row[new]]
            node[new] = trail.add(node[new], token[new], time, log_probs)
            _extend(heads, contexts, predicted, new, token[new])
        if time + 1 in endings:
            live = frames.lengths[owner] > time + 1
            for index in np.flatnonzero(~live):
                finished[owner[index]].append((score[index] + scorer.finish(state[index]), node[index]))
            rows = (owner, score, key, state, node, contexts, predicted)
            owner, score, key, state, node, contexts, predicted = (column[live] for column in rows)
    return [(trail.follow(*end) for end in sorted(ends, reverse=True)) for ends in finished]


def _internal_lm(
    heads: Heads, frames: _Frames, predicted: np.ndarray, rows: np.ndarray, tokens: np.ndarray
) -> np.ndarray:
    """The log probability of each row's token when the joiner hears nothing."""
    distinct, places = np.unique(rows, return_inverse=True)
    logits = heads.join(np.zeros((len(distinct), frames.values.shape[1]), np.float32), predicted[distinct])
    logits = logits[:, 1:] - logits[:, 1:].max(1, keepdims=True)  # without the blank
    return logits[places, tokens - 1] - np.log(np.exp(logits).sum(1))[places]


def _run_starts(values: np.ndarray) -> np.ndarray:
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes.nonzero()[0]


def _best(owner: np.ndarray, score: np.ndarray, limit: int) -> np.ndarray:
    """The indices of each owner's `limit` highest scores, grouped by owner."""
    order = np.lexsort((-score, owner))
    owner = owner[order]
    return order[np.arange(len(owner)) - owner.searchsorted(owner) < limit]


class _Trail:
    """Every token that entered the beam, each with a link to the one before it."""

    def __init__(self) -> None:
        self.parents: list[int] = []
        self.tokens: list[int] = []
        self.frames: list[int] = []
        self.log_probs: list[float] = []

    def add(self, parents: np.ndarray, tokens: np.ndarray, frame: int, log_probs: np.ndarray) -> np.ndarray:
        self.parents += parents.tolist()
        self.tokens += tokens.tolist()
        self.frames += [frame] * len(tokens)
        self.log_probs += log_probs.tolist()
        return np.arange(len(self.tokens) - len(tokens), len(self.tokens))

    def follow(self, score: float, node: int) -> Hypothesis:
        nodes = []
        while node >= 0:
            nodes.append(node)
            node = self.parents[node]
        nodes.reverse()
        tokens, frames = [self.tokens[node] for node in nodes], [self.frames[node] for node in nodes]
        return Hypothesis(tokens, frames, [self.log_probs[node] for node in nodes], score)

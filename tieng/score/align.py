"""Word alignment with sclite's costs and sclite's choice among ties, for many utterances at once.

sclite charges 3 for an insertion or a deletion and 4 for a substitution. Set against deleting and
inserting everything, a correct word saves 6 and a substitution 2. Maximising that saving makes gaps
free, so a row of the table is a running maximum, which NumPy computes for a whole batch in one call.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from tieng.errors import TiengError

MAX_WORDS = 100_000  # in one utterance, about 7 hours of speech; time grows with the square
BATCH_CELLS = 1 << 21  # small enough to stay in the processor's cache
STRIPE_CELLS = 1 << 25  # a larger table is never held whole
INSERTED = -1


@dataclass(frozen=True)
class Texts:
    """Utterances as word ids, laid end to end."""

    ids: np.ndarray  # (words,)
    lengths: np.ndarray  # (utterances,)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def span(self, utterance: int) -> range:
        return range(self.starts[utterance], self.starts[utterance] + self.lengths[utterance])

    def tally(self, flags: np.ndarray) -> np.ndarray:
        """How many words of each utterance are flagged."""
        running = np.concatenate([[0], np.cumsum(flags)])
        return running[self.starts + self.lengths] - running[self.starts]

    def select(self, keep: np.ndarray) -> "Texts":
        return Texts(self.ids[np.repeat(keep, self.lengths)], self.lengths[keep])

    def padded(self, batch: np.ndarray) -> np.ndarray:
        """(longest, batch). What follows an utterance's end is arbitrary, and never looked at."""
        positions = np.arange(self.lengths[batch].max())[:, None] + self.starts[batch]
        return self.ids.take(positions, mode="clip")


@dataclass(frozen=True)
class ErrorCounts:
    syllables: int
    substitutions: int
    deletions: int
    insertions: int

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        """SyER. Against an empty reference, the number of insertions."""
        return self.errors / max(self.syllables, 1)


@dataclass(frozen=True)
class Alignment:
    vocabulary: list[str]
    reference: Texts
    hypothesis: Texts
    partners: np.ndarray  # for each hypothesis word, the position of its reference word, or INSERTED

    @cached_property
    def expected(self) -> np.ndarray:
        """For each hypothesis word, the id of its reference word, or INSERTED."""
        return np.append(self.reference.ids, INSERTED)[self.partners]

    @cached_property
    def correct(self) -> np.ndarray:
        return self.expected == self.hypothesis.ids

    @cached_property
    def counts(self) -> np.ndarray:
        """(utterances, 4), in the order of ErrorCounts."""
        paired = self.hypothesis.tally(self.partners != INSERTED)
        substituted = paired - self.hypothesis.tally(self.correct)
        said, heard = self.reference.lengths, self.hypothesis.lengths
        return np.stack([said, substituted, said - paired, heard - paired], axis=1)

    @cached_property
    def errors(self) -> np.ndarray:
        return self.counts[:, 1:].sum(axis=1)

    @property
    def total(self) -> ErrorCounts:
        return ErrorCounts(*self.counts.sum(axis=0).tolist())

    def pairs(self, utterance: int) -> Iterator[tuple[str | None, str | None]]:
        """One utterance as (reference word, hypothesis word), with None facing a gap."""
        span = self.reference.span(utterance)
        said = [self.vocabulary[word] for word in self.reference.ids[span]]
        done = 0
        for position in self.hypothesis.span(utterance):
            heard = self.vocabulary[self.hypothesis.ids[position]]
            if self.partners[position] == INSERTED:
                yield None, heard
                continue
            partner = self.partners[position] - span.start
            yield from ((deleted, None) for deleted in said[done:partner])
            yield said[partner], heard
            done = partner + 1
        yield from ((deleted, None) for deleted in said[done:])


def align(references: Iterable[Sequence[str]], hypotheses: Iterable[Sequence[str]]) -> Alignment:
    """Align lists of words pair by pair. Words are compared exactly as given."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    reference, hypothesis = _encode(references, ids), _encode(hypotheses, ids)
    return align_texts(list(ids), reference, hypothesis)


def count_errors(references: Iterable[Sequence[str]], hypotheses: Iterable[Sequence[str]]) -> ErrorCounts:
    return align(references, hypotheses).total


def correct_words(
    references: Iterable[Sequence[str]], hypotheses: Iterable[Sequence[str]]
) -> list[list[bool]]:
    """For each word of each hypothesis, whether it is correct."""
    alignment = align(references, hypotheses)
    heard = alignment.hypothesis
    return [alignment.correct[heard.span(utterance)].tolist() for utterance in range(len(heard.lengths))]


def align_texts(vocabulary: list[str], reference: Texts, hypothesis: Texts) -> Alignment:
    if len(reference.lengths) != len(hypothesis.lengths):
        raise ValueError(f"{len(reference.lengths)} references for {len(hypothesis.lengths)} hypotheses")
    partners = np.full(len(hypothesis.ids), INSERTED)
    for batch in _batches(reference.lengths, hypothesis.lengths):
        said_starts, heard_starts = reference.starts[batch], hypothesis.starts[batch]
        for member, said, heard in _trace(reference, hypothesis, batch):
            partners[heard_starts[member] + heard] = said_starts[member] + said
    return Alignment(vocabulary, reference, hypothesis, partners)


def _encode(utterances: Iterable[Sequence[str]], ids: defaultdict[str, int]) -> Texts:
    words: list[int] = []
    lengths = []
    lookup = ids.__getitem__
    for utterance in utterances:
        words += map(lookup, utterance)
        lengths.append(len(utterance))
    if max(lengths, default=0) > MAX_WORDS:
        raise TiengError(
            f"an utterance has {max(lengths):,} words, and at most {MAX_WORDS:,} can be aligned in one "
            "piece; split it into the segments of an STM reference and score a CTM against that"
        )
    return Texts(np.array(words, dtype=np.int32), np.array(lengths, dtype=np.int64))


def _batches(said: np.ndarray, heard: np.ndarray) -> Iterator[np.ndarray]:
    """Indices of utterances of like length. One with an empty side has nothing to pair."""
    pending = np.flatnonzero((said > 0) & (heard > 0))
    longer = np.maximum(said, heard)[pending]
    buckets = (3 * np.log2(longer)).astype(int)  # three to each doubling of the length
    for bucket in np.flatnonzero(np.bincount(buckets)):
        members = pending[buckets == bucket]
        size = max(1, BATCH_CELLS // (said[members].max() * heard[members].max()))
        for first in range(0, len(members), size):
            yield members[first : first + size]


def _fill(top_row: np.ndarray, said: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """The best savings, halved: (len(said) + 1, len(heard) + 1, batch), from `top_row` down."""
    table = np.empty((len(said) + 1, *top_row.shape), dtype=top_row.dtype)
    table[0], table[:, 0] = top_row, top_row[0]
    for above, row, word in zip(table, table[1:, 1:], said, strict=False):
        np.add(above[:-1], _saving(word, heard), out=row)
        np.maximum(row, above[1:], out=row)
        np.maximum.accumulate(row, axis=0, out=row)
    return table


def _saving(said: np.ndarray, heard: np.ndarray) -> np.ndarray:
    return (said == heard).view(np.uint8) * 2 + 1


def _diagonals(said: np.ndarray, heard: np.ndarray) -> tuple[int, int]:
    """Bounds on column minus row along any best path, for a batch of one.

    No edit costs over 4 and a gap costs 3, so the plain edit distance limits the number of gaps.
    """
    from rapidfuzz.distance import Levenshtein  # only long recordings wait for the import

    gaps = 4 * Levenshtein.distance(said[:, 0].tolist(), heard[:, 0].tolist()) // 3
    surplus = len(heard) - len(said)
    return (surplus - gaps) // 2, (surplus + gaps) // 2


def _trace(reference: Texts, hypothesis: Texts, batch: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Walk back from the utterances' ends; yield (member of the batch, reference word, hypothesis word)."""
    said, heard = reference.padded(batch), hypothesis.padded(batch)
    rows, columns = reference.lengths[batch], hypothesis.lengths[batch]
    # Only the top row of each stripe is kept. The stripe is filled again when the walk reaches it.
    height = max(1, STRIPE_CELLS // heard.size)
    tops = range(0, len(said), height)
    low, high = _diagonals(said, heard) if len(tops) > 1 and len(batch) == 1 else (-len(said), len(heard))
    top_rows = [np.zeros((len(heard) + 1, len(batch)), dtype=np.min_scalar_type(3 * len(heard) + 3))]

    def stripe(top: int, top_row: np.ndarray) -> tuple[int, np.ndarray]:
        """Its first column and its table. Cells off the best paths may come out too low, harmlessly."""
        left, right = max(0, top + low - 1), min(columns.max(), top + height + high)
        return left, _fill(top_row[left : right + 1], said[top : top + height], heard[left:right])

    for top in tops[:-1]:
        left, table = stripe(top, top_rows[-1])
        top_rows.append(top_rows[-1].copy())
        top_rows[-1][left : left + table.shape[1]] = table[-1]
    for top in reversed(tops):
        left, table = stripe(top, top_rows.pop())
        while (member := np.flatnonzero((rows > top) & (columns > 0))).size:
            i, j = rows[member] - 1, columns[member] - 1
            row, column = i - top, j - left
            here = table[row + 1, column + 1, member]
            # Among ties sclite takes a pair first, then an insertion, then a deletion.
            paired = here == table[row, column, member] + _saving(said[i, member], heard[j, member])
            inserted = ~paired & (here == table[row + 1, column, member])
            yield member[paired], i[paired], j[paired]
            rows[member] = i + inserted
            columns[member] = j + ~(paired | inserted)

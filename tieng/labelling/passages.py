"""Finding what was heard in a text that may lack parts of it, and hold others. Time grows in a line."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from tieng.labelling.readings import is_number_word
from tieng.lm.script import Script, word_key
from tieng.transcript import Word

SEED_WORDS = 3  # so many equal words in a row start a passage
NEAREST_SEEDS = 4  # places on each side of the last passage's end that a seed is tried at
# A passage goes on over a difference of up to so many words on each side, if their counts are this close.
MAX_GAP, MAX_SURPLUS, MAX_NUMBER_SURPLUS = 5, 1, 4
MAX_GAP_SECONDS, MAX_DROPPED, SYLLABLE_SECONDS = 3.0, 3, 0.17
MIN_MATCHES, MIN_SHARE = 5, 0.6  # of equal words in a passage
# Differences, smallest first: words heard, and words of the text.
_GAPS = sorted(product(range(MAX_GAP + 1), repeat=2), key=lambda gap: (max(gap), abs(gap[0] - gap[1])))

type Match = tuple[int, int]  # a word that was heard, and its place in the text


def find_passages(heard: Sequence[Word], script: Script) -> Iterator[list[Match]]:
    """Each passage is a chain of equal words, with only small differences between them."""
    keys = [word_key(word.text) for word in heard]
    seeds: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place in range(len(script.keys) - SEED_WORDS + 1):
        seeds[tuple(script.keys[place : place + SEED_WORDS])].append(place)
    follower, at, free, reached = _Follower(heard, keys, script), 0, 0, 0
    while at < len(keys):
        places = seeds.get(tuple(keys[at : at + SEED_WORDS]), [])
        middle = bisect_left(places, reached)
        near = places[middle : middle + NEAREST_SEEDS] + places[max(middle - NEAREST_SEEDS, 0) : middle]
        if chain := max((follower.follow((at, place), 1, len(keys)) for place in near), key=len, default=[]):
            chain = follower.follow(chain[0], -1, free - 1)[:0:-1] + chain
            (first, start), (last, end) = chain[0], chain[-1]
            # A short passage may be chance, unless the text was due to go on there.
            least = SEED_WORDS if 0 <= start - reached <= 2 * MAX_GAP else MIN_MATCHES
            if len(chain) >= max(least, MIN_SHARE * (max(last - first, end - start) + 1)):
                yield chain
                at, free, reached = last, last + 1, end + 1
        at += 1


@dataclass(frozen=True)
class _Follower:
    heard: Sequence[Word]
    keys: Sequence[str]
    script: Script

    def follow(self, match: Match, step: int, stop: int) -> list[Match]:
        """The chain from a match, forwards or backwards, up to the heard word `stop`."""
        chain = [match]
        while found := next(self._next(*chain[-1], step, stop), None):
            chain.append(found)
        return chain

    def _next(self, at: int, place: int, step: int, stop: int) -> Iterator[Match]:
        for skipped, unread in _GAPS:
            there, later = at + step * (skipped + 1), place + step * (unread + 1)
            if not self._equal(there, later, step, stop):
                continue
            if skipped or unread:
                (first, last), (start, end) = sorted((at, there)), sorted((place, later))
                between = [
                    *(word.text for word in self.heard[first + 1 : last]),
                    *self.script.words[start + 1 : end],
                ]
                # Words that the recogniser dropped took time, unlike those that the reader left out.
                room = (self.heard[last].start - self.heard[first].start) / SYLLABLE_SECONDS - 1
                is_dropped = skipped < unread <= min(room, skipped + MAX_DROPPED)
                most = MAX_NUMBER_SURPLUS if all(map(is_number_word, between)) else MAX_SURPLUS
                if abs(skipped - unread) > most and not is_dropped:
                    continue
                if self.heard[last].start - self.heard[first].end > MAX_GAP_SECONDS:
                    continue
                # After a wider difference, one equal word may be chance.
                if max(skipped, unread) > 2 and not self._equal(there + step, later + step, step, stop):
                    continue
            yield there, later

    def _equal(self, at: int, place: int, step: int, stop: int) -> bool:
        return (
            step * (stop - at) > 0
            and 0 <= place < len(self.script.keys)
            and self.keys[at] == self.script.keys[place]
        )

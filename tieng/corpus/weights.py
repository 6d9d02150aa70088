"""How often each corpus of a training set is heard."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from tieng.corpus.manifest import Utterance
from tieng.errors import unknown_name

# By default a corpus's share of an epoch follows this power of its length, so a small one is not drowned.
EXPONENT, MAX_REPEATS = 0.5, 10.0


def corpus_repeats(utterances: Iterable[Utterance], weights: Mapping[str, float]) -> dict[str, float]:
    """The mean number of times that an epoch holds each corpus. An epoch stays as long as the whole set."""
    seconds: dict[str, float] = defaultdict(float)
    for item in utterances:
        seconds[item.corpus] += item.duration if item.text else 0
    longest = max(seconds.values())
    chosen = {
        corpus: 1.0 if weights else min((longest / length) ** (1 - EXPONENT), MAX_REPEATS)
        for corpus, length in seconds.items()
        if length
    }
    for name, weight in weights.items():
        if not (named := [corpus for corpus in chosen if name in _names(corpus)]):
            raise unknown_name(
                "corpus in data.weights", name, {n for corpus in chosen for n in _names(corpus)}
            )
        chosen |= dict.fromkeys(named, weight)
    scale = sum(seconds.values()) / sum(weight * seconds[corpus] for corpus, weight in chosen.items())
    return {corpus: round(weight * scale, 6) for corpus, weight in chosen.items()}


def _names(corpus: str) -> tuple[str, ...]:
    return corpus, PurePath(corpus).name, PurePath(corpus).stem

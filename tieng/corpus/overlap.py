"""Finds what a dev or test set shares with the training data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tieng.corpus.manifest import Utterance, read_utterances
from tieng.model.folder import file_digest
from tieng.text.syllable import restyle


@dataclass(frozen=True)
class Overlap:
    """Names of held-out utterances."""

    audio: list[str]
    sentences: list[str]


def sentence_key(text: str | None) -> int:
    """Equal for normalised sentences that differ at most in where tone marks stand."""
    return hash(tuple(restyle(word, "hoà") for word in (text or "").split()))


def find_overlap(train_folders: Iterable[Path], held_out_folder: Path) -> Overlap:
    """Audio counts as shared when the files are equal, byte for byte, and the stretches meet."""
    by_size: dict[int, list[Utterance]] = defaultdict(list)
    by_sentence: dict[int, list[str]] = defaultdict(list)
    for held in read_utterances(held_out_folder):
        by_size[_size(held.audio)].append(held)
        if held.text:
            by_sentence[sentence_key(held.text)].append(held.name)
    by_size.pop(0, None)
    by_digest: dict[str, list[Utterance]] = defaultdict(list)
    digest = lru_cache(maxsize=16)(file_digest)
    audio: set[str] = set()
    sentences = []
    for folder in train_folders:
        for utterance in read_utterances(folder):
            sentences += by_sentence.pop(sentence_key(utterance.text), [])
            if (size := _size(utterance.audio)) in by_size:  # only files of equal size are read
                while by_size[size]:
                    held = by_size[size].pop()
                    by_digest[digest(held.audio)].append(held)
                equal = by_digest.get(digest(utterance.audio), ())
                audio.update(held.name for held in equal if _meet(held, utterance))
    return Overlap(sorted(audio), sorted(sentences))


def _meet(one: Utterance, other: Utterance) -> bool:
    shared = min(one.start + one.duration, other.start + other.duration) - max(one.start, other.start)
    same_channel = one.channel == other.channel or None in (one.channel, other.channel)
    return same_channel and 2 * shared > min(one.duration, other.duration)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0

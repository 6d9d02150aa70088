"""LM text: written paragraphs in, one normalised sentence a line out, streamed and in parallel."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tieng.errors import TiengError
from tieng.text.lines import OPENERS, read_lines
from tieng.text.normalize import normalize_sentences
from tieng.text.syllable import all_syllables

BATCH_CHARACTERS = 500_000
# A held-out sentence this long counts as seen even inside a longer one; shorter ones meet by chance.
QUOTE_SYLLABLES = 6
MIN_VIETNAMESE_SHARE = 0.5  # below it a sentence is a foreign title, a citation or code


class HeldOut:
    """Dev and test sentences, indexed so that text can be searched for them as it streams by."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._sentences = frozenset(sentences)
        self._by_opening: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for sentence in self._sentences:
            if len(words := sentence.split()) >= QUOTE_SYLLABLES:
                self._by_opening[tuple(words[:QUOTE_SYLLABLES])].append(sentence)

    def found_in(self, sentences: Sequence[str], words: Sequence[str]) -> set[str]:
        """Those that occur in a paragraph, given both as sentences and as words."""
        found = set(self._sentences.intersection(sentences))
        if self._by_opening:
            runs = zip(*(words[start:] for start in range(QUOTE_SYLLABLES)), strict=False)
            for opening in filter(self._by_opening.__contains__, runs):
                text = f" {' '.join(sentences)} "
                found.update(quote for quote in self._by_opening[opening] if f" {quote} " in text)
        return found


@dataclass
class Batch:
    """A stretch of normalised text and what it holds."""

    sentences: list[str] = field(default_factory=list)
    words: Counter[str] = field(default_factory=Counter)
    held_out: set[str] = field(default_factory=set)

    def add(self, sentences: Sequence[str], words: Sequence[str], held_out: HeldOut) -> None:
        self.sentences += sentences
        self.words.update(words)
        self.held_out |= held_out.found_in(sentences, words)


def text_files(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the .txt, compressed and suffix-less files anywhere under the named folders."""
    files = []
    for path in paths:
        if not path.exists():
            raise TiengError(f"{path}: no such file or folder of LM text")
        found = sorted(file for file in path.rglob("*") if _is_text(file, path)) if path.is_dir() else [path]
        if not found:
            raise TiengError(f"{path} holds no .txt, .gz, .xz or .bz2 file of LM text")
        files += found
    return list({file.resolve(): file for file in files}.values())


def _is_text(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return file.is_file() and not hidden and file.suffix.lower() in ("", ".txt", *OPENERS)


def _batched(paragraphs: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for paragraph in paragraphs:
        batch.append(paragraph)
        size += len(paragraph) + 1
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _normalize_batch(paragraphs: list[str], held_out: HeldOut) -> Batch:
    batch = Batch()
    is_syllable = frozenset(all_syllables()).__contains__
    for paragraph in paragraphs:
        kept, kept_words = [], []
        for sentence in normalize_sentences(paragraph):
            words = sentence.split()
            if sum(map(is_syllable, words)) >= MIN_VIETNAMESE_SHARE * len(words):
                kept.append(sentence)
                kept_words += words
        batch.add(kept, kept_words, held_out)
    return batch


def normalized_batches(files: Sequence[Path], held_out: HeldOut, jobs: int) -> Iterator[Batch]:
    """The Vietnamese sentences of `files`, in order. Only a few batches are in memory at a time."""
    batches = _batched(chain.from_iterable(map(read_lines, files)))
    if jobs <= 1:
        yield from (_normalize_batch(paragraphs, held_out) for paragraphs in batches)
        return
    with ProcessPoolExecutor(jobs) as pool:
        pending: deque[Future[Batch]] = deque()
        for paragraphs in batches:
            pending.append(pool.submit(_normalize_batch, paragraphs, held_out))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

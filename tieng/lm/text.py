"""LM text: written paragraphs in, one normalised sentence a line out, streamed and in parallel."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count
from pathlib import Path

from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.text.lines import OPENERS, read_lines
from tieng.text.normalize import normalize_sentences
from tieng.text.syllable import split_syllable

BATCH_CHARACTERS = 500_000
# A held-out sentence this long counts as seen even inside a longer one; shorter ones meet by chance.
QUOTE_SYLLABLES = 7
# Cut text into runs of this many words, and one of them lies wholly inside the opening of any quote.
RUN_SYLLABLES = (QUOTE_SYLLABLES + 1) // 2
MIN_VIETNAMESE_SHARE = 0.5  # of the words; below it a sentence is a foreign title, a citation or code
# UTF-8 bytes a character. Vietnamese averages 1.3; only sentences outside this range need a closer look.
MIN_USUAL_BYTES, MAX_USUAL_BYTES = 1.2, 1.6


class HeldOut:
    """Dev and test sentences, indexed so that text can be searched for them as it streams by."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._sentences = frozenset(sentences)
        self._by_run: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for sentence in self._sentences:
            if len(words := sentence.split()) >= QUOTE_SYLLABLES:
                for start in range(RUN_SYLLABLES):
                    self._by_run[tuple(words[start : start + RUN_SYLLABLES])].append(sentence)

    def found_in(self, sentences: Sequence[str], words: Sequence[str]) -> set[str]:
        """Those that occur in a text, given both as sentences and as words."""
        found = set(self._sentences.intersection(sentences))
        runs = zip(*[iter(words)] * RUN_SYLLABLES, strict=False)
        for start in compress(count(step=RUN_SYLLABLES), map(self._by_run.__contains__, runs)):
            for quote in self._by_run[tuple(words[start : start + RUN_SYLLABLES])]:
                nearby = words[max(start - RUN_SYLLABLES, 0) : start + quote.count(" ") + 1]
                if f" {quote} " in f" {' '.join(nearby)} ":
                    found.add(quote)
        return found


@dataclass(frozen=True)
class Batch:
    """A stretch of normalised text, a sentence a line, and what it holds."""

    text: str
    sentences: int
    words: Counter[str]
    held_out: set[str]

    @classmethod
    def of(cls, sentences: Sequence[str], held_out: HeldOut) -> "Batch":
        text = "".join(f"{sentence}\n" for sentence in sentences)
        words = text.split()
        return cls(text, len(sentences), Counter(words), held_out.found_in(sentences, words))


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


def batched(paragraphs: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for paragraph in paragraphs:
        batch.append(paragraph)
        size += len(paragraph) + 1
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_vietnamese(sentence: str) -> bool:
    if MIN_USUAL_BYTES < len(sentence.encode()) / len(sentence) < MAX_USUAL_BYTES:
        return True
    words = sentence.split()
    return sum(map(bool, map(split_syllable, words))) >= MIN_VIETNAMESE_SHARE * len(words)


def _normalize_batch(shard: tuple[list[str], HeldOut]) -> Batch:
    paragraphs, held_out = shard
    sentences = chain.from_iterable(map(normalize_sentences, paragraphs))
    return Batch.of(list(filter(_is_vietnamese, sentences)), held_out)


def normalized_batches(files: Sequence[Path], held_out: HeldOut, jobs: int) -> Iterator[Batch]:
    """The Vietnamese sentences of `files`, in order. Only a few batches are in memory at a time."""
    batches = batched(chain.from_iterable(map(read_lines, files)))
    with Executor(jobs) as executor:
        yield from executor.map(
            _normalize_batch, ((batch, held_out) for batch in batches), description="LM text"
        )

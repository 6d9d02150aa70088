"""Building the n-gram language model from transcripts and outside text."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import kenlm

from tieng.atomic import atomic_file
from tieng.errors import TiengError
from tieng.lm.estimate import check_settings, estimate
from tieng.lm.text import Batch, HeldOut, batched, normalized_batches, text_files
from tieng.text.syllable import split_syllable

MODEL_FILE = "lm.bin"


@dataclass(frozen=True)
class HeldOutSummary:
    """Perplexity counts sentence ends and leaves out unknown words; it is None for an empty set."""

    perplexity: float | None
    unknown_words: int
    in_lm_text: list[str]


@dataclass(frozen=True)
class LmSummary:
    """`sentences` and `syllables` count each transcript once. `ngrams` starts with the unigrams."""

    sentences: int
    syllables: int
    ngrams: list[int]
    bytes: int
    held_out: dict[str, HeldOutSummary]


@dataclass
class _Corpus:
    """The file that lmplz reads, and a tally of what went into it."""

    stream: IO[str]
    sentences: int = 0
    syllables: int = 0
    words: Counter[str] = field(default_factory=Counter)
    held_out: set[str] = field(default_factory=set)

    def add(self, batch: Batch, repeats: int = 1) -> None:
        for _ in range(repeats):
            self.stream.write(batch.text)
            self.words.update(batch.words)
        self.sentences += batch.sentences
        self.syllables += batch.words.total()
        self.held_out |= batch.held_out


def _write_corpus(
    path: Path, transcripts: Iterable[str], texts: Sequence[Path], repeats: int, held_out: HeldOut, jobs: int
) -> _Corpus:
    with path.open("w", encoding="utf-8") as stream:
        corpus = _Corpus(stream)
        for batch in normalized_batches(text_files(texts), held_out, jobs):
            corpus.add(batch)
        if texts and not corpus.sentences:
            raise TiengError(f"no Vietnamese sentence in the LM text ({', '.join(map(str, texts))})")
        for sentences in batched(filter(str.strip, transcripts)):
            corpus.add(Batch.of(sentences, held_out), repeats)
    if not corpus.sentences:
        raise TiengError("no text to build a language model from; give transcripts or --lm-text")
    return corpus


def _vocabulary(words: Counter[str], max_words: int) -> list[str]:
    """Every syllable and the commonest other words."""
    others = [word for word, _ in words.most_common() if not split_syllable(word)]
    return sorted(words.keys() - others[max_words:])


def _evaluate(model: kenlm.Model, sentences: Sequence[str], seen: set[str]) -> HeldOutSummary:
    scores = [score for sentence in sentences for score in model.full_scores(sentence)]
    known = [log10 for log10, _, unknown in scores if not unknown]
    perplexity = 10 ** (-sum(known) / len(known)) if known else None
    return HeldOutSummary(perplexity, len(scores) - len(known), sorted(seen.intersection(sentences)))


def build_lm(
    transcripts: Iterable[str],
    texts: Sequence[Path],
    output: Path,
    *,
    order: int,
    prune: Sequence[int],
    transcript_repeats: int,
    max_words: int,
    held_out: Mapping[str, Sequence[str]],
    jobs: int,
) -> LmSummary:
    """Write lm.bin in `output`, from normalised `transcripts` and written `texts`.

    An n-gram is dropped if it is seen `prune[n - 1]` times or fewer; the last count holds for higher orders.
    A transcript counts `transcript_repeats` times, so transcripts survive any prune count below that.
    """
    check_settings(order, prune)
    if transcript_repeats < 1 or max_words < 0:
        raise TiengError("the LM's transcript_repeats must be at least 1, and max_words at least 0")
    if not texts:
        # Repeating everything would only spoil the discounts. The same n-grams survive without it.
        prune, transcript_repeats = [count // transcript_repeats for count in prune], 1
    wanted = HeldOut(sentence for sentences in held_out.values() for sentence in sentences)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=output) as scratch:
        text, word_list = Path(scratch, "text"), Path(scratch, "vocabulary")
        corpus = _write_corpus(text, transcripts, texts, transcript_repeats, wanted, jobs)
        vocabulary = _vocabulary(corpus.words, max_words)
        word_list.write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
        with atomic_file(output / MODEL_FILE) as model_file:
            ngrams = estimate(text, word_list, model_file, order, prune)
    model = kenlm.Model(str(output / MODEL_FILE))
    return LmSummary(
        corpus.sentences,
        corpus.syllables,
        ngrams,
        (output / MODEL_FILE).stat().st_size,
        {name: _evaluate(model, sentences, corpus.held_out) for name, sentences in held_out.items()},
    )

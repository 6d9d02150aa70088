"""Training the classifier from labelled clips."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tieng.audio.fbank import MEL_BINS
from tieng.audio.load import SAMPLE_RATE, lift_quiet
from tieng.emotion import prosody
from tieng.emotion.boosting import boost
from tieng.emotion.classifier import save_classifier, tree_inputs
from tieng.emotion.description import Describer, check_sizes
from tieng.emotion.embeddings import timbre
from tieng.emotion.folds import assign_folds, named_speakers
from tieng.emotion.options import EmotionOptions
from tieng.emotion.perturb import perturb
from tieng.emotion.recognized import Recognized
from tieng.emotion.regression import Rows, fit_scorer, fit_terms
from tieng.emotion.wording import KINDS, count_kinds, read_phrases, spoken, terms
from tieng.errors import TiengError, unknown_name
from tieng.formats.emotions import EMOTIONS

logger = logging.getLogger(__name__)

MIN_CLIPS, MIN_CLIPS_PER_CLASS, FEW_CLIPS_PER_CLASS = 20, 5, 100
WANTED_ROWS, MAX_COPIES = 3200, 5
MANY_CLIPS = 20_000  # beyond this, half of the clips are perturbed instead of copied
MAX_CLIP_SECONDS = 30
BATCH_SECONDS = 240
NEAR_CHANCE = 0.6

type Hear = Callable[[Sequence[np.ndarray]], Sequence[Recognized]]


@dataclass(frozen=True)
class Example:
    name: str
    samples: Callable[[], np.ndarray]  # 16 kHz mono; called once
    emotion: str  # neutral or negative
    speaker: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class Summary:
    """Accuracies are balanced, and measured on voices that were held out."""

    clips: int
    negatives: int
    folds: int
    balanced_accuracy: float
    perturbed_accuracy: float | None
    source_accuracies: dict[str, float]
    threshold: float
    importances: dict[str, float]  # gains, largest first
    notes: list[str]


@dataclass
class Table:
    """A row for each clip, followed by the same for each round of copies."""

    sources: dict[str, np.ndarray]
    words: list[tuple[str, ...]]
    perturbed: np.ndarray
    timbres: np.ndarray  # one a clip
    shortened: int = 0


def train_classifier(
    examples: Sequence[Example], hear: Hear, encoder_id: str, output: Path, options: EmotionOptions
) -> Summary:
    """Write a classifier's files into `output`. `hear` is the recogniser's pass over a batch of clips."""
    negative = _check_labels(examples)
    speakers = named_speakers([example.speaker for example in examples], negative)
    phrases = read_phrases() if options.words else {}
    options = replace(options, encoder=_absolute(options.encoder), vectors=_absolute(options.vectors))
    table = _describe_all(examples, hear, options)
    fold = assign_folds(speakers, table.timbres, negative, options.folds, options.seed)
    clip = np.arange(len(table.words)) % len(examples)
    weight = len(examples) / 2 / np.bincount(negative[clip])[negative[clip].astype(int)]
    rows = Rows(clip, negative[clip], fold[clip], weight)

    scorers, scores = {}, {}
    for source, vectors in tqdm(table.sources.items(), "emotion: fitting", unit="source", disable=None):
        scorers[source], scores[source] = fit_scorer(vectors, rows, options.seed)
    said = [spoken(words) for words in table.words]
    kinds = [count_kinds(words, phrases) for words in said]
    weights: dict[str, float] = {}
    if options.words:
        texts = {index: spoken([example.text]) for index, example in enumerate(examples) if example.text}
        written = {index: terms(words, count_kinds(words, phrases)) for index, words in texts.items()}
        weights, scores["words"] = fit_terms(list(map(terms, said, kinds)), written, rows)
    rising = [*(f"{source}_score" for source in scores), *(f"{kind}_words" for kind in KINDS)]
    names = [*rising, *(prosody.NAMES if options.prosody else ())]
    inputs = tree_inputs(scores, table.sources.get("prosody"), np.array(kinds))
    boosted = boost(scores, inputs, names, len(rising), rows, options.seed)
    save_classifier(output, encoder_id, options, scorers, phrases, weights, boosted.trees, boosted.decision)

    def accuracy(guesses: np.ndarray, chosen: np.ndarray) -> float:
        return balanced_accuracy(rows.negative[chosen], guesses[chosen])

    guesses, clean = boosted.probabilities > boosted.decision.threshold, ~table.perturbed
    summary = Summary(
        clips=len(examples),
        negatives=int(negative.sum()),
        folds=int(fold.max()) + 1,
        balanced_accuracy=accuracy(guesses, clean),
        perturbed_accuracy=accuracy(guesses, ~clean) if table.perturbed.any() else None,
        source_accuracies={source: accuracy(values > 0, clean) for source, values in scores.items()},
        threshold=boosted.decision.threshold,
        importances={
            name: gain for name, gain in sorted(boosted.gains.items(), key=lambda item: -item[1]) if gain
        },
        notes=list(_notes(speakers, negative, table.shortened)),
    )
    if summary.balanced_accuracy < NEAR_CHANCE:
        summary.notes.append("on new speakers the classifier is hardly better than chance; check the labels")
    for note in summary.notes:
        logger.warning("emotion: %s", note)
    return summary


def balanced_accuracy(negative: np.ndarray, guesses: np.ndarray) -> float:
    return float(np.mean([np.mean(guesses[negative == truth] == truth) for truth in set(negative)]))


def _check_labels(examples: Sequence[Example]) -> np.ndarray:
    for emotion in {example.emotion for example in examples} - set(EMOTIONS):
        raise unknown_name("emotion class", emotion, EMOTIONS)
    negative = np.array([example.emotion == "negative" for example in examples], bool)
    if len(examples) < MIN_CLIPS or min(negative.sum(), (~negative).sum()) < MIN_CLIPS_PER_CLASS:
        raise TiengError(
            f"an emotion classifier needs at least {MIN_CLIPS} labelled clips, with {MIN_CLIPS_PER_CLASS} or "
            f"more of each class; there are {(~negative).sum()} neutral and {negative.sum()} negative"
        )
    return negative


def _absolute(name: str | None) -> str | None:
    """The classifier must find local files again from any working directory."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


def _describe_all(examples: Sequence[Example], hear: Hear, options: EmotionOptions) -> Table:
    describer, clips = Describer(options), len(examples)
    if describer.vectors:
        for example in examples:  # a missing one should not surface an hour in
            describer.vectors.entry(example.name)
    copies = options.copies
    if copies is None:
        most = 1 if options.encoder else MAX_COPIES  # an outside encoder is slow
        copies = int(np.clip(WANTED_ROWS // clips - 1, clips <= MANY_CLIPS, most))
    count = clips * (1 + copies)
    table = Table({}, [()] * count, np.arange(count) >= clips, np.zeros((clips, MEL_BINS), np.float32))
    if options.copies is None and not copies:
        table.perturbed = np.random.default_rng(options.seed).random(count) < 0.5
    for batch in _one_ahead(_batches(examples, table, options.seed)):
        for row, heard in zip(batch, hear(list(batch.values())), strict=True):
            name = examples[row % clips].name
            description = describer.describe(heard, name)
            check_sizes(
                description, ((source, rows.shape[1]) for source, rows in table.sources.items()), name
            )
            for source, vector in description.sources.items():
                if source not in table.sources:
                    table.sources[source] = np.empty((count, len(vector)), np.float32)
                table.sources[source][row] = vector
            table.words[row] = description.words
            if row < clips:
                table.timbres[row] = timbre(
                    heard.features, prosody.loudness(heard.features) > -prosody.SPEECH_RANGE_DB
                )
    return table


def _batches(examples: Sequence[Example], table: Table, seed: int) -> Iterator[dict[int, np.ndarray]]:
    """The samples of every row, a few minutes at a time."""
    batch: dict[int, np.ndarray] = {}
    for index, example in enumerate(tqdm(examples, "emotion: listening", unit="clip", disable=None)):
        samples = example.samples()
        if (excess := len(samples) - MAX_CLIP_SECONDS * SAMPLE_RATE) > 0:
            samples = samples[excess // 2 :][: MAX_CLIP_SECONDS * SAMPLE_RATE].copy()
            table.shortened += 1
        for copy, row in enumerate(range(index, len(table.words), len(examples))):
            rng = np.random.default_rng([seed, index, copy])
            batch[row] = lift_quiet(perturb(samples, index + copy, rng) if table.perturbed[row] else samples)
        if sum(map(len, batch.values())) >= BATCH_SECONDS * SAMPLE_RATE or index == len(examples) - 1:
            yield batch
            batch = {}


def _one_ahead(batches: Iterator[dict[int, np.ndarray]]) -> Iterator[dict[int, np.ndarray]]:
    """Read and perturb the next batch while this one is heard."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, batches, None)
        while batch := upcoming.result():
            upcoming = pool.submit(next, batches, None)
            yield batch


def _notes(speakers: np.ndarray, negative: np.ndarray, shortened: int) -> Iterator[str]:
    if unnamed := (speakers < 0).sum():
        yield (
            f"{unnamed} clips have no speaker that tells them apart, so similar voices were kept together in "
            "folds; accuracy on new speakers may be lower than reported"
        )
    if (rarer := min(negative.sum(), (~negative).sum())) < FEW_CLIPS_PER_CLASS:
        yield f"the rarer class has only {rarer} clips, so the accuracy and the threshold are rough"
    if shortened:
        yield f"{shortened} clips are longer than {MAX_CLIP_SECONDS} s; the middle of each was used"

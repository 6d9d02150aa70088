"""Training the classifier from labelled clips."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from lightgbm import Booster
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from tieng.emotion import prosody
from tieng.emotion.boosting import Boosted, boost, calibrate
from tieng.emotion.calm import drawn_prosody
from tieng.emotion.classifier import Classifier, tree_inputs
from tieng.emotion.description import Describer
from tieng.emotion.folds import assign_folds, named_speakers
from tieng.emotion.listening import MAX_CLIP_SECONDS, Example, Hear, Table, listen
from tieng.emotion.options import EmotionOptions
from tieng.emotion.regression import fit_scorer, fit_terms
from tieng.emotion.rows import Rows, corpus_folds, testable_corpora
from tieng.emotion.summary import Accuracy, Summary
from tieng.emotion.wording import KINDS, count_kinds, read_phrases, spoken, terms
from tieng.errors import TiengError, unknown_name
from tieng.formats.emotions import EMOTIONS

logger = logging.getLogger(__name__)

MIN_CLIPS, MIN_CLIPS_PER_CLASS, FEW_CLIPS_PER_CLASS = 20, 5, 100
MIN_DEV_CLIPS_PER_CLASS = 3
DEV_MARGIN = 0.1  # of AUC, over the root of the rarer class's size; a smaller lead is chance
WANTED_ROWS, MAX_COPIES = 3200, 5
MANY_CLIPS = 20_000  # beyond this, half of the clips are perturbed instead of copied
NEAR_CHANCE = 0.6


@dataclass(frozen=True)
class _Fit:
    classifier: Classifier
    boosted: Boosted
    rows: Rows
    scores: dict[str, np.ndarray]  # of each row, out of fold
    robust: bool


def train_classifier(
    examples: Sequence[Example],
    hear: Hear,
    encoder_id: str,
    output: Path,
    options: EmotionOptions,
    *,
    dev: Sequence[Example] = (),
    cache: Path | None = None,
) -> Summary:
    """Write a classifier's files into `output`. `hear` is the recogniser's pass over a batch of clips.

    `dev` holds labelled clips like those that the classifier will meet. The folder `cache` keeps an outside
    encoder's vectors from one training to the next.
    """
    negative, dev_negative = _is_negative(examples), _is_negative(dev)
    _check_counts(negative)
    speakers = named_speakers([example.speaker for example in examples], negative)
    names, corpus = np.unique([example.corpus for example in examples], return_inverse=True)
    phrases = read_phrases() if options.words else {}
    options = replace(options, encoder=_absolute(options.encoder), vectors=_absolute(options.vectors))
    notes = list(_notes(speakers, negative))
    if dev and _rarer(dev_negative) < MIN_DEV_CLIPS_PER_CLASS:
        notes.append(f"the dev clips were not used: each class needs {MIN_DEV_CLIPS_PER_CLASS} or more")
        dev = ()
    describer = Describer(options, cache)
    if describer.vectors:
        for example in (*examples, *dev):  # a missing one should not surface an hour in
            describer.vectors.entry(example.name)

    table = listen(examples, hear, describer, _perturbed_rows(len(examples), options), options.seed)
    if table.shortened:
        notes.append(f"{table.shortened} clips are over {MAX_CLIP_SECONDS} s; the middle of each was used")
    voice_fold = assign_folds(speakers, table.timbres, negative, options.folds, options.seed)
    testable = testable_corpora(negative, corpus).tolist()
    several = len(testable) > 1

    def fit(robust: bool) -> _Fit:
        fold = corpus_folds(testable, corpus, voice_fold, options.folds) if robust and several else voice_fold
        rows = Rows.of(len(table.words), negative, corpus, fold)
        return _fit(table, rows, examples, phrases, describer, robust)

    dev_accuracy = None
    if dev:
        heard = listen(dev, hear, describer, np.zeros(len(dev), bool), options.seed)
        fits = map(fit, (several, not several) if options.robust is None else (options.robust,))
        trials = [(each, each.classifier.logits(heard.sources, heard.words)) for each in fits]
        areas = [roc_auc_score(dev_negative, logits) for _, logits in trials]
        chosen, logits = trials[-1 if areas[-1] > areas[0] + DEV_MARGIN * _rarer(dev_negative) ** -0.5 else 0]
        dev_accuracy = Accuracy.of(dev_negative, chosen.classifier.decision.is_negative(logits))
        decision = calibrate(chosen.boosted, chosen.rows, logits, dev_negative)
        classifier = replace(chosen.classifier, decision=decision)
    else:
        chosen = fit(several if options.robust is None else options.robust)
        classifier = chosen.classifier
    classifier.save(output, encoder_id)

    corpora = {str(names[number]): chosen.rows.corpus == number for number in testable} if several else {}
    summary = _summarise(chosen, table.perturbed, corpora, notes)
    summary = replace(summary, dev_accuracy=dev_accuracy, threshold=classifier.decision.threshold)
    for line in summary.lines():
        logger.info("emotion: %s", line)
    for note in summary.notes:
        logger.warning("emotion: %s", note)
    return summary


def check_examples(examples: Sequence[Example], options: EmotionOptions) -> None:
    """Raise now what `train_classifier` would refuse before it listens."""
    _check_counts(negative := _is_negative(examples))
    named_speakers([example.speaker for example in examples], negative)
    if vectors := Describer(options, None).vectors:
        for example in examples:
            vectors.entry(example.name)


def _fit(
    table: Table,
    rows: Rows,
    examples: Sequence[Example],
    phrases: dict[str, str],
    describer: Describer,
    robust: bool,
) -> _Fit:
    options, scorers, scores = describer.options, {}, {}
    for source, vectors in tqdm(table.sources.items(), "emotion: fitting", unit="source", disable=None):
        calm = drawn_prosody(options.seed) if source == "prosody" and options.calm else vectors[:0]
        scorers[source], scores[source] = fit_scorer(vectors, rows, calm, robust, options.seed)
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
    boosted = boost(scores, inputs, names, len(rising), rows, robust, options.seed)
    booster = Booster(model_str=boosted.trees)
    classifier = Classifier(describer, scorers, phrases, weights, booster, boosted.decision)
    return _Fit(classifier, boosted, rows, scores, robust)


def _perturbed_rows(clips: int, options: EmotionOptions) -> np.ndarray:
    """Whether each row is perturbed. The first rows are the clips, and the rest are rounds of copies."""
    copies = options.copies
    if copies is None:
        if clips > MANY_CLIPS:
            return np.random.default_rng(options.seed).random(clips) < 0.5
        most = 1 if options.encoder else MAX_COPIES  # an outside encoder is slow
        copies = int(np.clip(WANTED_ROWS // clips - 1, 1, most))
    return np.arange(clips * (1 + copies)) >= clips


def _summarise(
    fit: _Fit, perturbed: np.ndarray, corpora: Mapping[str, np.ndarray], notes: list[str]
) -> Summary:
    """`corpora` marks the rows of each corpus, where there are several."""
    rows, boosted = fit.rows, fit.boosted
    guesses = boosted.decision.is_negative(boosted.logits)

    def accuracy(guesses: np.ndarray, chosen: np.ndarray) -> Accuracy:
        parts = [chosen & members for members in corpora.values()] or [chosen]
        return Accuracy.mean([Accuracy.of(rows.negative[part], guesses[part]) for part in parts])

    clean = accuracy(guesses, ~perturbed)
    if clean.balanced < NEAR_CHANCE:
        notes = [*notes, "on held-out speech the classifier is hardly better than chance; check the labels"]
    return Summary(
        clips=rows.clips,
        negatives=int(rows.negative[: rows.clips].sum()),
        folds=len(rows.held_out()),
        held_out="corpora" if fit.robust and corpora else "speakers",
        robust=fit.robust,
        balanced_accuracy=clean.balanced,
        accuracy=clean,
        corpus_accuracies={
            name: Accuracy.of(rows.negative[members & ~perturbed], guesses[members & ~perturbed])
            for name, members in corpora.items()
        },
        dev_accuracy=None,
        perturbed_accuracy=accuracy(guesses, perturbed).balanced if perturbed.any() else None,
        source_accuracies={
            source: accuracy(values > 0, ~perturbed).balanced for source, values in fit.scores.items()
        },
        threshold=boosted.decision.threshold,
        importances={
            name: gain for name, gain in sorted(boosted.gains.items(), key=lambda item: -item[1]) if gain
        },
        notes=notes,
    )


def _is_negative(examples: Sequence[Example]) -> np.ndarray:
    for emotion in {example.emotion for example in examples} - set(EMOTIONS):
        raise unknown_name("emotion class", emotion, EMOTIONS)
    return np.array([example.emotion == "negative" for example in examples], bool)


def _rarer(negative: np.ndarray) -> int:
    return int(min(negative.sum(), (~negative).sum()))


def _check_counts(negative: np.ndarray) -> None:
    if len(negative) < MIN_CLIPS or _rarer(negative) < MIN_CLIPS_PER_CLASS:
        raise TiengError(
            f"an emotion classifier needs at least {MIN_CLIPS} labelled clips, with {MIN_CLIPS_PER_CLASS} or "
            f"more of each class; there are {(~negative).sum()} neutral and {negative.sum()} negative"
        )


def _absolute(name: str | None) -> str | None:
    """The classifier must find local files again from any working directory."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


def _notes(speakers: np.ndarray, negative: np.ndarray) -> Iterator[str]:
    if unnamed := (speakers < 0).sum():
        yield (
            f"{unnamed} clips have no speaker that tells them apart, so similar voices were kept together in "
            "folds; accuracy on new speakers may be lower than reported"
        )
    if (rarer := _rarer(negative)) < FEW_CLIPS_PER_CLASS:
        yield f"the rarer class has only {rarer} clips, so the accuracy and the threshold are rough"

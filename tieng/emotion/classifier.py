"""The trained classifier: its files, and prediction."""

import hashlib
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
from lightgbm import Booster

from tieng.atomic import write_json
from tieng.emotion.description import Describer, Description, check_sizes
from tieng.emotion.options import EmotionOptions
from tieng.emotion.recognized import Recognized
from tieng.emotion.scorer import Scorer
from tieng.emotion.wording import count_kinds, score_terms, spoken, terms
from tieng.errors import TiengError

FORMAT = 1  # rises whenever a feature changes its meaning
SETTINGS, SCORERS, TREES = "classifier.json", "scorers.npz", "trees.txt"
HOW_TO_TRAIN = "train one with: tieng emotion-train --model MODEL --data PATH --output DIR"


@dataclass(frozen=True)
class Decision:
    """From the sources' scores to a label. The trees add to the log-odds that the blend gives."""

    blend: dict[str, float]
    bias: float
    slope: float  # slope and intercept calibrate the log-odds
    intercept: float
    threshold: float

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * logits + self.intercept)

    def is_negative(self, logits: np.ndarray) -> np.ndarray:
        return self.probabilities(logits) > self.threshold


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def tree_inputs(
    scores: Mapping[str, np.ndarray], prosody: np.ndarray | None, kinds: np.ndarray
) -> np.ndarray:
    return np.column_stack([*scores.values(), kinds, *([] if prosody is None else [prosody])])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Classifier:
    """Safe to share between threads."""

    describer: Describer
    scorers: dict[str, Scorer]
    phrases: dict[str, str]
    term_weights: dict[str, float]
    booster: Booster
    decision: Decision

    @classmethod
    def load(cls, folder: Path, encoder_id: str) -> "Classifier":
        if not (folder / SETTINGS).is_file():
            raise TiengError(f"{folder} holds no emotion classifier; {HOW_TO_TRAIN}")
        try:
            settings = json.loads((folder / SETTINGS).read_text(encoding="utf-8-sig"))
            if settings["format"] != FORMAT:
                raise TiengError(f"{folder}: the classifier is from another version of tieng; {HOW_TO_TRAIN}")
            if settings["encoder_id"] != encoder_id:
                raise TiengError(f"{folder}: the classifier was trained on another encoder; {HOW_TO_TRAIN}")
            trees = (folder / TREES).read_text(encoding="utf-8-sig")
            if _digest(trees) != settings["trees_sha256"]:  # LightGBM aborts on some damaged files
                raise ValueError(f"{TREES} has changed")
            options, decision = EmotionOptions(**settings["options"]), Decision(**settings["decision"])
            with np.load(folder / SCORERS, allow_pickle=False) as arrays:
                scorers = {
                    source: Scorer(*(arrays[f"{source}.{field.name}"] for field in fields(Scorer)))
                    for source in decision.blend
                    if source != "words"
                }
            parts = (scorers, settings["phrases"], settings["terms"], Booster(model_str=trees), decision)
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise TiengError(f"{folder}: the classifier is damaged ({error}); {HOW_TO_TRAIN}") from None
        return cls(Describer(options), *parts)

    def save(self, folder: Path, encoder_id: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {
            f"{source}.{key}": value
            for source, scorer in self.scorers.items()
            for key, value in asdict(scorer).items()
        }
        np.savez(folder / SCORERS, **arrays)
        trees = self.booster.model_to_string()
        (folder / TREES).write_bytes(trees.encode())
        header = {"format": FORMAT, "encoder_id": encoder_id, "trees_sha256": _digest(trees)}
        settings = {"options": asdict(self.describer.options), "decision": asdict(self.decision)}
        write_json(
            folder / SETTINGS, {**header, **settings, "phrases": self.phrases, "terms": self.term_weights}
        )

    def describe(self, heard: Recognized, name: str) -> Description:
        """All that `predict` needs of a piece, so that its audio can be dropped."""
        description = self.describer.describe(heard, name)
        check_sizes(
            description, ((source, len(scorer.mean)) for source, scorer in self.scorers.items()), name
        )
        return description

    def predict(self, descriptions: Sequence[Description]) -> np.ndarray:
        """Each piece's calibrated probability of being negative. Silence is neutral."""
        if not descriptions:
            return np.empty(0)
        vectors = {
            source: np.stack([each.sources[source] for each in descriptions]) for source in self.scorers
        }
        logits = self.logits(vectors, [each.words for each in descriptions])
        return np.where([each.silent for each in descriptions], 0, self.decision.probabilities(logits))

    def logits(self, vectors: Mapping[str, np.ndarray], words: Sequence[Sequence[str]]) -> np.ndarray:
        """The log-odds before calibration, from each source's rows."""
        scores = {source: scorer.score(vectors[source]) for source, scorer in self.scorers.items()}
        said = [spoken(each) for each in words]
        kinds = [count_kinds(each, self.phrases) for each in said]
        if "words" in self.decision.blend:
            scores["words"] = score_terms(map(terms, said, kinds), self.term_weights)
        inputs = tree_inputs(scores, vectors.get("prosody"), np.array(kinds))
        blended = sum(scores[source] * weight for source, weight in self.decision.blend.items())
        return (
            np.asarray(self.booster.predict(inputs, raw_score=True, num_threads=1))
            + self.decision.bias
            + blended
        )

    def label(self, probability: float) -> str:
        return "negative" if probability > self.decision.threshold else "neutral"

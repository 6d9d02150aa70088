"""Speech unlike the training set. The user's own vectors stand for the sound, so each case is exact."""

import logging

import numpy as np
import pytest

from tieng.emotion import prosody
from tieng.emotion.calm import drawn_prosody
from tieng.emotion.classifier import Classifier
from tieng.emotion.listening import Example
from tieng.emotion.options import EmotionOptions
from tieng.emotion.summary import Accuracy
from tieng.emotion.training import train_classifier


class World:
    def __init__(self, speech, folder):
        self.piece, self.folder = speech.heard(speech.voice(150, seconds=0.05), "vâng"), folder
        self.vectors, self.rng = {}, np.random.default_rng(0)

    def corpus(self, name, neutral, negative, counts=(30, 30)):
        """Clips scattered about each class's centre."""
        made = []
        for emotion, centre, count in zip(("neutral", "negative"), (neutral, negative), counts, strict=True):
            for index in range(count):
                key = str(len(self.vectors))
                self.vectors[key] = centre + 0.3 * self.rng.normal(size=len(centre))
                made.append(Example(key, self.piece.samples.copy, emotion, f"{name}{index % 5}", corpus=name))
        return made

    def train(self, examples, robust=None, **given):
        np.savez(file := self.folder / "vectors.npz", **self.vectors)
        options = EmotionOptions(False, False, False, vectors=str(file), robust=robust, copies=0)
        return train_classifier(examples, self.hear, "id", self.folder, options, **given)

    def hear(self, clips):
        return [self.piece] * len(clips)

    def accuracy(self, examples):
        classifier = Classifier.load(self.folder, "id")
        chances = classifier.predict([classifier.describe(self.piece, each.name) for each in examples])
        negative = np.array([each.emotion == "negative" for each in examples])
        return Accuracy.of(negative, chances > classifier.decision.threshold).balanced


@pytest.fixture
def world(speech, tmp_path):
    return World(speech, tmp_path)


def test_a_cue_that_only_holds_inside_each_corpus_is_not_reported_as_learned(world):
    clips = world.corpus("a", (0, 0, 0), (2, 0, 0)) + world.corpus("b", (2, 0, 3), (0, 0, 3))
    summary = world.train(clips)
    assert (summary.held_out, summary.folds, list(summary.corpus_accuracies)) == ("corpora", 2, ["a", "b"])
    assert summary.balanced_accuracy < 0.6
    assert summary.lines()[0].startswith("on a corpus left out of training: ACC_SER")
    summary = world.train(clips, robust=False)
    assert summary.balanced_accuracy > 0.9
    assert summary.lines()[0].startswith("on new speakers of these corpora")


def test_the_sound_of_a_mostly_negative_corpus_is_not_learned(world):
    clips = world.corpus("a", (0, 0), (1, 0), (120, 12)) + world.corpus("b", (0, 3), (1, 3), (12, 120))
    test = world.corpus("c", (0, 3), (1, 0))
    world.train(clips)
    assert world.accuracy(test) > 0.85


def test_a_figure_from_one_corpus_says_so_and_gives_each_recall(world, caplog):
    with caplog.at_level(logging.INFO):
        world.train(world.corpus("a", (0,), (9,)))
    assert (
        "this one corpus: ACC_SER 100.0% (accuracy 100.0%, recall of neutral 100.0% and of negative 100.0%)"
    ) in caplog.text


def test_twenty_dev_clips_move_the_threshold(world):
    clips = world.corpus("a", (0,), (4,), (60, 60))
    dev, test = (world.corpus("b", (2.3,), (3.7,), counts) for counts in ((10, 10), (60, 60)))
    world.train(clips, robust=True)
    before = world.accuracy(test)
    summary = world.train(clips, robust=True, dev=dev)
    assert summary.dev_accuracy.balanced < 0.75
    assert world.accuracy(test) > before + 0.15


def test_dev_clips_like_the_training_set_turn_robust_off(world):
    clips = world.corpus("a", (0, 0), (2, 0)) + world.corpus("b", (2.5, 1), (0, 1))
    dev = world.corpus("a", (0, 0), (2, 0), (10, 10)) + world.corpus("b", (2.5, 1), (0, 1), (10, 10))
    assert not world.train(clips, dev=dev).robust


def test_dev_clips_of_one_class_are_left_with_a_note(world):
    summary = world.train(world.corpus("a", (0,), (2,)), dev=world.corpus("b", (0,), (2,), (20, 0)))
    assert summary.dev_accuracy is None
    assert any("dev clips were not used" in note for note in summary.notes)


def test_the_bundled_calm_prosody_is_learned_as_neutral(speech, tmp_path):
    def score(calm):
        options = EmotionOptions(embeddings=False, copies=0, calm=calm)
        train_classifier(speech.examples(40), speech.hear, "id", tmp_path, options)
        return Classifier.load(tmp_path, "id").scorers["prosody"].score(drawn_prosody(1)).mean()

    assert drawn_prosody(0).shape[1] == len(prosody.NAMES)
    assert score(True) < min(score(False), 0) - 0.5

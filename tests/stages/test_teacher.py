"""--unlabelled, long training recordings, and the weights of corpora."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from tieng.audio.load import load_audio
from tieng.corpus.manifest import read_utterances
from tieng.corpus.weights import corpus_repeats
from tieng.formats.labels import read_labels
from tieng.text.units import Units
from tieng.train.augment import Augmenter
from tieng.train.batches import Stream
from tieng.train.options import Augmentation

BASE = ("--recipe", "recipe.yaml", "--dev", "dev")


@pytest.fixture
def raw(speech, tmp_path):
    return shutil.copytree(speech / "test", tmp_path / "raw", ignore=shutil.ignore_patterns("*.tsv"))


def test_the_teachers_labels_are_trained_on(run_sh, raw, tmp_path, watch, monkeypatch):
    monkeypatch.setattr("tieng.labelling.segments.SURE_SEGMENT", 0.4)
    flags = ("--train", "train", "--unlabelled", raw, "--teacher", "starter", "--set", "data.weights.raw=3")
    run_sh(exp := tmp_path / "exp", *BASE, *flags, "--set", "train.epochs=0.3", "--stop-stage", "train")
    pseudo = [item for item in read_utterances(exp / "data/train") if item.audio.parent == raw]
    assert 2 <= len(pseudo) < 8 and "unsure" in (exp / "data/train/left_out.tsv").read_text()
    repeats = json.loads((exp / "train/.stage.json").read_text())["summary"]["repeats"]
    assert repeats[pseudo[0].corpus] == pytest.approx(3 * min(repeats.values()))
    stream = Stream(
        exp / "features/train", Units.load(exp / "lang"), Augmenter(Augmentation()), 9, 0, repeats=repeats
    )
    heard = Counter(cut.id for cuts in stream.sampler(0) for cut in cuts)
    assert all(heard[item.id] in (2, 3) for item in pseudo)
    made = watch(exp := exp.rename(tmp_path / "moved"))
    run_sh(exp, "--stop-stage", "train")
    assert not made()
    assert "--retrain" in run_sh(exp, "--set", "data.weights.raw=2", "--stop-stage", "train", status=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--train train --unlabelled test", "give --teacher"),
        ("--unlabelled test --init starter", "give --dev"),
        ("--recipe vlsp2020_t1 --train train --unlabelled test --teacher starter", "--teacher (a model"),
        ("--recipe vlsp2020_t1 --train train --unlabelled test", "--unlabelled (outside audio)"),
        ("--train train --dev dev --set data.weights.trian=2", "did you mean 'train'"),
    ],
)
def test_mistakes_are_refused_before_training(run_sh, tmp_path, flags, message):
    assert message in run_sh(tmp_path, *flags.split(), status=1)


def test_a_long_recording_is_cut_by_its_text(run_sh, speech, tmp_path):
    labels = read_labels(speech / "train/labels.tsv")[:14]
    (folder := tmp_path / "long").mkdir()
    parts = [np.pad(load_audio(speech / "train" / label.name), 8000) for label in labels]
    soundfile.write(folder / "talk.wav", np.concatenate(parts), 16000)
    (folder / "talk.txt").write_text(text := " ".join(label.text for label in labels))
    run_sh(tmp_path / "exp", *BASE, "--train", folder, "--stop-stage", "features")
    segments = list(read_utterances(tmp_path / "exp/features/train"))
    assert len(segments) >= 5 and all(item.duration <= 15 and item.text in text for item in segments)
    closed = ("--recipe", "vlsp2020_t1", "--train", folder, "--dev", "dev")
    assert "too long" in run_sh(tmp_path / "closed", *closed, status=1)


def test_a_small_corpus_is_not_drowned(experiment):
    one = next(read_utterances(experiment / "data/train"))
    corpora = [
        replace(one, corpus=name, duration=hours * 3600) for name, hours in (("good", 5), ("poor", 500))
    ]
    repeats = corpus_repeats(corpora, {})
    assert repeats["good"] == pytest.approx(10 * repeats["poor"])
    assert 5 * repeats["good"] + 500 * repeats["poor"] == pytest.approx(505)
    assert corpus_repeats(corpora[:1], {}) == {"good": 1}

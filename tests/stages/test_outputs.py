"""What each stage's output holds, checked against something that the stage did not compute."""

import json

import kenlm
import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.metrics import roc_auc_score

from tieng import Recognizer
from tieng.audio.fbank import fbank
from tieng.audio.load import load_audio
from tieng.corpus.manifest import read_cuts, read_utterances
from tieng.formats.labels import read_labels
from tieng.score.align import count_errors
from tieng.train.checkpoint import average, snapshots


def stored(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def labels(speech):
    return {part: read_labels(speech / part / "labels.tsv") for part in ("train", "dev", "test")}


@pytest.fixture(scope="module")
def evaluated(run_sh, tmp_path_factory):
    """The starter, which unlike the tiny model of `experiment` gives words."""
    exp = tmp_path_factory.mktemp("evaluated")
    run_sh(exp, "--init", "starter", "--dev", "train", "--test", "test")
    return exp


def test_prepare_keeps_each_set_apart(experiment, labels):
    for part, folder in (("train", "train"), ("dev", "dev"), ("test", "test/test")):
        found = {item.name: item.written for item in read_utterances(experiment / "data" / folder)}
        assert found == {label.name: label.text for label in labels[part]}


def test_lang_spells_the_training_words(experiment):
    words = {word for item in read_utterances(experiment / "data/train") for word in item.text.split()}
    rows = [line.split() for line in (experiment / "lang/lexicon.txt").read_text().splitlines()]
    assert {row[0] for row in rows} == words and all("".join(row[1:]) == f"▁{row[0]}" for row in rows)


@pytest.mark.parametrize("part", ["train", "dev"])
def test_features_are_those_of_the_sets_audio(experiment, speech, part):
    cut = next(iter(read_cuts(experiment / "features" / part)))
    assert np.abs(cut.load_features() - fbank(load_audio(speech / part / f"{cut.id}.wav"))).mean() < 0.02


def test_the_lm_knows_the_training_text_and_not_the_tests(experiment, labels):
    model = kenlm.Model(str(experiment / "model/lm.bin"))
    train, test = (
        np.mean([model.perplexity(label.text) for label in labels[part]]) for part in ("train", "test")
    )
    assert 2 * train < test


def test_training_moves_the_weights_through_its_budget(experiment):
    """That the steps help is shown in test_start.py, by a model that can learn."""
    first, *_, last = (
        average([path])["joiner.output_linear.weight"] for path in snapshots(experiment / "train")
    )
    progress = torch.load(experiment / "train/checkpoint.pt")["progress"]
    seconds = sum(item.duration for item in read_utterances(experiment / "data/train"))
    assert not torch.equal(first, last) and progress["audio_seconds"] == pytest.approx(2 * seconds, abs=9)


def test_the_export_is_the_chosen_average(experiment):
    count = stored(experiment / "export/.stage.json")["summary"]["averaged"]
    expected = {
        name: value.half() for name, value in average(snapshots(experiment / "train")[-count:]).items()
    }
    torch.testing.assert_close(
        safetensors.torch.load_file(experiment / "model/weights.safetensors"), expected
    )


def test_the_model_has_the_tuned_search_and_scores_on_dev_as_tuning_said(evaluated, speech, labels):
    tuned, model = stored(evaluated / "tune/weights.json"), stored(evaluated / "model/model.json")
    assert model["confidence"] == tuned["confidence"] != stored(evaluated / "export/model.json")["confidence"]
    recognizer = Recognizer.load(evaluated / "model")
    found = recognizer.encode(load_audio(speech / "train" / label.name) for label in labels["train"])
    words = [recognizer.decoder.units.decode(recognizer.decoder.search(item)[0].tokens) for item in found]
    texts = [item.text.split() for item in read_utterances(evaluated / "data/dev")]
    assert (
        count_errors(texts, words).rate == pytest.approx(tuned["syer"])
        and tuned["syer"] <= tuned["start_syer"]
    )


def test_the_classifier_has_learned_its_training_clips(experiment, speech, labels):
    results = Recognizer.load(experiment / "model").transcribe_many(
        speech / "train" / x.name for x in labels["train"]
    )
    chances = [result.negative_probability for result in results]
    assert roc_auc_score([label.emotion == "negative" for label in labels["train"]], chances) > 0.8


def test_the_score_and_the_submission_are_of_the_decoded_words(evaluated, labels):
    rows = [line.split("\t") for line in (evaluated / "decode/test/hypothesis.tsv").read_text().splitlines()]
    errors = count_errors(
        (label.text.split() for label in labels["test"]), (text.split() for _, text in rows)
    )
    assert (
        0 < stored(evaluated / "results.json")["test"]["syer"] == pytest.approx(errors.rate)
        and errors.rate < 1
    )
    submitted = [line.split()[4] for line in (evaluated / "submission/test.ctm").read_text().splitlines()]
    assert submitted == [word for _, text in rows for word in text.split()]

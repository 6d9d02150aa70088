"""--init: evaluating a model, and fine-tuning it."""

import json
import shutil

import pytest

from tieng import Recognizer
from tieng.model.hub import STARTER


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setattr("tieng.train.selection.TUNED_SHARES", (0.5, 1.0))
    monkeypatch.setattr("tieng.decode.tuning.LM_WEIGHTS", (0.4, 0.7))
    monkeypatch.setattr("tieng.decode.tuning.BONUS_SHIFTS", (0.75,))


def stored(path):
    return json.loads(path.read_text())


def test_without_train_the_model_is_evaluated_as_it_is(run_sh, starter, clips, tmp_path):
    output = run_sh(tmp_path, "--init", "starter", "--test", "test")
    assert not (tmp_path / "train").exists() and not (tmp_path / "data/synthetic").exists()
    lines = (tmp_path / "decode/test/hypothesis.tsv").read_text().splitlines()
    assert lines == [f"{result.name}\t{result.text}" for result in starter.transcribe_many(clips)]
    assert "test: SyER" in output and (tmp_path / "submission/test.tar.gz").exists()
    late = ("--emotion-train", "train", "--set", "emotion.copies=0", "--set", "emotion.folds=2", "--stage")
    assert "Run with --stage emotion" in run_sh(tmp_path, *late, "decode", status=1)
    run_sh(tmp_path, *late, "emotion")
    assert (tmp_path / "submission/test.tsv").exists() and not (tmp_path / "submission/test.tar.gz").exists()


def test_an_evaluated_model_keeps_its_classifier(run_sh, experiment, tmp_path):
    run_sh(tmp_path, "--recipe", "recipe.yaml", "--init", experiment / "model", "--test", "test")
    assert (tmp_path / "submission/test.tsv").read_text() == (experiment / "submission/test.tsv").read_text()


def test_evaluation_with_a_dev_set_mixes_in_text_that_helps(run_sh, speech, tmp_path):
    rows = (speech / "train/labels.tsv").read_text().splitlines()[1:]
    (tmp_path / "text.txt").write_text("".join(row.split("\t")[3] + "\n" for row in rows))
    run_sh(tmp_path / "exp", "--init", "starter", "--dev", "train", "--lm-text", tmp_path / "text.txt")
    tuned, model = stored(tmp_path / "exp/tune/weights.json"), (tmp_path / "exp/model").rename(tmp_path / "m")
    assert tuned["syer"] < tuned["start_syer"] and len(stored(model / "model.json")["lm_shares"]) == 2
    assert (model / "lm.bin").read_bytes() == (STARTER / "lm.bin").read_bytes()
    shutil.rmtree(tmp_path / "exp")
    assert Recognizer.load(model).transcribe(min(speech.glob("train/*.wav"))).text


@pytest.mark.parametrize(("lr", "helps"), [(0.005, True), (1, False)])
def test_fine_tuning_ends_no_worse_than_its_start(run_sh, plain_table, tmp_path, monkeypatch, lr, helps):
    """The starter has never heard eSpeak, so a few steps help it. A huge rate destroys it."""
    monkeypatch.setattr("tieng.train.replay.UTTERANCES", 4)
    monkeypatch.setattr("tieng.train.replay.WEIGHT", 0)  # it would hold on to the errors on this very speech
    exp, budget = tmp_path / "exp", f"train={{epochs: {3 if helps else 0.3}, batch_seconds: 10, lr: {lr}}}"
    data = ("--train", plain_table, "--dev", "train" if helps else "test", "--test", "dev")
    output = run_sh(exp, "--init", "starter", *data, "--set", budget, "--set", "train.precision=fp32")
    tuned, result = stored(exp / "tune/weights.json"), stored(exp / "results.json")["dev"]
    assert tuned["syer"] < tuned["start_syer"] if helps else tuned["syer"] <= tuned["start_syer"]
    same = (exp / "model/encoder.int8.onnx").read_bytes() == (STARTER / "encoder.int8.onnx").read_bytes()
    assert same != helps and ("the starting weights are kept" in output) != helps
    assert output.count("the starting model has") == 2 and f"{result['start']['syer']:.2%}" in output
    assert stored(exp / "model/model.json")["built_from"]["init"]["built_from"]["train"] == ["vi/train"]

"""What release 0.1.0 stored still opens.

format1.tar.xz was written by commit 7904b8b, with the demo recipe at a tiny size. It holds a finished
experiment, one that was stopped in training, and what that release answered with the finished model.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tieng import Recognizer


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_the_model_and_its_classifier_answer_as_they_did(stored):
    recognizer = Recognizer.load(stored / "finished/model")
    for then in map(json.loads, (stored / "answers.jsonl").read_text().splitlines()):
        now = recognizer.transcribe(stored / "finished/data/synthetic/test" / then["name"])
        assert (now.text, now.emotion) == (then["text"], then["emotion"])
        assert now.negative_probability == pytest.approx(then["negative_probability"], abs=0.01)


def test_a_finished_experiment_keeps_its_training_and_its_score(stored, run_sh):
    exp = stored / "finished"
    kept = {name: (exp / name).read_bytes() for name in ("train/checkpoint.pt", "model/weights.safetensors")}
    syer = json.loads((exp / "results.json").read_text())["test"]["syer"]
    run_sh(exp, "--stage", "decode", "--test", f"again={exp}/data/synthetic/test")
    assert json.loads((exp / "results.json").read_text())["again"]["syer"] == syer
    assert "redoing train" not in run_sh(exp)
    assert kept == {name: (exp / name).read_bytes() for name in kept}


def test_a_stopped_experiment_resumes(stored, run_sh):
    assert "resuming at step 5" in run_sh(stored / "halfway")
    assert len((stored / "halfway/submission/test.tsv").read_text().splitlines()) == 4

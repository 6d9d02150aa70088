"""No stage removes or replaces what it did not write."""

import json
import shutil

import pytest


def test_a_test_set_kept_inside_the_experiment_is_decoded_and_stays(exp, run_sh, speech):
    private = shutil.copytree(speech / "test", exp / "data/test/private")
    before = {path.name: path.read_bytes() for path in private.iterdir()}
    for _ in range(2):
        run_sh(exp, "--stage", "decode", "--test", private)
    assert before == {path.name: path.read_bytes() for path in private.iterdir()}
    results = json.loads((exp / "results.json").read_text())
    assert results["private"]["syllables"] == results["test"]["syllables"]


def test_files_left_in_every_output_outlive_a_run_that_redoes_them_all(exp, run_sh, watch):
    folders = [path.parent for path in exp.rglob(".stage.json")]
    notes = [folder / name for folder in folders for name in ("notes.txt", "mine/best.pt")]
    notes += [exp / "features/train/shards/notes.txt", exp / "model/emotion/notes.txt"]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    (exp / "lm/link").symlink_to(exp / "nowhere")
    redone = watch(exp)
    changes = ("--set", "lang.size=190", "--set", "lm.order=3", "--set", "train.epochs=0.2")
    run_sh(exp, "--stage", "prepare", "--retrain", *changes)
    assert len(redone()) == len(folders)
    assert all(note.read_text() == "mine" for note in notes) and (exp / "lm/link").is_symlink()


def test_results_that_the_user_edited_are_kept_under_another_name(exp, run_sh):
    edited = [exp / "submission/test.tsv", exp / "results.json", exp / "decode/test/hypothesis.tsv"]
    for path in edited:
        path.write_text("mine")
    run_sh(exp, "--stage", "decode", "--set", "decode.beam=3")
    assert sorted(exp.rglob("*.kept*")) == sorted(path.with_name(f"{path.name}.kept") for path in edited)
    assert all(path.read_text() != "mine" for path in edited)
    assert all(path.read_text() == "mine" for path in exp.rglob("*.kept"))


@pytest.mark.parametrize(("flag", "path"), [("--init", "model"), ("--train", "data/train/labels.tsv")])
def test_an_input_that_the_run_would_replace_is_refused(exp, run_sh, flag, path):
    assert "is an input" in run_sh(exp, flag, exp / path, "--retrain", status=1)


def test_a_kill_in_the_middle_of_replacing_loses_nothing(exp, run_sh):
    (exp / "lm/notes.txt").write_text("mine")
    (exp / "lm").rename(exp / ".previous-lm")
    assert "a 2-gram" not in run_sh(exp) and (exp / "lm/notes.txt").exists()

import json
import shutil
import tarfile

import pytest

from tieng import Recognizer


def test_every_stage_leaves_its_output(experiment, clips):
    result = json.loads((experiment / "results.json").read_text())["test"]
    assert result["score"] == pytest.approx(0.7 * (1 - result["syer"]) + 0.3 * result["acc_ser"])
    lines = [line.split("\t") for line in (experiment / "submission/test.tsv").read_text().splitlines()]
    assert [line[0] for line in lines] == [clip.name for clip in clips]
    assert "base64" not in (experiment / "report.html").read_text()
    assert (experiment / "report.html").stat().st_size and len(list(experiment.glob("log/*.log"))) == 11
    assert list(experiment.glob("train/tensorboard/events*"))
    assert not list(experiment.glob("model/**/*.p[tk]*"))


def test_a_moved_model_gives_what_the_recipe_submitted(experiment, clips, tmp_path):
    result = Recognizer.load(shutil.copytree(experiment / "model", tmp_path / "m")).transcribe(clips[0])
    first = (experiment / "submission/test.tsv").read_text().splitlines()[0]
    assert first == f"{result.name}\t{result.emotion}\t{result.text}"


def test_a_second_run_redoes_nothing(exp, run_sh, watch):
    redone = watch(exp)
    assert "Submission:" in run_sh(exp)
    assert not redone()


def test_an_lm_setting_redoes_only_what_depends_on_it(exp, run_sh, watch):
    redone = watch(exp)
    assert "--stage lm" in run_sh(exp, "--set", "lm.order=3", "--stage", "decode", status=1)
    run_sh(exp, "--set", "lm.order=3")
    assert redone() == {"lm", "tune", "emotion", "model", "decode/test", "score", "submission"}


def test_only_retrain_discards_training(exp, run_sh):
    checkpoint = (exp / "train/checkpoint.pt").read_bytes()
    assert "train.lr changed from None to 0.01" in run_sh(exp, "--set", "train.lr=0.01", status=1)
    run_sh(exp, "--stage", "train", "--stop-stage", "train")  # the refused setting was not remembered
    assert (exp / "train/checkpoint.pt").read_bytes() == checkpoint
    run_sh(exp, "--set", "train.epochs=0.2", "--retrain", "--stop-stage", "4")
    assert (exp / "train/checkpoint.pt").read_bytes() != checkpoint


def test_test_day_with_a_broken_file(exp, run_sh, watch, clips, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    shutil.copy(clips[0], private / "0001.wav")
    (private / "0002.wav").write_bytes(b"")
    shutil.rmtree(exp / "features")
    redone = watch(exp)
    output = run_sh(exp, "--stage", "decode", "--test", private, "--set", "submit.format=ctm", status=1)
    assert "0002.wav" in output and not redone() & {"decode/test", "data/train", "train"}
    with tarfile.open(exp / "submission/private.tar.gz") as archive:
        assert archive.getnames() == ["PRIMARY.ctm"]
    assert (exp / "decode/private/hypothesis.tsv").read_text().splitlines()[1] == "0002.wav\tneutral\t"


def test_stopping_at_every_stage_changes_nothing(experiment, run_sh, tmp_path):
    for stage in range(11):
        run_sh(tmp_path, *run_sh.data, "--stage", stage, "--stop-stage", stage)
    for name in ("model/weights.safetensors", "decode/test/transcripts.jsonl", "submission/test.tsv"):
        assert (tmp_path / name).read_bytes() == (experiment / name).read_bytes()


def test_a_2025_entry_without_emotion_labels_fails_before_training(run_sh, plain_table, tmp_path):
    output = run_sh(
        tmp_path / "exp", "--recipe", "recipe.yaml", "--train", plain_table, "--test", "test", status=1
    )
    assert "--emotion-train" in output and not (tmp_path / "exp/lang").exists()


def test_a_remembered_file_that_has_gone_fails_before_any_work(exp, run_sh, watch, tmp_path):
    (tmp_path / "names.txt").write_text("hà nội\n")
    run_sh(exp, "--set", f"decode.hotwords={tmp_path / 'names.txt'}", "--stop-stage", "prepare")
    (tmp_path / "names.txt").unlink()
    redone = watch(exp)
    assert "names.txt" in run_sh(exp, "--retrain", status=1) and not redone()


def test_a_setting_that_a_record_lacks_is_at_its_default(exp, run_sh, watch):
    for name, setting in (("train", "train.ctc_weight"), ("lm", "lm.max_words")):
        record = json.loads((exp / name / ".stage.json").read_text())
        del record["inputs"][setting]
        (exp / name / ".stage.json").write_text(json.dumps(record))
    assert "from 0.5 to 0.3" in run_sh(exp, "--set", "train.ctc_weight=0.3", status=1)
    assert "redoing" not in run_sh(exp)


def test_gpus_are_remembered(exp, run_sh):
    run_sh(exp, "--gpus", "2", "--stop-stage", "prepare")
    run_sh(exp, "--stop-stage", "prepare")
    assert json.loads((exp / "flags.json").read_text())["gpus"] == 2


def test_labels_edited_in_place_are_scored_anew(exp, run_sh, speech, tmp_path):
    mine = shutil.copytree(speech / "test", tmp_path / "mine")
    run_sh(exp, "--stage", "decode", "--test", mine)
    syllables = json.loads((exp / "results.json").read_text())["mine"]["syllables"]
    (mine / "labels.tsv").write_text((mine / "labels.tsv").read_text().rstrip("\n") + " và hết\n")
    assert "--stage decode" in run_sh(exp, "--stage", "score", status=1)
    run_sh(exp)
    assert json.loads((exp / "results.json").read_text())["mine"]["syllables"] == syllables + 2


def test_a_moved_corpus_is_no_change_but_other_audio_is(exp, run_sh, watch, speech, tmp_path):
    train, redone = shutil.copytree(speech / "train", tmp_path / "train"), watch(exp)
    run_sh(exp, "--train", train)
    assert redone() == {"data/train"}
    clip = min(train.glob("*.wav"))
    clip.write_bytes(clip.read_bytes()[:-4000] + bytes(range(250)) * 16)
    assert "the training audio changed" in run_sh(exp, status=1)


def test_better_reading_rules_do_not_cost_the_training(exp, run_sh, monkeypatch):
    monkeypatch.setattr("tieng.corpus.check.normalize", lambda text: f"{text} ạ")
    assert "redoing train" not in run_sh(exp, "--stage", "prepare")


def test_dev_utterances_that_are_also_trained_on_choose_nothing(exp, experiment, run_sh, plain_table):
    run_sh(exp, "--dev", "dev", "--dev", plain_table, "--stop-stage", "tune")
    for name in ("tune", "export"):
        now, then = (json.loads((folder / name / ".stage.json").read_text()) for folder in (exp, experiment))
        assert now["inputs"] != then["inputs"] and now["summary"] == then["summary"]
    assert "not also in --train" in run_sh(exp.with_name("new"), *run_sh.data[:4], "--dev", "train", status=1)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--stop-stag", "3"], 2, "did you mean '--stop-stage'"),
        (["--stage", "decod"], 1, "did you mean 'decode'"),
        (["--recipe", "vlsp2026"], 1, "did you mean 'vlsp2025'"),
        (["--set", "train.minute=3"], 1, "did you mean 'train.minutes'"),
        (["--recipe", "vlsp2025"], 1, "needs --train"),
        (["--set", "decode.hotwords=none.txt"], 1, "no file or folder"),
        (["--set", "decode.hotwords=dev"], 1, "cannot read"),
        (["--set", "decode.rescore_lm=recipe.yaml"], 1, "not a KenLM model"),
        (["--set", "decode.rescore_lm=dev"], 1, "no language model file"),
        (["--set", "decode.device=cuda"], 1, "no CUDA"),
        (["--set", "lm.prune=1,0"], 1, "never fall"),
        (["--set", "submit.member_name=run.ctm"], 1, "member name"),
        (["--lm-text", "dev"], 1, "holds no .txt"),
        (["--recipe", "dev"], 1, "unknown recipe"),
        (["--exp", "recipe.yaml/exp"], 1, "is not a folder"),
        (["--train", "/no/such/folder"], 1, "no file or folder"),
        (["--recipe", "vlsp2020_t1", "--train", "train", "--init", "starter"], 1, "closed track"),
        (["--recipe", "vlsp2020_t1", "--train", "train", "--lm-text", "dev"], 1, "outside text"),
        (["--recipe", "vlsp2020_t1", "--train", "train", "--noise", "dev"], 1, "outside audio"),
    ],
)
def test_mistakes_are_refused_before_any_work(run_sh, tmp_path, flags, status, message):
    assert message in run_sh(tmp_path / "exp", *flags, status=status)
    assert not (tmp_path / "exp").exists()


def test_a_folder_of_the_users_own_is_not_taken_over(run_sh, tmp_path):
    (tmp_path / "data/train").mkdir(parents=True)
    assert "not an experiment" in run_sh(tmp_path, status=1)

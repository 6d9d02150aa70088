import json
import shutil
import tarfile

import pytest

from tieng import Recognizer


@pytest.fixture
def exp(experiment, tmp_path):
    return shutil.copytree(experiment, tmp_path / "moved")


def written(exp):
    return {str(path.parent.relative_to(exp)): path.stat().st_mtime_ns for path in exp.rglob(".stage.json")}


def redone(exp, before):
    return {name for name, time in written(exp).items() if time != before.get(name)}


def test_every_stage_leaves_its_output(experiment, clips):
    result = json.loads((experiment / "results.json").read_text())["test"]
    assert result["score"] == pytest.approx(0.7 * (1 - result["syer"]) + 0.3 * result["acc_ser"])
    lines = [line.split("\t") for line in (experiment / "submission/test.tsv").read_text().splitlines()]
    assert [line[0] for line in lines] == [clip.name for clip in clips]
    assert (experiment / "report.html").stat().st_size and len(list(experiment.glob("log/*.log"))) == 11
    assert list(experiment.glob("train/tensorboard/events*"))
    assert not list(experiment.glob("model/**/*.p[tk]*"))


def test_a_moved_model_gives_what_the_recipe_submitted(experiment, clips, tmp_path):
    result = Recognizer.load(shutil.copytree(experiment / "model", tmp_path / "m")).transcribe(clips[0])
    first = (experiment / "submission/test.tsv").read_text().splitlines()[0]
    assert first == f"{result.name}\t{result.emotion}\t{result.text}"


def test_a_second_run_redoes_nothing(exp, run_sh):
    before = written(exp)
    assert "Submission:" in run_sh(exp)
    assert not redone(exp, before)


def test_an_lm_setting_redoes_only_what_depends_on_it(exp, run_sh):
    before = written(exp)
    assert "--stage lm" in run_sh(exp, "--set", "lm.order=3", "--stage", "decode", status=1)
    run_sh(exp, "--set", "lm.order=3")
    assert redone(exp, before) == {"lm", "tune", "emotion", "model", "decode/test", "score", "submission"}


def test_only_retrain_discards_training(exp, run_sh):
    checkpoint = (exp / "train/checkpoint.pt").read_bytes()
    assert "train.lr changed from None to 0.01" in run_sh(exp, "--set", "train.lr=0.01", status=1)
    run_sh(exp, "--stage", "train", "--stop-stage", "train")  # the refused setting was not remembered
    assert (exp / "train/checkpoint.pt").read_bytes() == checkpoint
    run_sh(exp, "--set", "train.epochs=0.2", "--retrain", "--stop-stage", "4")
    assert (exp / "train/checkpoint.pt").read_bytes() != checkpoint


def test_test_day_with_a_broken_file(exp, run_sh, clips, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    shutil.copy(clips[0], private / "0001.wav")
    (private / "0002.wav").write_bytes(b"")
    shutil.rmtree(exp / "features")
    before = written(exp)
    output = run_sh(exp, "--stage", "decode", "--test", private, "--set", "submit.format=ctm", status=1)
    assert "0002.wav" in output and not redone(exp, before) & {"decode/test", "data/train", "train"}
    with tarfile.open(exp / "submission/private.tar.gz") as archive:
        assert archive.getnames() == ["PRIMARY.ctm"]
    assert (exp / "decode/private/hypothesis.tsv").read_text().splitlines()[1] == "0002.wav\tneutral\t"


def test_stopping_at_every_stage_changes_nothing(experiment, run_sh, tmp_path):
    for stage in range(11):
        run_sh(tmp_path, *run_sh.data, "--stage", stage, "--stop-stage", stage)
    for name in ("model/weights.safetensors", "decode/test/transcripts.jsonl", "submission/test.tsv"):
        assert (tmp_path / name).read_bytes() == (experiment / name).read_bytes()


def test_fine_tuning_records_where_it_started_and_needs_emotion_labels(experiment, run_sh, speech, tmp_path):
    rows = [line.split("\t") for line in (speech / "train/labels.tsv").read_text().splitlines()[1:21]]
    table = tmp_path / "plain.tsv"
    table.write_text("path\ttext\n" + "".join(f"{speech / 'train' / row[0]}\t{row[3]}\n" for row in rows))
    flags = ("--recipe", "recipe.yaml", "--train", table, "--test", "test", "--init", experiment / "model")
    output = run_sh(tmp_path / "exp", *flags, "--set", "train.epochs=0.5", status=1)
    assert "no emotion labels" in output and "emotion-train" in output
    built_from = json.loads((tmp_path / "exp/model/model.json").read_text())["built_from"]
    assert built_from["init"]["built_from"]["train"] == ["tiếng nói/train"]
    assert (tmp_path / "exp/model/tokens.txt").read_text() == (experiment / "model/tokens.txt").read_text()
    late = ("--emotion-train", "train", "--stage")
    assert "Run with --stage emotion" in run_sh(tmp_path / "exp", *late, "decode", status=1)
    run_sh(tmp_path / "exp", *late, "emotion")
    assert (tmp_path / "exp/model/emotion").is_dir()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--stop-stag", "3"], 2, "did you mean '--stop-stage'"),
        (["--stage", "decod"], 1, "did you mean 'decode'"),
        (["--recipe", "vlsp2026"], 1, "did you mean 'vlsp2025'"),
        (["--set", "train.minute=3"], 1, "did you mean 'train.minutes'"),
        (["--recipe", "vlsp2025"], 1, "needs --train"),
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

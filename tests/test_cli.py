import json
import os
import subprocess
import sys

import pytest


def tieng(*arguments, status=0, text=None, **variables):
    command = [sys.executable, "-m", "tieng.cli", *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def test_transcribe_finishes_the_good_files_and_names_the_bad(clips, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    done = tieng("transcribe", "--model", "starter", clips[0], tmp_path / "bad.wav", clips[1], status=1)
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == [clips[0].name, clips[1].name]
    assert "bad.wav" in done.stderr


def test_from_audio_to_a_valid_archive_and_a_score(speech, tmp_path):
    tieng(
        "transcribe", "--model", "starter", "--format", "ctm", "--output", tmp_path / "a.ctm", speech / "test"
    )
    tieng(
        "pack",
        "--primary",
        tmp_path / "a.ctm",
        "--contrastive",
        tmp_path / "a.ctm",
        "--output",
        tmp_path / "a.tgz",
    )
    tieng("validate", tmp_path / "a.tgz", "--audio", speech / "test")
    tieng("validate", tmp_path / "a.tgz", "--audio", speech / "train", status=1)
    result = json.loads(tieng("score", speech / "test/labels.tsv", tmp_path / "a.ctm", "--json").stdout)
    assert result["syllables"] > 30 and result["acc_ser"] is None


def test_a_tsv_needs_a_classifier_which_can_be_added(speech, clips, tmp_path):
    kept = tmp_path / "kept.tsv"
    kept.write_text("a.wav\tneutral\tearlier\n")
    done = tieng("transcribe", "--model", "starter", "--format", "tsv", "--output", kept, clips[0], status=1)
    assert "emotion-train" in done.stderr and "earlier" in kept.read_text()
    tieng("emotion-train", "--model", "starter", "--data", speech / "train", "--output", tmp_path, status=1)
    header, *rows = (speech / "train/labels.tsv").read_text().splitlines(keepends=True)
    (table := tmp_path / "few.tsv").write_text(header + "".join(f"{speech}/train/{row}" for row in rows[:20]))
    tieng("emotion-train", "--model", "starter", "--data", table, "--output", tmp_path / "m")
    line = tieng("transcribe", "--model", tmp_path / "m", "--format", "tsv", clips[0]).stdout
    assert line.split("\t")[1] in ("neutral", "negative")


def test_a_users_text_becomes_a_language_model(speech, clips, tmp_path):
    sentences = [line.split("\t")[3] for line in (speech / "test/labels.tsv").read_text().splitlines()[1:]]
    (tmp_path / "domain.txt").write_text("\n".join(sentences))
    tieng("lm-train", tmp_path / "domain.txt", "--output", tmp_path / "lm.bin")
    errors = []
    for flags in (["--method", "beam"], ["--lm", tmp_path / "lm.bin"]):
        tieng("transcribe", "--model", "starter", *flags, "--output", tmp_path / "hyp.txt", *clips)
        errors.append(
            json.loads(tieng("score", speech / "test/labels.tsv", tmp_path / "hyp.txt", "--json").stdout)
        )
    assert errors[1]["syer"] < errors[0]["syer"]


def test_an_unreachable_default_model_points_to_the_starter(clips, tmp_path):
    done = tieng("transcribe", clips[0], status=1, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path))
    assert "--model starter" in done.stderr and "MIT" in done.stderr


def test_normalize_keeps_lines():
    assert tieng("normalize", text="Hòa có 21 bạn.\n\nOK\n").stdout == "hoà có hai mươi mốt bạn\n\nok\n"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--hotword", "x"], 2, "did you mean '--hotwords'"),
        (["--model", "startr"], 1, "did you mean 'starter'"),
        (["--model", "starter", "--lm", __file__], 1, "not a KenLM model"),
        (["--model", "starter", "--lm-weight", "-1"], 1, "lm_weight must be from 0"),
    ],
)
def test_mistakes(clips, flags, status, message):
    assert message in tieng("transcribe", *flags, clips[0], status=status).stderr

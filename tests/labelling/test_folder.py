"""`tieng label` with the starter, on synthetic speech."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tieng.audio.load import load_audio
from tieng.cli import main
from tieng.corpus.kaldi import read_kaldi
from tieng.corpus.summary import read_left_out
from tieng.formats.labels import read_labels
from tieng.labelling import corpus
from tieng.labelling import shard as worker


@pytest.fixture
def data(speech, tmp_path):
    """Clips with right text, one with wrong text, one without any, and a long recording with subtitles."""
    (folder := tmp_path / "dữ liệu").mkdir()
    labels = read_labels(speech / "train/labels.tsv")[:26]
    for number, label in enumerate(labels[:12]):
        shutil.copy(speech / "train" / label.name, folder / f"clip {number}.wav")
        (folder / f"clip {number}.txt").write_text(label.text)
    (folder / "clip 0.txt").write_text("giá vàng trong nước tăng mạnh vào sáng thứ hai")
    (folder / "clip 1.txt").unlink()
    parts = [np.pad(load_audio(speech / "train" / label.name), 8000) for label in labels[12:]]
    soundfile.write(folder / "talk.wav", np.concatenate(parts), 16000)
    cues = (f"1\n00:00:01,000 --> 00:00:02,000\n{label.text}\n\n" for label in labels[12:])
    (folder / "talk.srt").write_text("".join(cues))
    return folder


def label(data, output, status=0):
    assert main(["label", "--model=starter", "--nj=1", f"--data={data}", f"--output={output}"]) == status


def test_each_kind_of_data_gets_its_job(data, tmp_path):
    import lhotse

    label(data, out := tmp_path / "out")
    entries, reasons = list(read_kaldi(out)), dict(read_left_out(out))
    assert reasons["clip 0.wav"].startswith("transcript does not match")
    assert all(entry.audio.parent == data for entry in entries)
    clips = {entry.audio.stem: entry.text for entry in entries if entry.audio.stem not in ("talk", "clip 1")}
    assert len(clips) >= 5 and all(text == (data / f"{name}.txt").read_text() for name, text in clips.items())
    assert any(name.startswith("clip 1.") for name in (*reasons, *(entry.audio.name for entry in entries)))
    talk = [entry for entry in entries if entry.audio.stem == "talk"]
    assert len(talk) >= 5 and all(entry.span[1] - entry.span[0] <= 15 for entry in talk)
    assert len(lhotse.load_kaldi_data_dir(out, 16000)[1]) == len(entries)


def test_a_stopped_run_goes_on_and_sees_an_edit(data, tmp_path, monkeypatch):
    (data / "talk.wav").unlink()
    calls, work = [], worker.label_shard

    def counted(shard):
        calls.append(shard)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return work(shard)

    monkeypatch.setattr(corpus, "SHARD_SECONDS", 8)
    monkeypatch.setattr(worker, "label_shard", counted)
    label(data, out := tmp_path / "out", status=130)
    assert not (out / "wav.scp").exists()
    label(data, out)
    assert len(calls) == len(set(calls)) + 1
    calls.clear()
    (data / "clip 5.txt").write_text("không có câu nào như thế này cả")
    label(data, out)
    assert len(calls) == 1 and "clip 5.wav" in dict(read_left_out(out))


def test_the_output_never_replaces_other_files(data, tmp_path, capsys):
    (other := tmp_path / "other").mkdir()
    (other / "text").write_text("mine")
    for output in (data, data / "inside", data.parent, other, other / "text"):
        label(data, output, status=1)
        assert "give --output" in capsys.readouterr().err
    assert list(other.iterdir()) == [other / "text"] and not Path(data / "inside").exists()

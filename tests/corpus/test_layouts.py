import json
import os

import huggingface_hub
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet

from tieng.audio.load import load_audio
from tieng.corpus.layouts import find_parts, fingerprint
from tieng.corpus.manifest import read_cuts, read_utterances
from tieng.corpus.samples import load_utterance
from tieng.errors import TiengError


def texts(prepared):
    return {name: utterance.text for name, utterance in prepared[1].items()}


def test_vlsp_2020(record, write, prepare):
    for name in "ab":
        record(f"c/set/{name}.wav")
    for name in "abz":
        write(f"c/set/{name}.txt", "Có 2 <unk> người.")
    prepared = prepare("c")
    assert texts(prepared) == {"a.wav": "có hai người", "b.wav": "có hai người"}
    assert prepared[0].left_out == {"no audio": 1}


@pytest.mark.parametrize("name", ["0001.wav", "0001", r"D:\vlsp\wavs\0001.wav", "wavs/0001.flac"])
@pytest.mark.parametrize("path", ["c", "c/labels.txt"])
def test_a_table_finds_its_audio(record, write, prepare, name, path):
    record("c/wavs/0001.wav")
    write("c/README.txt", "Dữ liệu, bản đầu")
    write("c/labels.txt", "ID\tText", f"{name}\tnan")
    assert texts(prepare(path)) == {"0001.wav": "nan"}


@pytest.mark.parametrize("paths", [["c"], ["c/audio", "c/labels/all.csv"]])
def test_a_table_and_its_audio_may_lie_apart(record, write, prepare, paths):
    record("c/audio/a.wav")
    write("c/labels/all.csv", "file,text", "a.wav,vâng")
    prepared = prepare(*paths)
    assert texts(prepared) == {"a.wav": "vâng"}
    assert not prepared[0].left_out


def test_vivos_gives_the_split_for_the_role(record, write, prepare):
    for split, key in (("train", "SPK01_R001"), ("test", "DEV01_R001")):
        record(f"vivos/{split}/waves/{key[:5]}/{key}.wav")
        write(f"vivos/{split}/prompts.txt", f"{key} KHÁCH SẠN")
    assert texts(prepare("vivos")) == {"SPK01_R001.wav": "khách sạn"}
    assert prepare("vivos", role="test")[1]["DEV01_R001.wav"].speaker == "DEV01"
    with pytest.raises(TiengError, match="none is called dev"):
        prepare("vivos", role="dev")


def test_common_voice_never_trains_on_rejected_or_test_clips(record, write, prepare):
    for table in ("train", "test", "validated", "invalidated"):
        record(f"cv/clips/{table}.mp3")
        write(f"cv/{table}.tsv", "client_id\tpath\tsentence", f'x\t{table}.mp3\t"Chào bạn')
    assert texts(prepare("cv")) == {"train.mp3": "chào bạn"}


def test_kaldi_segments(record, write, prepare, tmp_path):
    samples = load_audio(record("egs/audio/long.wav", 12))
    write("egs/data/wav.scp", "r audio/long.wav", f"p touch {tmp_path}/ran |")
    write("egs/data/segments", "u2 r 9 -1", "u1 r 0.5 2", "u3 r 1 10", "u4 r 13 14", "u5 p 0 1")
    write("egs/data/text", *(f"u{number} xin chào" for number in range(1, 6)))
    write("egs/data/utt2spk", "u1 lan")
    summary, found = prepare("egs/data")
    assert summary.left_out == {"bad segment": 1, "command in wav.scp": 1}
    assert not (tmp_path / "ran").exists()
    assert found["u1"].speaker == "lan"
    assert np.array_equal(load_utterance(found["u1"]), samples[8000:32000])
    assert np.array_equal(load_utterance(found["u2"]), samples[144000:])


@pytest.mark.parametrize("as_cuts", [False, True])
def test_lhotse_manifests(record, prepare, tmp_path, as_cuts):
    recordings = RecordingSet.from_recordings([Recording.from_file(record("audio/call.wav", 4, channels=2))])
    segment = SupervisionSegment("u", "call", start=1, duration=2, channel=1, text="a lô", speaker="s")
    supervisions = SupervisionSet.from_segments([segment])
    cuts = CutSet.from_manifests(recordings, supervisions).trim_to_supervisions().to_eager()
    (tmp_path / "m").mkdir()
    for name, manifest in (
        [("cuts", cuts)] if as_cuts else [("recordings", recordings), ("supervisions", supervisions)]
    ):
        manifest.to_file(tmp_path / f"m/my_{name}_all.jsonl.gz")
    found = prepare("m")[1]["u"]
    assert (found.text, found.speaker) == ("a lô", "s")
    assert np.array_equal(load_utterance(found), cuts[0].load_audio()[0])


def write_shard(path, clips, name=None):
    table = pa.table(
        {
            "path": [{"bytes": clip.read_bytes(), "path": name} for clip in clips],
            "transcription": ["xin chào"] * len(clips),
            "label": [1] * len(clips),
            "speaker_id": [0] * len(clips),
        }
    )
    features = {"info": {"features": {"label": {"names": ["neutral", "sad"], "_type": "ClassLabel"}}}}
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(features)}), path)


@pytest.mark.parametrize("name", [None, "../../audio.wav"])
def test_parquet_audio_is_readable_after_the_set_moves(record, prepare, tmp_path, name):
    clips = [record("a.wav"), record("b.flac")]
    write_shard(tmp_path / "hf/train-0.parquet", clips, name)
    write_shard(tmp_path / "hf/test-0.parquet", clips, name)
    prepare("hf")
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    for clip, utterance, cut in zip(clips, read_utterances(moved), read_cuts(moved), strict=True):
        assert (utterance.emotion, utterance.speaker) == ("negative", "0")
        assert np.array_equal(load_utterance(utterance), load_audio(clip))
        assert np.array_equal(cut.load_audio()[0], load_audio(clip))


def test_a_dataset_id_downloads_only_its_split(monkeypatch):
    listing = ["README.md", "data/test-0.parquet", "data/train-0.parquet"]
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, name, **__: f"/cache/{name}")
    (part,) = find_parts("owner/corpus", "test")
    assert list(map(str, part.files)) == ["/cache/data/test-0.parquet"]


def test_a_damaged_shard_is_named(write, prepare):
    write("hf/train.parquet", "half a download")
    with pytest.raises(TiengError, match="train.parquet cannot be read"):
        prepare("hf")


def test_the_fingerprint_follows_audio_that_a_table_points_at(record, write, tmp_path):
    audio = record("elsewhere/a.wav")
    write("c/labels.tsv", "path\ttext", f"{audio}\tvâng")
    before = fingerprint(tmp_path / "c")
    write("c/notes.md", "not part of the corpus")
    assert fingerprint(tmp_path / "c") == before
    os.utime(audio, (0, 0))
    assert fingerprint(tmp_path / "c") != before

import json
import os
from unittest.mock import MagicMock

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


def edit_in_place(path):
    """Changes the last byte but one, and leaves the size and the time of modification as they were."""
    before, content = path.stat(), path.read_bytes()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock has ticked
        path.write_bytes(content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("corpus", "edited"),
    [
        ("c", "away/a.wav"),
        ("c", "c/txt/a.txt"),
        ("t", "t/labels.tsv"),
        ("t", "away/a.wav"),
        ("p", "away/a.wav"),
    ],
)
def test_the_fingerprint_notices_an_edit_that_keeps_size_and_time(record, write, tmp_path, corpus, edited):
    audio = record("away/a.wav")
    write("c/txt/a.txt", "vâng")
    (tmp_path / "c/a.wav").symlink_to(audio)
    write("t/labels.tsv", "path\ttext", f"{audio}\tvâng")
    (tmp_path / "p").mkdir()
    pq.write_table(pa.table({"path": [str(audio)], "text": ["vâng"]}), tmp_path / "p/all.parquet")
    before = fingerprint(tmp_path / corpus)
    edit_in_place(tmp_path / edited)
    assert fingerprint(tmp_path / corpus) != before


@pytest.mark.parametrize(
    ("audio", "text"),
    [
        ("a.wav", "a.wav.txt"),
        ("wav/a.wav", "txt/a.txt"),
        ("wav48/lan/a.wav", "Transcripts/lan/a.txt"),
        ("train_wav/a.wav", "train_txt/a.txt"),
        ("a.wav", "text/a.wav.txt"),
    ],
)
def test_transcript_files_are_found(record, write, prepare, caplog, audio, text):
    record(f"c/{audio}")
    write(f"c/{text}", "Vâng ạ")
    assert texts(prepare("c")) == {"a.wav": "vâng ạ"}
    assert not caplog.text


@pytest.mark.parametrize(
    ("row", "speaker"),
    [
        ('{}|"Có {} người', None),
        ("{0}|{1} người|Có {1} người", None),
        ("wavs/{}.wav|17|Có {} người", "17"),
        ("{}|Có {} người|Chị Lan", "Chị Lan"),
    ],
)
def test_ljspeech(record, write, prepare, row, speaker):
    write("c/metadata.csv", *(row.format(record(f"c/wavs/LJ-{n}.wav").stem, n) for n in (1, 2, 3)))
    _, found = prepare("c")
    assert (len(found), found["LJ-2.wav"].text, found["LJ-2.wav"].speaker) == (3, "có hai người", speaker)


@pytest.mark.parametrize("path", ["c", "c/lists/train_manifest.json", "c/lists/train.jsonl"])
def test_nemo_manifests(record, write, prepare, path):
    whole, long = record("c/wavs/a.wav"), record("c/wavs/long.wav", 6)
    rows = [
        {"audio_filepath": str(whole), "duration": 1.0, "text": "vâng", "pred_text": "vẫn là nó"},
        {"audio_filepath": "wavs/long.wav", "offset": 2, "duration": 1.5, "text": "dạ"},
        {"audio_filepath": "wavs/long.wav", "offset": 4, "duration": 2, "text": "không"},
    ]
    write("c/lists/train.json" if path == "c" else path, *map(json.dumps, rows))
    prepared = prepare(path)
    assert texts(prepared) == {"a.wav": "vâng", "long_00002000": "dạ", "long_00004000": "không"}
    assert np.array_equal(load_utterance(prepared[1]["long_00002000"]), load_audio(long)[32000:56000])


@pytest.mark.parametrize("role", ["train", "test"])
@pytest.mark.parametrize(
    ("table", "texts_in"), [("", "{}.txt"), ("labels/", "wav/{}.txt"), ("", "txt/{}.txt"), ("", "text.csv")]
)
def test_transcripts_and_a_table_of_emotions_are_joined(record, write, prepare, role, table, texts_in):
    for name in "ab":
        record(f"c/{name}.wav" if texts_in == "{}.txt" else f"c/wav/{name}.wav")
        write(
            f"c/{texts_in.format(name)}",
            *(["file,text", "a,vâng", "b,vâng"] if "csv" in texts_in else ["vâng"]),
        )
    write(f"c/{table}emotions.csv", "file,emotion", "a.wav,angry")
    summary, found = prepare("c", role=role)
    assert [(item.text, item.emotion) for item in found.values()] == [("vâng", "negative"), ("vâng", None)]
    assert not summary.left_out


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a_run.txt", ["a.wav\tvẫn", "b.wav\t"]),
        ("first.tsv", ["a.wav\tneutral\tvẫn", "b.wav\tneutral\tvẫn"]),
        ("hyp.csv", ["file,text", "a.wav,Vẫn."]),
        ("a.txt", ["a.wav\tvẫn"]),
        ("whisper/a.txt", ["Vẫn."]),
    ],
)
def test_a_saved_hypothesis_is_no_reference(record, write, prepare, name, lines):
    for clip in "ab":
        record(f"c/{clip}.wav")
    write(f"c/{name}", *lines)
    assert texts(prepare("c", role="test")) == {"a.wav": None, "b.wav": None}
    write("c/labels.tsv", "a.wav\tvâng", "b.wav\tdạ")
    for role in ("test", "train"):
        assert texts(prepare("c", role=role)) == {"a.wav": "vâng", "b.wav": "dạ"}


def test_one_table_above_the_splits_keeps_them_apart(record, write, prepare):
    for split in ("train", "test"):
        record(f"c/{split}/{split}.wav")
        write(f"c/{split}/{split}.txt", "vâng")
    write("c/emotions.csv", "file,emotion", "train.wav,sad", "test.wav,sad")
    for role in ("train", "test"):
        assert texts(prepare("c", role=role)) == {f"{role}.wav": "vâng"}


def test_two_references_that_disagree_are_refused(record, write, prepare):
    record("c/a.wav")
    write("c/a_system.csv", "file,text", "a.wav,Vẫn.")
    write("c/labels.csv", "file,text", "a.wav,Vâng.")
    with pytest.raises(TiengError, match="different transcripts in .*a_system.csv and .*labels.csv"):
        prepare("c", role="test")
    assert texts(prepare("c/labels.csv", role="test")) == {"a.wav": "vâng"}


def test_files_that_are_not_recognised_are_counted(record, write, prepare, caplog):
    for split in ("train", "test"):
        record(f"c/{split}/a.wav")
        write(f"c/{split}/a.txt", "vâng")
    for name in ("b.dss", "c.dss", "notes.docx"):
        write(f"c/train/{name}", "?")
    prepare("c")
    assert "3 files are not recognised" in caplog.text and "2 .dss, 1 .docx" in caplog.text


@pytest.mark.parametrize("name", ["a.txt", "labels.tsv", "text"])
def test_text_in_the_wrong_encoding_is_refused(record, write, prepare, name):
    record("c/a.wav")
    start = {"a.txt": "", "labels.tsv": "a.wav\t", "text": "a "}[name]
    write(f"c/{name}", start + "tiếng".encode().decode("cp1252"))
    if name == "text":
        write("c/wav.scp", "a a.wav")
    with pytest.raises(TiengError, match="wrong encoding: .*tiáº¿ng"):
        prepare("c")


def test_a_table_from_a_pipe(record, prepare):
    reader, writer = os.pipe()
    os.write(writer, f"path,text\n{record('c/a.wav')},vâng\n".encode())
    os.close(writer)
    assert fingerprint(f"/dev/fd/{reader}")
    assert texts(prepare(f"/dev/fd/{reader}")) == {"a.wav": "vâng"}
    os.close(reader)


def test_a_dataset_of_many_languages_gives_only_vietnamese(monkeypatch):
    codes = ["en_us", "sl_si", "th_th", "vi_vn"]
    monkeypatch.setattr(
        huggingface_hub,
        "list_repo_files",
        lambda *_, **__: [
            f"parquet-data/{code}/{split}-0.parquet" for code in codes for split in ("test", "train")
        ],
    )
    fetched = []
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, name, **__: fetched.append(name) or name
    )
    find_parts("google/fleurs", "train")
    assert fetched == ["parquet-data/vi_vn/train-0.parquet"]
    codes.pop()
    with pytest.raises(TiengError, match="no part is named for Vietnamese"):
        find_parts("google/fleurs", "train")


def test_a_gated_dataset_says_how_to_get_in(monkeypatch):
    refusal = huggingface_hub.errors.GatedRepoError("401 Client Error", response=MagicMock())
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: ["data/train-0.parquet"])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", MagicMock(side_effect=refusal))
    with pytest.raises(TiengError, match="accept its terms at .*datasets/owner/corpus, log in"):
        find_parts("owner/corpus", "train")

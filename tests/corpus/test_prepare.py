import shutil
import subprocess
import sys

import pytest
from lhotse import validate

from tieng.corpus.manifest import audio_digest, read_cuts, read_unreadable
from tieng.corpus.summary import read_left_out
from tieng.errors import TiengError
from tieng.formats.labels import read_labels


@pytest.fixture
def flawed(record, write):
    good = [f"{number}.wav" for number in range(6)]
    for name in (*good, "unlisted.wav", "tag.wav"):
        record(f"c/{name}")
    record("c/long.wav", 31)
    record("c/empty.wav").write_bytes(b"")
    cut = record("c/cut.wav")
    cut.write_bytes(cut.read_bytes()[:9000])
    names = (*good, "0.wav", "long.wav", "empty.wav", "cut.wav", "missing.wav")
    write("c/labels.tsv", "path\ttext", *(f"{name}\tHòa có 2 con" for name in names), "tag.wav\t<unk>")


def test_each_fault_costs_one_utterance_and_is_listed(flawed, prepare, tmp_path, caplog):
    summary, _ = prepare("c")
    assert (summary.utterances, summary.tone_style) == (6, "hòa")
    assert {name: reason.partition(":")[0] for name, reason in read_left_out(tmp_path / "data")} == {
        "0.wav": "duplicate id",
        "long.wav": "too long",
        "empty.wav": "unreadable audio",
        "cut.wav": "unreadable audio",
        "missing.wav": "no audio",
        "tag.wav": "no transcript",
        "unlisted.wav": "no labels",
    }
    assert "1 too long" in caplog.text
    validate(read_cuts(tmp_path / "data").to_eager(), read_data=True)


def test_a_test_set_keeps_every_file_and_its_references_as_written(flawed, prepare, tmp_path):
    _, found = prepare("c", role="test")
    assert {"long.wav", "tag.wav", "unlisted.wav"} < found.keys()
    assert read_unreadable(tmp_path / "data") == ["empty.wav", "cut.wav", "missing.wav"]
    references = {label.name: label.text for label in read_labels(tmp_path / "data/labels.tsv")}
    assert references["0.wav"] == references["cut.wav"] == "Hòa có 2 con"
    assert "unlisted.wav" not in references


def test_a_bare_folder_is_a_test_set_only(record, prepare, tmp_path):
    record("c/a.wav")
    assert prepare("c", role="test")[1]["a.wav"].text is None
    assert not (tmp_path / "data/labels.tsv").exists()
    with pytest.raises(TiengError, match="1 no transcript"):
        prepare("c")


def test_losing_most_of_a_corpus_stops_with_the_cause(record, write, prepare):
    record("c/a.wav")
    write("c/labels.tsv", "path\ttext", *(f"{name}.wav\tvâng" for name in "abc"))
    with pytest.raises(TiengError, match=r"2 of 3 .*2 no audio.*b\.wav"):
        prepare("c")


def test_one_name_in_two_folders_trains_but_cannot_be_submitted(record, write, prepare):
    for speaker in "ab":
        record(f"c/{speaker}/1.wav")
        write(f"c/{speaker}/1.txt", "vâng")
    assert len({utterance.id for utterance in prepare("c")[1].values()}) == 2
    with pytest.raises(TiengError, match="also called 1"):
        prepare("c", role="test")


def test_emotions_are_mapped_left_out_or_refused(record, write, prepare):
    rows = [f"{record(f'c/{name}.wav').name}\t{name}" for name in ("Angry", "happy", "wistful", "meh")]
    write("c/labels.tsv", "path\temotion", *rows)
    with pytest.raises(TiengError, match="'meh', 'wistful'"):
        prepare("c", role="emotion")
    summary, found = prepare("c", role="emotion", emotion_names={"meh": "neutral", "wistful": "left_out"})
    assert {name: item.emotion for name, item in found.items()} == {
        "Angry.wav": "negative",
        "meh.wav": "neutral",
    }
    assert summary.left_out == {"other emotion": 2}


def test_the_audio_digest_follows_content_only(record, write, prepare, tmp_path):
    def digest(corpus):
        prepare(corpus)
        return audio_digest(tmp_path / "data")

    audio = record("c/a.wav")
    write("c/labels.tsv", "a.wav\tsad\tvâng")
    shutil.copytree(tmp_path / "c", tmp_path / "copy", copy_function=shutil.copyfile)
    first = digest("c")
    assert digest("copy") == first
    write("copy/labels.tsv", "a.wav\tneutral\tvâng")
    content = audio.read_bytes()
    audio.write_bytes(content[:9000] + bytes(2) + content[9002:])
    assert digest("c") != first == digest("copy")


def test_an_emotion_set_needs_neither_lhotse_nor_pytorch(record, write, tmp_path):
    write("labels.tsv", f"{record('a.wav').name}\tsad")
    code = """
import sys
sys.modules.update(lhotse=None, torch=None, lilcom=None, pyarrow=None)
from pathlib import Path
from tieng.corpus.manifest import read_utterances
from tieng.corpus.prepare import prepare_set
from tieng.executor import Executor
prepare_set([sys.argv[1]], Path(sys.argv[2]), role="emotion", emotion_names={}, executor=Executor())
print(*(item.emotion for item in read_utterances(Path(sys.argv[2]))))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path, tmp_path / ".data"]) == b"negative\n"
    )

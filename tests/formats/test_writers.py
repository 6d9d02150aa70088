import io

import pytest

from tieng.errors import TiengError
from tieng.formats.writers import WRITERS, check_names, read_jsonl
from tieng.score.metrics import score_files
from tieng.submission.validate import validate
from tieng.transcript import Segment, Transcript, Word


def written(format, *transcripts):
    stream = io.StringIO()
    WRITERS[format](iter(transcripts), stream)
    return stream.getvalue()


def test_txt_and_tsv_keep_one_line_to_a_file(spoken):
    transcripts = spoken("a\tb\n.wav", "xin chào", "negative"), Transcript("broken.wav", 0, ())
    assert written("txt", *transcripts) == "a_b_.wav\txin chào\nbroken.wav\t\n"
    assert written("tsv", *transcripts) == "a_b_.wav\tnegative\txin chào\nbroken.wav\tneutral\t\n"


def test_tsv_without_a_classifier_says_how_to_get_one(spoken):
    with pytest.raises(TiengError, match="tieng emotion-train.*--emotion-train"):
        written("tsv", spoken("a.wav", "ba", None))


def test_ctm_is_sorted_valid_and_scored_alike_by_sclite(spoken, write, sctk, sclite):
    texts = {"b.wav": "ba " * 25, "Đà Lạt.mp3": "xin chào", "a-1.wav": "", "a.wav": "đi về", "z.wav": ""}
    ctm = write("run.ctm", *written("ctm", *(spoken(*named) for named in texts.items())).splitlines())
    assert "Validated" in sctk("ctmValidator", "-l", "vietnamese", "-i", ctm)
    assert validate(ctm, names=list(texts)).ok
    said = {"Da_Lat": "xin chào", "a": "đi", "a-1": "à", "b": "ba " * 25, "z": "ừ"}
    stm = write("ref.stm", *(f"{file} 1 s 0 20 {text}" for file, text in said.items()))
    counts = score_files(stm, ctm).alignment.counts[:, 1:].tolist()
    assert sclite(stm, ctm) == counts == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0], [0, 1, 0]]


def test_channels_in_ctm_and_srt():
    first, second = Word("a", 0, 1, 1.0001), Word("b", 3661.5, 3662, 0.5)
    call = Transcript("c.wav", 4000, (Segment(2, 0, 1, (first,)), Segment(1, 3661, 3662, (second,))))
    assert written("ctm", call) == "c 1 3661.500 0.500 b 0.5000\nc 2 0.000 1.000 a 1.0000\n"
    assert written("srt", call) == (
        "1\n00:00:00,000 --> 00:00:01,000\n[2] a\n\n2\n01:01:01,500 --> 01:01:02,500\n[1] b\n\n"
    )


@pytest.mark.parametrize(
    ("format", "names"), [("ctm", ["a b.wav", "a_b.wav"]), ("tsv", ["x/a.wav", "y/a.wav"])]
)
def test_colliding_names(spoken, format, names):
    with pytest.raises(TiengError, match="rename"):
        check_names(names, format)
    with pytest.raises(TiengError, match="rename"):
        written(format, *(spoken(name, "ba") for name in names))


def test_json_reads_back(spoken, write):
    transcripts = [spoken("a\n\u2028\udcff.wav", "xin chào"), spoken("b.wav", "", None)]
    assert list(read_jsonl(write("a.jsonl", *written("json", *transcripts).splitlines()))) == transcripts
    with pytest.raises(TiengError, match="b.jsonl:1"):
        list(read_jsonl(write("b.jsonl", '{"name": "a')))


def test_srt_splits_long_speech_and_holds_one_recording(spoken):
    cues = written("srt", spoken("a.wav", "nghiêng " * 45)).strip().split("\n\n")
    lines = [cue.split("\n")[2:] for cue in cues]
    assert sum(cue.count("nghiêng") for cue in cues) == 45
    assert all(len(cue) <= 2 and all(15 <= len(line) <= 42 for line in cue) for cue in lines)
    with pytest.raises(TiengError, match="one recording"):
        written("srt", spoken("a.wav", "ba"), spoken("b.wav", "ba"))


def test_a_subtitle_ends_at_a_pause_and_stays_long_enough_to_read():
    starts = [at / 5 + (0.6 if at >= 8 else 0) for at in range(20)]
    words = tuple(Word("không", start, start + 0.2, 1) for start in starts)
    short = Segment(1, 9, 9.2, (Word("dạ", 9, 9.2, 1),))
    text = written("srt", Transcript("a.wav", 20, (Segment(1, 0, 4.6, words), short)))
    assert [cue.count("không") for cue in text.strip().split("\n\n")] == [8, 12, 0]
    assert "00:00:00,000 --> 00:00:02,200" in text and "00:00:09,000 --> 00:00:10,000" in text

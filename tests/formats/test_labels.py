import unicodedata

import pytest

from tieng.audio.names import utterance_key
from tieng.errors import TiengError
from tieng.formats.emotions import check_emotion_names, load_emotion_names, map_emotion
from tieng.formats.labels import read_labels
from tieng.formats.tables import tsv_line

CLEAN = "path\temotion\ttext\n0001.wav\tneutral\tnan\n0002.wav\tangry\ttôi không đồng ý\n0003.wav\tsad\t\n"
ROWS = [("0001.wav", "neutral", "nan"), ("0002.wav", "angry", "tôi không đồng ý"), ("0003.wav", "sad", "")]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "labels.tsv").write_bytes(content.encode())
        return [(row.name, row.emotion, row.text) for row in read_labels(tmp_path / "labels.tsv")]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", " , "),
        CLEAN.replace("\n", "\n\t\t\n\n"),
        "Nhãn, tháng ba\t\t\n\n" + CLEAN,
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("path\temotion\ttext", "File Name\tLabel\tTRANSCRIPTION"),
        CLEAN.replace("sad\t", "sad"),
        CLEAN.replace(" ", "\xa0"),
        f"```tsv\n{CLEAN}```\n",
        CLEAN.replace("nan", '"nan"'),
        CLEAN.partition("\n")[2],
        CLEAN.partition("\n")[2].replace("\t", ","),
        "Bài nộp\n" + CLEAN.partition("\n")[2],
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == ROWS


def test_two_columns_without_a_header_are_text_unless_they_are_emotions(read):
    assert read("0001\txin chào\n0002\t\n0003\n") == [
        ("0001", None, "xin chào"),
        ("0002", None, ""),
        ("0003", None, ""),
    ]
    assert read("a.wav\tneutral\n") == [("a.wav", "neutral", None)]


def test_an_unfamiliar_column_of_sentences_is_the_transcript(read):
    assert read("path,region,lời nói\na.wav,south,xin chào\n") == [("a.wav", None, "xin chào")]


def test_an_unbalanced_quote_does_not_swallow_the_next_row(read):
    rows = read('path\tsentence\na.mp3\t"anh nói\nb.mp3\tvậy à"\n')
    assert [text for *_, text in rows] == ['"anh nói', 'vậy à"']


def test_a_written_row_reads_back(read):
    assert read("path\ttext\n" + tsv_line(["a.wav", '"vâng"\tạ\n'])) == [("a.wav", None, '"vâng" ạ')]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,text\na.wav,vâng, đúng rồi\n", "line 2: more than the 2 cells"),
        ('path,text\na.wav,"vâng\nb.wav,không\n', "line 2: .*quotation marks"),
        ("path\ttext\tsentence\na.wav\tx\ty\n", "line 1: 'text' and 'sentence'"),
        ("path\ttext\n\txin chào\n", "line 2: the row has no file name"),
        ("a.wav xin chào\n", "line 1"),
        ("tệp\tlời\na.wav\txin chào\n", "line 1: expected a header"),
        ("", "no rows"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(read, content, message):
    with pytest.raises(TiengError, match=f"labels.tsv.*{message}"):
        read(content)


def test_keys_drop_folders_and_audio_extensions_only():
    names = [r"C:\data\0001.WAV", "a/b/0001.flac", "0001", "take.2", unicodedata.normalize("NFD", "hà.wav")]
    assert list(map(utterance_key, names)) == ["0001", "0001", "0001", "take.2", "hà"]


def test_emotion_names_map_and_can_be_overridden():
    names = load_emotion_names()
    assert [map_emotion(name, names) for name in ("Angry", "calm", "happy")] == ["negative", "neutral", None]
    assert map_emotion("happy", load_emotion_names({"Happy": "neutral"})) == "neutral"
    with pytest.raises(TiengError, match="'meh', 'wistful'"):
        check_emotion_names(["wistful", "sad", "meh"], names, "labels.tsv")
    with pytest.raises(TiengError, match="did you mean 'neutral'"):
        load_emotion_names({"happy": "nuetral"})

import random
import sys
import unicodedata
from pathlib import Path

import pytest

from tieng.corpus.sentences import draw_sentences
from tieng.errors import TiengError
from tieng.text import tables
from tieng.text.contexts import contexts
from tieng.text.lines import read_lines
from tieng.text.normalize import normalize, normalize_sentences
from tieng.text.numbers import cardinal
from tieng.text.syllable import all_syllables, restyle
from tieng.text.tables import read_table

READINGS = [line.split("\t") for line in read_lines(Path(__file__).with_name("readings.tsv")) if "\t" in line]
PIECES = [piece for written, _ in READINGS for piece in written.split()]
PIECES += [*"0123456789.,:/-+%$&'<>[]@_İßǅ²٣①оУ\u0301\u200b\t", *" " * 60]


@pytest.mark.parametrize(("written", "spoken"), READINGS)
def test_reading(written, spoken):
    assert normalize(written) == spoken
    assert normalize(unicodedata.normalize("NFD", written)) == spoken


@pytest.mark.parametrize("between", ["", " "])
def test_any_text_becomes_plain_words_that_normalise_to_themselves(between):
    generator = random.Random(0)
    for _ in range(10_000):
        text = between.join(generator.choices(PIECES, k=generator.randint(1, 8)))
        spoken = normalize(text)
        assert all(word == restyle(word, "hoà") for word in spoken.split()), text
        assert all(word.isalpha() for word in spoken.split()), text
        assert spoken == " ".join(spoken.lower().split()), text
        assert normalize(spoken) == spoken, text


def steps(text):
    """How many calls normalising takes, and how many characters of text those in Python return."""
    calls = characters = 0

    def count(frame, event, result):
        nonlocal calls, characters
        calls += 1
        characters += len(result) if isinstance(result, str) else 0

    normalize(text)  # fills the caches
    sys.setprofile(count)
    try:
        normalize_sentences(text)
    finally:
        sys.setprofile(None)
    return calls + characters


def test_work_grows_with_the_length_of_a_line_and_no_faster():
    generator = random.Random(0)
    for _ in range(40):
        stretch = "".join(generator.choices(PIECES, k=generator.randint(1, 3)))
        assert steps(stretch * 400) < 5 * steps(stretch * 100), stretch


@pytest.mark.parametrize(
    "stretch", ["7", "٣2", "1.", "1,", "1-", "1/", "/kg", "A-", "a.", "<a ", "x", "6-4, ", "Q. "]
)
def test_a_long_line_of_one_shape_is_read(stretch):
    """A pattern that scanned the rest of the line from each position would never finish here."""
    assert normalize(f"5 {stretch * (60_000 // len(stretch))}").replace(" ", "").isalpha()


def test_the_demo_sentences_are_left_as_they_are():
    words = " ".join(read_table("demo_slots.txt").values()).replace("|", " ").split()
    sentences = [*draw_sentences(2000, random.Random(0)), *words]
    restyled = [" ".join(restyle(word, "hoà") for word in sentence.split()) for sentence in sentences]
    assert [normalize(sentence) for sentence in sentences] == restyled


def test_a_table_that_a_copy_of_lang_lacks_is_the_shipped_one(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "LANG", tmp_path)
    (tmp_path / "signs.tsv").write_text("+\tthêm\n", encoding="utf-8")
    assert read_table("signs.tsv") == {"+": "thêm"}
    assert read_table("scales.tsv")["M"] == "triệu"


@pytest.mark.parametrize(
    ("line", "cause"), [("AB\t_ (\tab", "regular expression"), ("AB\tx\tab", "one _"), ("AB _ ab", "a tab")]
)
def test_a_faulty_context_is_reported_with_its_line(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(tables, "LANG", tmp_path)
    (tmp_path / "contexts.tsv").write_text(f"# A comment\n{line}\n", encoding="utf-8")
    with pytest.raises(TiengError, match=f"contexts.tsv:2: .*{cause}"):
        contexts.__wrapped__()


def test_syllables_and_table_readings_are_already_normal():
    names = ("abbreviations.tsv", "measures.tsv", "scales.tsv", "signs.tsv")
    readings = [words for name in names for words in read_table(name).values()]
    readings += [context.reading for listed in contexts().values() for context in listed]
    assert [words for words in (*all_syllables(), *readings) if normalize(words) != words] == []


def test_no_two_numbers_sound_alike():
    assert len({cardinal(number) for number in range(20_000)}) == 20_000


def test_a_very_long_number_is_read_digit_by_digit():
    assert normalize("7" * 5000).split() == ["bảy"] * 5000


def test_sentences_end_at_full_stops_but_not_after_abbreviations_or_initials():
    paragraph = "TS. Lan ở TP. Huế có 1.000 con . Anh N. Nam hỏi: “Sao?” Không rõ... === ."
    assert normalize_sentences(paragraph) == [
        "tiến sĩ lan ở thành phố huế có một nghìn con",
        "anh n nam hỏi sao",
        "không rõ",
    ]
    assert normalize_sentences("Ông Ba (s. 900) mất.") == ["ông ba sinh năm chín trăm mất"]

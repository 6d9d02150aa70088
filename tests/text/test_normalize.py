import random
import unicodedata
from pathlib import Path

import pytest

from tieng.text.lines import read_lines
from tieng.text.normalize import normalize, normalize_sentences
from tieng.text.numbers import cardinal
from tieng.text.syllable import all_syllables
from tieng.text.tables import read_table

READINGS = [line.split("\t") for line in read_lines(Path(__file__).with_name("readings.tsv")) if "\t" in line]


@pytest.mark.parametrize(("written", "spoken"), READINGS)
def test_reading(written, spoken):
    assert normalize(written) == spoken
    assert normalize(unicodedata.normalize("NFD", written)) == spoken


def test_any_text_becomes_plain_words_that_normalise_to_themselves():
    pieces = [piece for written, _ in READINGS for piece in written.split()]
    pieces += [*"0123456789.,:/-+%$&'<>[]@_İßǅ²٣①оУ\u0301\u200b\t", *" " * 60]
    generator = random.Random(0)
    for _ in range(10_000):
        text = "".join(generator.choices(pieces, k=generator.randint(1, 8)))
        spoken = normalize(text)
        assert all(word.isalpha() for word in spoken.split()), text
        assert spoken == " ".join(spoken.lower().split()), text
        assert normalize(spoken) == spoken, text


def test_syllables_and_table_readings_are_already_normal():
    readings = [*read_table("abbreviations.tsv").values(), *read_table("measures.tsv").values()]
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

from collections import Counter

import pytest

from tieng.errors import TiengError
from tieng.text.syllable import all_syllables
from tieng.text.units import Units, bpe_units, syllable_units

WORDS = Counter(["toàn", "thể", "người", "hoà", "bình", "thuỷ", "điện", "khoẻ", "mạnh", "facebook"] * 50)


@pytest.mark.parametrize("size", [150, 600])
def test_every_syllable_and_foreign_word_survives(size, tmp_path):
    syllable_units(Counter(all_syllables()), size).save(tmp_path)
    units = Units.load(tmp_path)
    for word in (*all_syllables(), "youtube", "wifi", "jazz"):
        assert units.decode(units.encode(word)) == [word]


def test_a_common_syllable_is_its_onset_and_rhyme():
    units = syllable_units(WORDS, 500)
    assert [units.tokens[token] for token in units.encode("toàn ăn")] == ["▁t", "oàn", "▁", "ă", "n"]
    assert units.spell("東京") is None


def test_upper_case_bpe_with_the_other_tone_placement(tmp_path):
    bpe_units(Counter(["HÒA", "HÓA", "THỦY", "KHỎE", "TÒA", "BÌNH", "À", "Á"] * 50), 60).save(tmp_path)
    units = Units.load(tmp_path)
    assert [units.tokens[token] for token in units.encode("hoà bình")] == ["▁HÒA", "▁BÌNH"]
    assert units.decode([1, *units.encode("hoà bình"), 2]) == ["hoà", "bình"]


def test_token_tables(tmp_path):
    table = tmp_path / "tokens.txt"
    table.write_text("<blk> 0\r\n▁A 2\r\n<unk> 1\r\n#0 3\r\n\r\n")
    assert Units.load(tmp_path).pieces == ("", "", "▁a")
    table.write_text('{"vocab_size": 500}')
    with pytest.raises(TiengError, match="not a token table"):
        Units.load(tmp_path)

import unicodedata

import pytest

from tieng.text.syllable import (
    all_syllables,
    fold_spelling,
    join_syllable,
    majority_style,
    restyle,
    split_syllable,
)


@pytest.mark.parametrize(
    ("word", "onset", "rhyme"),
    [
        ("gì", "g", "i"),
        ("gìn", "g", "in"),
        ("giếng", "g", "iêng"),
        ("giữ", "gi", "ư"),
        ("già", "gi", "a"),
        ("quốc", "qu", "ôc"),
        ("quyết", "qu", "yêt"),
        ("nghiêng", "ngh", "iêng"),
        ("yêu", "", "yêu"),
        ("khuỷu", "kh", "uyu"),
        ("xoóng", "x", "oong"),
    ],
)
def test_parts(word, onset, rhyme):
    syllable = split_syllable(word)
    assert syllable[:2] == (onset, rhyme)
    assert join_syllable(syllable) == word


@pytest.mark.parametrize("word", ["", "facebook", "tàc", "cat", "ka", "nghà", "ge", "áà", "ńa", "5", "by"])
def test_non_syllables_are_left_alone(word):
    assert split_syllable(word) is None
    assert restyle(word, "hòa") == fold_spelling(word) == word


def test_every_syllable_survives_splitting_in_either_style():
    assert len(set(all_syllables())) == len(all_syllables()) > 15_000
    for word in all_syllables():
        syllable = split_syllable(word)
        assert word.startswith(syllable.onset)
        assert join_syllable(syllable) == word
        assert split_syllable(restyle(word, "hòa")) == syllable
        assert split_syllable(unicodedata.normalize("NFD", word)) == syllable


def test_styles_differ_on_open_glides_only():
    words = ["hoà", "khoẻ", "thuý", "hoàn", "quý", "của", "ngoài"]
    assert [restyle(word, "hòa") for word in words] == ["hòa", "khỏe", "thúy", *words[3:]]


def test_majority_style():
    assert majority_style(["Hòa bình, THỦY lợi", "toà án"]) == "hòa"
    assert majority_style(["toà án"]) == "hoà"
    assert majority_style(["hoàn toàn quý"]) is None


def test_folding_joins_only_what_sounds_alike():
    for one, other in [("kỹ", "kĩ"), ("lý", "lí"), ("quý", "quí"), ("hòa", "hoà")]:
        assert fold_spelling(one) == fold_spelling(other)
    for one, other in [("tai", "tay"), ("thúy", "thúi"), ("quý", "cúi")]:
        assert fold_spelling(one) != fold_spelling(other)

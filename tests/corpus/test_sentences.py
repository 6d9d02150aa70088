import random
from collections import Counter

import pytest

from tieng.corpus import sentences
from tieng.corpus.sentences import draw_sentences
from tieng.errors import TiengError
from tieng.text.syllable import split_syllable


def test_sentences_are_distinct_short_and_of_a_small_vocabulary_that_recurs():
    drawn = draw_sentences(1800, random.Random(0))
    assert len(set(drawn)) == 1800
    assert {len(sentence.split()) for sentence in drawn} <= set(range(5, 11))
    seen = Counter(" ".join(drawn[:1500]).split())
    assert 250 <= len(seen) <= 300
    assert all(split_syllable(word) for word in seen)
    assert min(seen[word] for word in " ".join(drawn[1500:]).split()) >= 5


def test_patterns_as_an_editor_on_windows_saves_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sentences, "PATTERNS", tmp_path / "patterns.txt")
    sentences.PATTERNS.write_bytes("\ufeff# ghi chú\r\n\r\n  Chào buổi {buổi}!\r\n".encode())
    expected = {f"chào buổi {word}" for word in ("sáng", "trưa", "chiều", "tối")}
    assert set(draw_sentences(4, random.Random(0))) == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("đi {tỉn}", "patterns.txt:1: unknown slot 'tỉn'; did you mean 'tỉnh'"),
        ("đi {tỉnh", "patterns.txt:1: a brace has no partner"),
        ("lúc 5 giờ", "patterns.txt:1: .* write numbers in words"),
        ("{chữ_số} " * 12, "patterns.txt:1: gives over"),
        ("buổi {buổi}", "gives 4 sentences, not 5"),
    ],
)
def test_a_bad_pattern_is_named(tmp_path, monkeypatch, pattern, message):
    monkeypatch.setattr(sentences, "PATTERNS", tmp_path / "patterns.txt")
    sentences.PATTERNS.write_text(pattern, encoding="utf-8")
    with pytest.raises(TiengError, match=message):
        draw_sentences(5, random.Random(0))

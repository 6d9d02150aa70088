import unicodedata

import pytest

from tieng.emotion import wording
from tieng.emotion.wording import KINDS, count_kinds, read_phrases, spoken
from tieng.errors import TiengError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mày im đi, tao bực mình lắm!", {"rude": 3, "complaint": 1}),
        ("mẹ mày", {"swearing": 1}),
        ("kẻ lông mày cho thanh tao", {}),
        ("thị trường tiền tệ", {}),
        (unicodedata.normalize("NFD", "thật VÔ LÍ"), {"complaint": 1}),
        ("", {}),
    ],
)
def test_the_longest_listed_phrase_counts(text, expected):
    counts = count_kinds(spoken([text]), read_phrases())
    assert {kind: count for kind, count in zip(KINDS, counts, strict=True) if count} == expected


@pytest.mark.parametrize(
    ("line", "message"), [("rud\tmày", "did you mean 'rude'"), ("rude", "give a kind and")]
)
def test_a_bad_line_is_named(tmp_path, monkeypatch, line, message):
    (tmp_path / "emotion_words.txt").write_text(f"# title\n{line}\n", encoding="utf-8")
    monkeypatch.setattr(wording, "LANG", tmp_path)
    with pytest.raises(TiengError, match=f"emotion_words.txt:2: .*{message}"):
        read_phrases()

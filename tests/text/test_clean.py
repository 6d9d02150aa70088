import unicodedata

import pytest

from tieng.text.clean import plain_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Xin CHÀO, các bạn!", "xin chào các bạn"),
        (unicodedata.normalize("NFD", "Việt Nam"), "việt nam"),
        ("Ðà Nẵng", "đà nẵng"),
        ("\ufeffkh\u200bông\u00a0c\u043en", "không con"),
        ("một <unk> hai -N ba [noise] </s> {laugh}", "một hai ba"),
        ("hòa hoà UBND 1.000 2/9", "hòa hoà ubnd 1.000 2/9"),
        ("Hà Nội-Nam Định", "hà nội nam định"),
        ("Москва", "москва"),
        (" ... ", ""),
    ],
)
def test_plain_words(text, words):
    assert plain_words(text) == words.split()

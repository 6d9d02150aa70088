import bz2
import gzip
import lzma

import pytest

from tieng.errors import TiengError
from tieng.text.lines import MAX_LINE_CHARACTERS, read_lines

SAVED = "\ufeffmột\r\n\r\nhai\rba".encode()
PACKERS = {".txt": bytes, ".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_byte_order_mark_and_line_ends(tmp_path, suffix):
    path = tmp_path / f"text{suffix}"
    path.write_bytes(PACKERS[suffix](SAVED))
    assert list(read_lines(path)) == ["một", "", "hai", "ba"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"ok\ncaf\xe9\n", "a.txt:2: not UTF-8"),
        ("a.txt", "xin".encode("utf-16-le"), "a.txt:1: not UTF-8"),
        ("a.gz", gzip.compress(SAVED)[:-9], "damaged or cut off"),
        ("a.xz", b"not compressed at all", "damaged or cut off"),
        ("a.bz2", b"not compressed at all", "damaged or cut off"),
        ("a.gz", gzip.compress(b"a" * (MAX_LINE_CHARACTERS + 1)), "a.gz:1: over"),
    ],
    ids=["latin-1", "utf-16", "cut-off", "not-xz", "not-bz2", "long-line"],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TiengError, match=message):
        list(read_lines(tmp_path / name))


def test_missing_file(tmp_path):
    with pytest.raises(TiengError, match="absent.txt: No such file"):
        list(read_lines(tmp_path / "absent.txt"))


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "cp1258", "mac-roman"])
@pytest.mark.parametrize("text", ["tiếng Việt", "đi chơi", "một người"])
def test_text_once_saved_in_the_wrong_encoding_is_refused(write, encoding, text):
    with pytest.raises(TiengError, match="a.txt:2: wrong encoding"):
        list(read_lines(write("a.txt", "OK", text.encode().decode(encoding, "replace"))))


def test_odd_but_sound_text_and_a_stray_garbled_line_pass(write):
    lines = ["“MÃ” và «cá».", "ĐÃ… XONG", "São João, Ärger", "«cá»… lớn", "XÃ\xa0AN", "tiáº¿ng"]
    assert list(read_lines(write("a.txt", *lines))) == lines

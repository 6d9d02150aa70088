import re
import shutil
import subprocess

import pytest

from tieng.transcript import Segment, Transcript, Word


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.fixture
def sctk():
    if not shutil.which("sctk"):
        pytest.skip("needs NIST's sctk")
    return lambda *arguments: (
        subprocess.run(["sctk", *arguments], check=True, capture_output=True, encoding="utf-8").stdout
    )


@pytest.fixture
def sclite(sctk):
    """sclite's [S, D, I] for each utterance. The files' suffixes name their formats."""

    def sclite(reference, hypothesis):
        files = "-r", reference, reference.suffix[1:], "-h", hypothesis, hypothesis.suffix[1:]
        ids = ["-i", "spu_id"] if reference.suffix == ".trn" else []
        output = sctk("sclite", *files, *ids, "-e", "utf-8", "babel_vietnamese", "-o", "pra", "stdout")
        return [list(map(int, row.split()))[1:] for row in re.findall(r"\(#C #S #D #I\) (.*)", output)]

    return sclite


@pytest.fixture
def spoken():
    """A transcript with half a second to each word."""

    def spoken(name, text, emotion="neutral"):
        words = tuple(Word(word, at / 2, at / 2 + 0.4, 0.9) for at, word in enumerate(text.split()))
        segments = (Segment(1, 0.0, len(words) / 2, words, emotion),) if words else ()
        return Transcript(name, len(words) / 2, segments, emotion)

    return spoken

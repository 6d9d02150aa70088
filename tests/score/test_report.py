import base64
import re
import wave
from pathlib import Path

import numpy as np
import pytest

from tieng.audio.load import SAMPLE_RATE, load_audio
from tieng.errors import TiengError
from tieng.score.metrics import score_files
from tieng.score.report import WORST, AudioSpan, write_report

TONE = (0.3 * np.sin(np.arange(3 * SAMPLE_RATE) * 0.2)).astype(np.float32)


@pytest.fixture
def page(tmp_path):
    def page(sets, **options):
        write_report(tmp_path / "report.html", sets, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return page


def test_users_text_stays_text(write, page):
    odd = '<img src=x onerror="alert(1)">'
    reference = write("ref.tsv", "path\tspeaker\ttext", f"{odd}.wav\t{odd}\tba", "b.wav\ty\tmẹ")
    scores = score_files(reference, write("hyp.txt", f"{odd}.wav\tbà"))
    html = page({odd: scores}, note=odd, importances={odd: 1.0})
    assert "<img" not in html and html.count("&lt;img") >= 6
    assert "another test set" in html and not re.search(r"https?:", html)


def test_a_segments_audio_is_found_beside_the_reference(write, page, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((TONE * 32767 * (np.arange(len(TONE)) >= 2 * SAMPLE_RATE)).astype("<i2").tobytes())
    (tmp_path / "broken.wav").write_text("not audio")
    reference = write("ref.stm", "a 1 s 2 3 ba", "broken 1 s 0 1 ba")
    sets = {"test": score_files(reference, write("hyp.ctm", "a 1 2 1 bà", "broken 1 0 1 bà"))}
    assert 'src="a.wav#t=2.00,3.00"' in page(sets) and "base64" not in page(sets)
    html = page(sets, embed=True)
    (clip,) = re.findall(r"base64,([^\"]+)", html)
    (tmp_path / "clip.mp3").write_bytes(base64.b64decode(clip))
    samples = load_audio(tmp_path / "clip.mp3")
    assert len(samples) / SAMPLE_RATE == pytest.approx(1, abs=0.2)
    assert samples.std() == pytest.approx(TONE.std(), rel=0.2)


def test_audio_elsewhere_is_linked_by_its_address(write, page):
    scores = score_files(write("ref.tsv", "a.wav\tba"), write("hyp.txt", "a.wav\tbà"))
    html = page({"test": scores}, audio=lambda *_: AudioSpan(Path("/calls/gọi #1.wav"), 61.5, 64))
    assert 'src="file:///calls/g%E1%BB%8Di%20%231.wav#t=61.50,64.00"' in html


def test_the_starting_model_stands_beside_the_result(write, page):
    reference = write("ref.tsv", "a.wav\tba mẹ con cháu")
    start, tuned = (
        score_files(reference, write("hyp.txt", f"a.wav\t{text}")) for text in ("ba", "ba mẹ con")
    )
    assert re.search(r"75\.00 →</span> <b>25\.00<", page({"dev": tuned}, before={"dev": start}))
    assert "→</span>" not in page({"dev": tuned})


def test_the_page_stays_small(write, page):
    names = range(5000)
    reference = write("ref.tsv", "path\tspeaker\ttext", *(f"{n}.wav\ts{n}\tba w{n}" for n in names))
    scores = score_files(reference, write("hyp.txt", *(f"{n}.wav\tbà" for n in names[:4000])))
    curve = [{"step": n, "loss": 1 / (n + 1), "dev_error": None if n % 100 else 0.5} for n in names]
    html = page({"test": scores}, curve=curve, audio=lambda set_name, name: AudioSpan(Path(name)))
    assert (html.count("<audio"), html.count("<polyline")) == (WORST, 2)
    assert len(html) < 100_000


def test_emotion_alone_and_a_single_point_of_training(write, page):
    labels = write("ref.tsv", "a.wav\tneutral", "b.wav\tnegative")
    html = page(
        {"test": score_files(labels, labels, labels)}, curve=[{"step": 0, "loss": 0, "dev_error": None}]
    )
    assert "True emotion" in html and "Paired test" in html and "Worst" not in html


def test_the_report_does_not_replace_its_input(write):
    labels = write("ref.tsv", "a.wav\tba")
    with pytest.raises(TiengError, match="one of the inputs"):
        write_report(labels, {"test": score_files(labels, labels)})

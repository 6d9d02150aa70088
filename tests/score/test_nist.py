import random

import pytest

from tieng.errors import TiengError
from tieng.score.metrics import score_files

WORDS = ["Đi", "đi", "về", "toà", "tòa"]


def test_stm_against_ctm_equals_sclite(write, sclite):
    """With gaps, overlaps, ignored stretches, two channels, and words centred on a segment's end."""
    rng = random.Random(0)
    stm, ctm = [";; a comment"], []
    for file in range(40):
        for channel in "AB"[: rng.randint(1, 2)]:
            tenths = 0
            for _ in range(rng.randint(1, 6)):
                start, tenths = tenths + rng.randint(0, 5), tenths + rng.randint(8, 30)
                text = " ".join(rng.choices(WORDS, k=rng.randint(0, 7)))
                text = "IGNORE_TIME_SEGMENT_IN_SCORING" if rng.random() < 0.1 else text
                stm.append(
                    f"f{file:02} {channel} s {start / 10} {(tenths + rng.choice([0, 4])) / 10} <o> {text}"
                )
            starts = sorted(rng.sample(range(tenths + 9), tenths // 3)) if file % 9 != 4 else []
            ctm += [
                f"f{file:02} {channel} {at / 10} {rng.choice([0.2, 0.6])} {rng.choice(WORDS)}"
                for at in starts
            ]
    files = write("ref.stm", *stm), write("hyp.ctm", *ctm)
    scores = score_files(*files)
    assert scores.alignment.counts[:, 1:].tolist() == sclite(*files)
    assert scores.to_json()["missing"] == ["f04", "f13", "f22", "f31"]


def test_a_shuffled_ctm_under_any_name_matches_the_files_real_names(write):
    reference = write("ref.tsv", "phỏng vấn 1.2.wav\txin chào", "im.wav\tà")
    hypothesis = write(
        "run.out", "phong_van_1_2 1 0.5 0.2 chào", "phong_van_1_2 1 0 0.2 xin", ";; no words: im"
    )
    result = score_files(reference, hypothesis).to_json()
    assert (result["syer"], result["deletions"], result["missing"]) == (1 / 3, 1, [])


def test_stm_against_text_scores_whole_recordings(write):
    reference = write("ref.stm", "a_b 1 y 2 3 các bạn", "a_b 1 x 0 1 xin chào")
    assert score_files(reference, write("hyp.txt", "a b.wav\txin chào bạn")).figures["syer"] == 0.25


@pytest.mark.parametrize(
    ("stm", "ctm", "message"),
    [
        (["a 1 s 0 1 ba"], ["a 1 0,5 0,1 ba"], "hyp.ctm:1: '0,5' is not a time"),
        (["a 1 s 0 1 ba"], ["a 1 0 1 ba mẹ"], "hyp.ctm:1: expected"),
        (["a 1 s 0 1 ba"], ["a 2 0 1 ba"], "a channel 2"),
        (["a 1 s 0 1 ba"], ["a 1 0 1 ba", "a 1 1 1 mẹ"] * 2, "hyp.ctm:3"),
        (["a 1 s 0 1 ba"] * 2, ["a 1 0 1 ba"], "same segment as line 1"),
        (["a 1 s 2 1 ba"], ["a 1 0 1 ba"], "before it begins"),
        (["a 1 s 0 1 { ba / bố }"], ["a 1 0 1 ba"], "alternatives"),
        (["a 1 s 0 1 ba"], [], "no names in common"),
    ],
)
def test_bad_files(write, stm, ctm, message):
    with pytest.raises(TiengError, match=message):
        score_files(write("ref.stm", *stm), write("hyp.ctm", *ctm))

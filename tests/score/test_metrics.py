import json
import random
import subprocess
import sys
import unicodedata

import pytest

from tieng.errors import TiengError
from tieng.score.metrics import score_files
from tieng.score.summary import summary


@pytest.fixture
def score(write):
    def score(*sides):
        scores = score_files(*(write(f"{number}.tsv", *lines) for number, lines in enumerate(sides)))
        return json.loads(json.dumps(scores.to_json(), allow_nan=False)) | {"summary": summary(scores)}

    return score


REFERENCE = [
    "path\temotion\tspeaker\ttext",
    "audio/a.wav\tneutral\tx\txin chào các bạn",
    "audio/b.wav\tneutral\tx\thôm nay",
    "audio/c.wav\tangry\ty\ttôi không đồng ý",
]


def test_the_2025_figures(score):
    result = score(
        REFERENCE,
        ["c.wav\tnegative\ttôi đồng ý", "a.flac\tneutral\txin chào cá bạn nhé", "b\tnegative\thôm nay"],
    )
    assert [result[key] for key in ("syllables", "substitutions", "deletions", "insertions")] == [10, 1, 1, 1]
    assert [result[key] for key in ("syer", "acc_ser", "score")] == pytest.approx([0.3, 0.75, 0.715])
    assert result["by_speaker"]["x"]["syer"] == pytest.approx(2 / 6)
    assert result["emotion_confusion"]["neutral"] == {"neutral": 1, "negative": 1, "none": 0}
    assert result["commonest"]["substitutions"] == [["các", "cá", 1]]
    assert result["commonest"]["deletions"] == [["không", None, 1]]
    assert "71.50" in result["summary"]


def test_a_missing_utterance_is_deleted_and_wrong_and_named(score):
    result = score(REFERENCE, ["a.wav\tneutral\txin chào các bạn", "b.wav\tneutral\thôm nay"])
    assert (result["deletions"], result["acc_ser"], result["missing"]) == (4, 0.5, ["audio/c.wav"])
    assert "audio/c.wav" in result["summary"]


def test_case_normal_form_and_punctuation_never_count(score):
    assert score(["a.wav\tĐi đâu, thế?"], [unicodedata.normalize("NFD", "a.wav\tđi ĐÂU thế !")])["syer"] == 0


def test_spelling_counts_in_the_main_figure_only(score):
    result = score(["a.wav\thoà bình kỹ thuật", "b.wav\ttay"], ["a.wav\thòa bình kĩ thuật", "b.wav\ttai"])
    assert [result[key] for key in ("syer", "syer_tone_folded", "syer_folded")] == [0.6, 0.4, 0.2]


@pytest.mark.parametrize(
    ("said", "heard", "part"),
    [
        ("ma", "má", "tone_only"),
        ("hoà", "hóa", "tone_only"),
        ("trâu", "châu", "onset_only"),
        ("gì", "dì", "onset_only"),
        ("yên", "tiên", "onset_only"),
        ("bán", "báng", "rhyme_only"),
        ("cá", "ké", "rhyme_only"),
        ("ba", "mẹ", "several"),
        ("lý", "lí", "spelling_only"),
        ("facebook", "phây", "not_a_syllable"),
    ],
)
def test_errors_by_part(score, said, heard, part):
    parts = score([f"a.wav\t{said}"], [f"a.wav\t{heard}"])["substitutions_by_part"]
    assert {name: count for name, count in parts.items() if count} == {part: 1}


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected", "why"),
    [
        (REFERENCE[:3], ["a.wav\tneutral\txin", "b.wav\tneutral\t"], (5 / 6, None), "only 'neutral'"),
        (REFERENCE, ["a.wav\t", "b.wav\t", "c.wav\t"], (1, None), "hypothesis has no emotion"),
        (["a.wav\tba"], ["a.wav\tneutral\tba"], (0, None), "reference has no emotion"),
        (["a.wav\tcalm", "b.wav\tsad"], ["a.wav\tneutral\tba", "b.wav\tneutral\t"], (None, 0.5), "no SyER"),
    ],
)
def test_a_figure_that_the_labels_do_not_allow_is_null(score, reference, hypothesis, expected, why):
    result = score(reference, hypothesis)
    assert (result["syer"], result["acc_ser"], result["score"]) == (*expected, None)
    assert why in result["summary"]


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        (["a.wav\txin", "z.wav\tba"], "extra names.*: z;"),
        (["a.wav\txin", "x/a.mp3\tba"], r"duplicate name 'a'.*line 2"),
        (["y.wav\txin"], "no names in common"),
        (["a.wav\tcross\txin"], "unknown emotion 'cross'"),
    ],
)
def test_bad_hypotheses(score, hypothesis, message):
    with pytest.raises(TiengError, match=message):
        score(REFERENCE, hypothesis)


def noisy(seed, error_rate, count=2000):
    rng = random.Random(seed)
    return [f"{index}.wav\t{'sai' if rng.random() < error_rate else 'đúng'}" for index in range(count)]


def test_the_interval_is_as_wide_as_the_binomials(score):
    result = score(noisy(0, 0), noisy(1, 0.2))
    margin = 1.96 * (0.2 * 0.8 / 2000) ** 0.5
    assert result["intervals"]["syer"] == pytest.approx(
        [result["syer"] - margin, result["syer"] + margin], abs=0.003
    )


@pytest.mark.parametrize(("rate", "better"), [(0.1, "second"), (0.2, None), (0.3, "first")])
def test_the_paired_test(score, rate, better):
    result = score(noisy(0, 0), noisy(1, 0.2), noisy(2, rate))
    test = result["comparison"]["syer"]
    assert test["better"] == better
    assert test["interval"][0] < result["second"]["syer"] - result["syer"] < test["interval"][1]


def test_three_wins_in_three_prove_nothing(score):
    test = score(noisy(0, 0, 3), noisy(0, 1, 3), noisy(0, 0, 3))["comparison"]["syer"]
    assert (test["better"], test["p_value"]) == (None, pytest.approx(0.25, abs=0.02))


def test_scoring_imports_nothing_heavy():
    heavy = "{'torch', 'lhotse', 'onnxruntime', 'av', 'scipy', 'jinja2'}"
    code = f"import sys, tieng.score.summary, tieng.submission.archive; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_each_further_system_is_compared_with_the_first(write):
    texts = ("ba mẹ con tôi", "ba mẹ con tối", "ba mẹ còn tối", "ba mẹ con tôi")
    scores = score_files(*(write(f"{number}.txt", f"a.wav\t{text}") for number, text in enumerate(texts)))
    result = scores.to_json()
    assert [each["comparison"]["syer"]["difference"] for each in (result, *result["others"])] == [0.25, -0.25]


def test_plain_accuracy_and_the_recalls_stand_beside_acc_ser(write):
    sides = (["neutral"] * 4 + ["negative"], ["neutral"] * 3 + ["negative"] * 2)
    files = (
        write(f"{n}.tsv", *(f"{at}.wav\t{it}\tba" for at, it in enumerate(side)))
        for n, side in enumerate(sides)
    )
    result = score_files(*files).to_json()
    names = ("acc_ser", "emotion_accuracy", "neutral_recall", "negative_recall")
    assert [result[name] for name in names] == [0.875, 0.8, 0.75, 1]

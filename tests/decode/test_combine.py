"""`tieng combine`."""

import json
import random

import pytest

from tieng.cli import main
from tieng.decode.confusion import line_up
from tieng.formats.hypotheses import Vote
from tieng.formats.writers import WRITERS
from tieng.score.align import count_errors
from tieng.text.syllable import all_syllables


@pytest.fixture
def combine(capsys):
    def combine(*arguments, status=0):
        assert main(["combine", *map(str, arguments)]) == status
        return capsys.readouterr()[bool(status)]

    return combine


def garbled(sentences, rate, seed):
    rng = random.Random(seed)

    def heard(word):
        return [word] if rng.random() > rate else rng.choices(all_syllables(), k=rng.choice([0, 1, 1, 1, 2]))

    return [[new for word in words for new in heard(word)] for words in sentences]


@pytest.fixture
def systems(write):
    """Gives the reference and a file for each error rate."""

    def systems(name, rates):
        rng = random.Random(name)
        said = [rng.choices(all_syllables(), k=12) for _ in range(60)]
        texts = [said, *(garbled(said, rate, f"{name}{seed}") for seed, rate in enumerate(rates))]
        return [
            write(f"{name}{number}.txt", *(f"{at}.wav\t{' '.join(words)}" for at, words in enumerate(text)))
            for number, text in enumerate(texts)
        ]

    return systems


def rate(reference, text):
    return count_errors(
        *([row.split()[1:] for row in t.splitlines()] for t in (reference.read_text(), text))
    ).rate


@pytest.mark.parametrize("seed", range(20))
def test_a_network_holds_every_hypothesis_in_order(seed):
    rng = random.Random(seed)
    said = rng.choices(all_syllables()[:9], k=rng.choice([0, 3, 20, 400]))
    hypotheses = [list(map(Vote, garbled([said], 0.4, f"{seed} {n}")[0])) for n in range(3)]
    slots = line_up(hypotheses)
    assert all(map(any, slots))
    assert [[slot[n] for slot in slots if slot[n]] for n in range(3)] == hypotheses


def test_three_systems_beat_the_best(systems, combine):
    reference, *files = systems("test", (0.25, 0.2, 0.25))
    assert rate(reference, combine(*files)) < 0.6 * rate(reference, files[1].read_text())


@pytest.mark.parametrize(
    ("rates", "fitted"), [((0.7, 0.1), True), ((0.7, 0.6, 0.1), True), ((0.7, 0.6, 0.1), False)]
)
def test_much_weaker_systems_do_no_harm(systems, combine, rates, fitted):
    (reference, *files), dev = systems("test", rates), ["--dev", *systems("dev", rates)]
    assert rate(reference, combine(*dev * fitted, *files)) <= rate(reference, files[-1].read_text())


def test_tone_placement_is_no_disagreement(write, combine):
    texts = ["hoa thuy khỏe", "hoà thuỷ khỏe", "hòa thủy khoẻ"]
    files = [write(f"{number}.txt", f"a.wav\t{text}") for number, text in enumerate(texts)]
    assert combine(*files) in ("a.wav\thoà thuỷ khoẻ\n", "a.wav\thòa thủy khỏe\n")


def test_the_surer_word_wins_between_two_systems(write, combine):
    one = write("1.ctm", "a 1 0 0.3 xin 0.9", "a 1 0.3 0.3 cháo 0.2", "a 1 0.6 0.3 bạn 0.9")
    other = write("2.ctm", "a 1 0 0.3 xinh 0.2", "a 1 0.3 0.3 chào 0.9", "a 1 0.6 0.3 bạn 0.9")
    assert combine(one, other) == "a\txin chào bạn\n"


def test_formats_mix_and_give_valid_submissions(tmp_path, spoken, combine):
    files = []
    for form, text, emotion in (
        ("ctm", "xin chào bạn", None),
        ("tsv", "xin chào các bạn", "neutral"),
        ("json", "xin cháo các bạn", "negative"),
    ):
        results = [spoken("gọi 1.wav", text, emotion), spoken("trống.wav", "", emotion)]
        with (path := tmp_path / f"hyp.{form}").open("w") as stream:
            WRITERS[form](results, stream)
        files.append(path)
    files[2].write_text(
        files[2].read_text().replace('"negative_probability": null', '"negative_probability": 0.95')
    )
    for form in ("tsv", "ctm"):
        combine(*files, "--format", form, "--output", tmp_path / f"out.{form}")
        assert main(["validate", str(tmp_path / f"out.{form}")]) == 0
    assert (
        tmp_path / "out.tsv"
    ).read_text() == "gọi 1.wav\tnegative\txin chào các bạn\ntrống.wav\tnegative\t\n"
    assert json.loads(combine(*files, "--format=json").splitlines()[-1])["name"] == "trống.wav"


def test_what_cannot_be_done_is_explained(write, combine):
    one, two, other = write("1.txt", "a.wav\tba"), write("2.txt", "a.wav\tba"), write("3.txt", "b.wav\tba")
    for arguments, message in {
        (one,): "two or more",
        (one, other): "no names in common",
        (one, two, "--format=ctm"): "word times",
        (one, two, "--format=tsv"): "needs emotions",
        (one, two, "--output", two): "one of the inputs",
        (one, two, "--dev", one, two): "one hypothesis for each",
    }.items():
        assert message in combine(*arguments, status=1)

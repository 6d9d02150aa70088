import dataclasses
import gzip
import json

import kenlm
import pytest

from tieng.errors import TiengError
from tieng.lm.build import build_lm

TRANSCRIPTS = [
    f"{who} {does} {where}"
    for who in ("tôi", "chị ấy", "chúng ta")
    for does in ("đi học", "ăn cơm", "xem youtube")
    for where in ("ở nhà", "ngoài phố")
]
SETTINGS = {
    "order": 3,
    "prune": [0, 1, 1],
    "transcript_repeats": 2,
    "max_words": 10,
    "held_out": {},
    "jobs": 1,
}


def build(output, texts=(), transcripts=TRANSCRIPTS, **changes):
    summary = build_lm(transcripts, texts, output, **SETTINGS | changes)
    return summary, kenlm.Model(str(output / "lm.bin"))


@pytest.fixture
def texts(tmp_path):
    folder = tmp_path / "văn bản; $x"
    (folder / "news").mkdir(parents=True)
    (folder / "a.txt").write_text("Hòa có 21 con mèo. Trời mưa!\nThe quick brown fox jumps.\n", "utf-8")
    story = "Bà nói rằng hôm qua cả làng đã ra đồng gặt lúa từ sớm.\n" + "Lan dùng Facebook.\n" * 15_000
    (folder / "news" / "b.txt.gz").write_bytes(gzip.compress(story.encode()))
    (folder / ".DS_Store").write_bytes(b"\xff\x00")
    return [folder]


def test_a_few_transcripts_make_a_model(tmp_path):
    summary, model = build(tmp_path, held_out={"dev": ["tôi ăn cơm"], "empty": []})
    assert model.score("tôi đi học ở nhà") > model.score("nhà học tôi ở đi")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lm.bin"]
    assert summary.sentences == len(TRANSCRIPTS)
    assert summary.held_out["dev"].perplexity == pytest.approx(model.perplexity("tôi ăn cơm"))
    assert json.loads(json.dumps(dataclasses.asdict(summary)))["held_out"]["empty"]["perplexity"] is None


def test_written_text_is_normalised_and_foreign_sentences_are_left_out(tmp_path, texts):
    summary, model = build(tmp_path / "lm dir", texts)
    assert all(word in model for word in ("hoà", "mốt", "facebook"))
    assert not any(word in model for word in ("hòa", "21", "fox"))
    assert summary.sentences == len(TRANSCRIPTS) + 15_003


def test_vocabulary_is_every_syllable_and_the_commonest_other_words(tmp_path, texts):
    _, model = build(tmp_path, texts, max_words=1)
    assert "mèo" in model and "facebook" in model and "youtube" not in model


def test_transcripts_survive_pruning_and_rare_outside_text_does_not(tmp_path, texts):
    _, model = build(tmp_path, texts, transcripts=["voi uống nước"])
    assert [length for _, length, _ in model.full_scores("voi uống nước")] == [2, 3, 3, 3]
    assert [length for _, length, _ in model.full_scores("trời mưa")] == [1, 1, 1]


def test_held_out_sentences_in_the_text_are_reported(tmp_path, texts):
    story = "bà nói rằng hôm qua cả làng đã ra đồng gặt lúa từ sớm"
    quotes = [" ".join(story.split()[start : start + 7]) for start in range(8)]
    seen = [*quotes, "trời mưa", TRANSCRIPTS[0]]
    unseen = ["con mèo", "hôm qua cả làng đã ra đồng cấy lúa"]
    summary, _ = build(tmp_path, texts, held_out={"test": seen + unseen})
    assert summary.held_out["test"].in_lm_text == sorted(seen)


def test_the_model_does_not_depend_on_the_number_of_jobs(tmp_path, texts):
    for jobs in (1, 2):
        build(tmp_path / str(jobs), texts, jobs=jobs)
    assert (tmp_path / "1" / "lm.bin").read_bytes() == (tmp_path / "2" / "lm.bin").read_bytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"order": 9}, "order must be"),
        ({"prune": [0, 2, 1]}, "never fall"),
        ({"transcript_repeats": 0}, "at least 1"),
        ({"transcripts": [" "]}, "no text"),
    ],
)
def test_bad_settings_are_explained(tmp_path, changes, message):
    with pytest.raises(TiengError, match=message):
        build(tmp_path, **changes)


def test_unusable_text_is_an_error_and_leaves_nothing(tmp_path):
    english = tmp_path / "english.txt"
    english.write_text("Nothing Vietnamese here.\n")
    for path, message in [(english, "no Vietnamese sentence"), (tmp_path / "absent", "no such file")]:
        with pytest.raises(TiengError, match=message):
            build(tmp_path / "lm", [path])
    assert list((tmp_path / "lm").iterdir()) == []

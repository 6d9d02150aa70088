import shutil
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tieng.corpus.manifest import read_utterances
from tieng.corpus.overlap import Overlap, find_overlap
from tieng.corpus.samples import load_utterance
from tieng.corpus.split import split_part
from tieng.errors import TiengError

SENTENCES = [" ".join(words) for words in product(["anh", "em", "chị", "bà"], repeat=3)]


@pytest.fixture
def split(record, prepare, tmp_path):
    def split(texts, speakers):
        audio = [record("a.wav", 0.2).read_bytes()] * len(texts)
        pq.write_table(pa.table({"audio": audio, "text": texts, "speaker": speakers}), tmp_path / "c.parquet")
        prepare("c.parquet")
        for part in ("train", "dev"):
            split_part(tmp_path / "data", tmp_path / part, part)
        shutil.rmtree(tmp_path / "data")
        train, dev = (list(read_utterances(tmp_path / name)) for name in ("train", "dev"))
        assert not {item.text for item in train} & {item.text for item in dev}
        assert len(load_utterance(train[0])) == len(load_utterance(dev[0])) == 3200
        return train, dev

    return split


@pytest.mark.parametrize("count", [3, 32])
def test_dev_has_its_own_speakers_and_nothing_is_lost(split, count):
    train, dev = split(SENTENCES, [f"s{number % count}" for number in range(64)])
    assert not {item.speaker for item in train} & {item.speaker for item in dev}
    assert len(train) + len(dev) == 64


@pytest.mark.parametrize("speaker", ["", "only"])
def test_without_speakers_to_spare_dev_is_a_small_share(split, speaker):
    assert [len(part) for part in split(SENTENCES, [speaker] * 64)] == [61, 3]


def test_prompts_that_everyone_read_do_not_empty_the_training_set(split):
    train, _ = split(SENTENCES[:20] * 10, [f"s{number // 20}" for number in range(200)])
    assert len(train) > 160


def test_one_sentence_cannot_be_split(split):
    with pytest.raises(TiengError, match="give --dev"):
        split(["vâng"] * 3, [""] * 3)


def test_overlap_finds_copied_audio_and_sentences_in_either_tone_style(record, write, prepare, tmp_path):
    for name, text in {
        "a/1": "Hòa bình.",
        "a/2": "vâng",
        "b/3": "hoà bình",
        "b/4": "không",
        "b/5": "dạ",
    }.items():
        record(f"{name}.wav")
        write(f"{name}.txt", text)
    shutil.copy(tmp_path / "a/2.wav", tmp_path / "b/4.wav")
    prepare("a", output="train")
    prepare("b", output="dev", role="dev")
    assert find_overlap([tmp_path / "train"], tmp_path / "dev") == Overlap(["4.wav"], ["3.wav"])

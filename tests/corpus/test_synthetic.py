import csv
import wave

import librosa
import numpy as np
import pytest

from tieng.audio.load import load_audio
from tieng.corpus.synthetic import synthesize_corpus
from tieng.errors import TiengError

COUNTS = {"train": 108, "dev": 6, "test": 6}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    output = tmp_path_factory.mktemp("tiếng tổng hợp")
    synthesize_corpus(output, **COUNTS, seed=1, jobs=1)
    return output


def labels(folder):
    with (folder / "labels.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("name", COUNTS)
def test_each_set_has_16_khz_audio_in_three_dialects_and_both_emotions(corpus, name):
    rows = labels(corpus / name)
    assert len(rows) == len(list((corpus / name).glob("*.wav"))) == COUNTS[name]
    assert {row["speaker"].split("-")[0] for row in rows} == {"north", "central", "south"}
    assert sum(row["emotion"] == "negative" for row in rows) == len(rows) // 2
    for row in rows:
        with wave.open(str(corpus / name / row["path"])) as audio:
            assert (audio.getframerate(), audio.getnchannels()) == (16000, 1)
            assert 0.12 < audio.getnframes() / 16000 / len(row["text"].split()) < 0.5


@pytest.mark.parametrize("column", ["speaker", "text", "path"])
def test_the_sets_share_nothing(corpus, column):
    sets = [{row[column] for row in labels(corpus / name)} for name in COUNTS]
    assert len(set.union(*sets)) == sum(map(len, sets))


def test_agitation_is_faster_and_higher_but_peaks_no_louder(corpus):
    def measure(row):
        samples = load_audio(corpus / "train" / row["path"])
        speech = librosa.effects.trim(samples, top_db=35)[0]
        pitch = librosa.yin(speech, fmin=60, fmax=500, sr=16000, frame_length=800, hop_length=400)
        return len(row["text"].split()) / len(speech), np.median(pitch), np.abs(samples).max()

    rows = labels(corpus / "train")
    calm, agitated = ([measure(row) for row in rows if row["emotion"] == e] for e in ("neutral", "negative"))
    rate, pitch, peak = np.mean(agitated, axis=0) / np.mean(calm, axis=0)
    assert rate > 1.15
    assert pitch > 1.15
    assert peak == pytest.approx(1, abs=0.2)


def test_the_files_do_not_depend_on_the_number_of_jobs(corpus, tmp_path):
    synthesize_corpus(tmp_path, **COUNTS, seed=1, jobs=2)
    assert contents(tmp_path) == contents(corpus)


def test_a_second_smaller_corpus_leaves_nothing_of_the_first(tmp_path):
    synthesize_corpus(tmp_path, train=3, dev=1, test=1, seed=1, jobs=1)
    first = labels(tmp_path / "train")[0]["text"]
    synthesize_corpus(tmp_path, train=1, dev=1, test=1, seed=2, jobs=1)
    assert len(list((tmp_path / "train").glob("*.wav"))) == 1
    assert labels(tmp_path / "train")[0]["text"] != first


def test_an_empty_set_is_refused(tmp_path):
    with pytest.raises(TiengError, match="at least one utterance"):
        synthesize_corpus(tmp_path, train=5, dev=0, test=1, seed=1, jobs=1)

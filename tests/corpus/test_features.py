import numpy as np
import pytest
import soundfile

from tieng.audio.fbank import fbank
from tieng.audio.load import lift_quiet, load_audio
from tieng.corpus import features, samples
from tieng.corpus.features import compute_features
from tieng.corpus.manifest import read_cuts
from tieng.corpus.samples import load_utterance
from tieng.executor import Executor


@pytest.fixture
def compute(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "SHARD_UTTERANCES", 4)
    return lambda count_tokens=None: compute_features(
        tmp_path / "data", tmp_path / "features", executor=Executor(), count_tokens=count_tokens
    )


@pytest.fixture
def noises(record, write, prepare):
    for number in range(12):
        record(f"c/{number:02}.wav", 1 + number / 77)
        write(f"c/{number:02}.txt", "xin chào " * (1 if number else 9))
    return prepare("c")[1]


@pytest.fixture
def opened(monkeypatch):
    paths, stream_audio = [], samples.stream_audio
    monkeypatch.setattr(
        samples, "stream_audio", lambda path, **how: paths.append(path) or stream_audio(path, **how)
    )
    return paths


def test_features_load_after_a_move_in_a_shuffled_order(noises, compute, tmp_path):
    assert compute().utterances == 12
    cuts = list(read_cuts((tmp_path / "features").rename(tmp_path / "moved")))
    assert [cut.id for cut in cuts] != sorted(cut.id for cut in cuts)
    for cut in cuts:
        np.testing.assert_allclose(
            cut.load_features(), fbank(load_utterance(noises[f"{cut.id}.wav"])), atol=0.02
        )


@pytest.mark.parametrize("gain", [1, 0.002])
def test_training_sees_the_features_that_decoding_computes(clips, write, prepare, compute, tmp_path, gain):
    speech = gain * load_audio(clips[0])
    write("c/a.txt", "vâng")
    soundfile.write(tmp_path / "c/a.wav", speech, 16000, "FLOAT")
    prepare("c")
    compute()
    (cut,) = read_cuts(tmp_path / "features")
    np.testing.assert_allclose(cut.load_features(), fbank(lift_quiet(speech)), atol=0.03)


def test_cuts_that_cannot_be_trained_on_are_listed(noises, compute):
    noises["05.wav"].audio.unlink()
    summary = compute(count_tokens=len)
    assert summary.utterances == 10
    assert summary.left_out == {"more tokens than frames": 1, "unreadable audio": 1}


def test_a_restart_redoes_only_unfinished_or_changed_shards(noises, compute, opened, record, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(count_tokens=interrupt)
    assert not (tmp_path / "features/cuts.jsonl.gz").exists()
    assert compute().utterances == len(opened) == 12
    record("c/11.wav", 2)
    compute()
    assert len(opened) == 16
    assert len(list((tmp_path / "features/shards").glob("*.lca"))) == 3


def test_segments_share_one_pass_over_their_recording(record, write, prepare, compute, opened, tmp_path):
    record("k/long.wav", 30)
    write("k/wav.scp", "r long.wav")
    write("k/segments", *(f"u{number} r {number * 2.5} {number * 2.5 + 3}" for number in range(10)))
    write("k/text", *(f"u{number} vâng" for number in range(10)))
    _, found = prepare("k")
    assert compute().utterances == 10
    assert len(opened) == 1
    for cut in read_cuts(tmp_path / "features"):
        np.testing.assert_allclose(cut.load_features(), fbank(load_utterance(found[cut.id])), atol=0.02)

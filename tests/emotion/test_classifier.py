import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest

from tieng.emotion import training
from tieng.emotion.classifier import SCORERS, SETTINGS, TREES, Classifier
from tieng.emotion.options import EmotionOptions
from tieng.emotion.perturb import narrow_band
from tieng.emotion.summary import Accuracy
from tieng.emotion.training import train_classifier
from tieng.errors import TiengError

QUICK = EmotionOptions(copies=0)


@pytest.fixture(scope="module")
def trained(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("emotion")
    return folder, train_classifier(speech.examples(40), speech.hear, "id", folder, EmotionOptions())


def predict(classifier, pieces):
    return classifier.predict(
        [classifier.describe(piece, f"{index}.wav") for index, piece in enumerate(pieces)]
    )


def labels(folder, pieces):
    classifier = Classifier.load(folder, "id")
    return list(map(classifier.label, predict(classifier, pieces)))


@pytest.mark.parametrize("change", [np.copy, lambda samples: samples / 4, narrow_band])
def test_new_voices_are_classified_whatever_the_channel(speech, trained, change):
    clips = [
        change(speech.voice(hertz, swing, seed=hertz)) for hertz in (120, 170, 200) for swing in (0.3, 3.3)
    ]
    assert labels(trained[0], speech.hear(clips)) == ["neutral", "negative"] * 3


def test_the_summary_is_json_and_names_what_mattered(trained):
    summary = json.loads(json.dumps(asdict(trained[1]), allow_nan=False))
    assert (summary["clips"], summary["negatives"], summary["folds"]) == (40, 20, 5)
    assert min(summary["balanced_accuracy"], summary["perturbed_accuracy"]) > 0.9
    assert next(iter(summary["importances"])) == "prosody_score"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_silence_and_scraps_are_neutral(speech, trained):
    hiss = np.random.default_rng(0).normal(0, 0.02, 16000).astype(np.float32)
    clips = [hiss, hiss * 0, hiss[:0], speech.voice(150, 3)[:320]]
    assert labels(trained[0], speech.hear(clips)) == ["neutral"] * 4
    assert labels(trained[0], []) == []


def test_threads_and_batches_give_the_same_probabilities(speech, trained):
    classifier = Classifier.load(trained[0], "id")
    pieces = [speech.heard(speech.voice(140, swing / 5), "xin chào") for swing in range(16)]
    with ThreadPoolExecutor(4) as pool:
        singly = np.concatenate(list(pool.map(lambda piece: predict(classifier, [piece]), pieces)))
    np.testing.assert_allclose(singly, predict(classifier, pieces), atol=1e-7)


def test_a_command_imports_nothing_heavy(trained):
    script = (
        "import sys, pathlib; from tieng.emotion.startup import start_imports; start_imports();"
        "from tieng.emotion.classifier import Classifier;"
        "Classifier.load(pathlib.Path(sys.argv[1]), 'id');"
        "print(*{'torch', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, trained[0]], text=True).strip() == ""


def test_another_encoder_and_a_missing_classifier_are_refused(trained, tmp_path):
    with pytest.raises(TiengError, match="trained on another encoder.*emotion-train"):
        Classifier.load(trained[0], "other")
    with pytest.raises(TiengError, match="no emotion classifier.*emotion-train"):
        Classifier.load(tmp_path, "id")


@pytest.mark.parametrize("name", [SETTINGS, SCORERS, TREES])
def test_a_cut_off_file_is_reported(trained, tmp_path, name):
    file = shutil.copytree(trained[0], tmp_path / "copy") / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(TiengError, match="damaged"):
        Classifier.load(file.parent, "id")


@pytest.mark.parametrize(
    ("count", "every", "found"), [(8, 2, "4 neutral and 4"), (30, 1, "0 neutral and 30")]
)
def test_too_little_data_says_what_is_needed(speech, tmp_path, count, every, found):
    with pytest.raises(TiengError, match=f"needs at least 20 .* {found} negative"):
        train_classifier(speech.examples(count, every), speech.hear, "id", tmp_path, QUICK)


def test_rare_negatives_give_a_low_threshold_and_calibrated_probabilities(speech, tmp_path):
    """Only noisy vectors tell the classes apart, and the best possible balanced accuracy is 84%."""
    rng = np.random.default_rng(0)
    negative = rng.random(4000) < 0.05
    vectors = rng.normal(size=(4000, 16)) + 0.5 * negative[:, None]
    np.savez(tmp_path / "vectors.npz", **{str(index): vector for index, vector in enumerate(vectors)})
    piece = speech.heard(speech.voice(150, seconds=0.05), "vâng")
    examples = [
        training.Example(
            f"{index}.wav", piece.samples.copy, "negative" if negative[index] else "neutral", str(index % 20)
        )
        for index in range(2000, 4000)
    ]
    options = replace(QUICK, prosody=False, embeddings=False, vectors=str(tmp_path / "vectors.npz"))
    summary = train_classifier(examples, lambda clips: [piece] * len(clips), "id", tmp_path, options)
    probabilities = predict(Classifier.load(tmp_path, "id"), [piece] * 2000)
    assert summary.threshold < 0.15
    assert Accuracy.of(negative[:2000], probabilities > summary.threshold).balanced > 0.78
    assert probabilities.mean() == pytest.approx(0.05, abs=0.015)


def test_words_are_learned_from_transcripts_and_from_the_list(speech, tmp_path):
    texts = {"negative": ["hàng bị hỏng", "đồ khốn nạn"], "neutral": ["hàng đã tới", "cảm ơn em"]}
    examples = [
        replace(example, text=texts[example.emotion][index // 2 % 2])
        for index, example in enumerate(speech.examples(60, swing=0))
    ]
    said = {example.samples().tobytes(): example.text for example in examples}

    def hear(clips):
        return [speech.heard(clip, said[clip.tobytes()]) for clip in clips]

    train_classifier(examples, hear, "id", tmp_path, QUICK)
    pieces = [speech.heard(speech.voice(150, 0.3), text) for text in ("máy bị hỏng", "mất dạy", "xe đã tới")]
    assert labels(tmp_path, pieces) == ["negative", "negative", "neutral"]


def test_labels_that_follow_the_speaker_alone_are_not_reported_as_learned(speech, tmp_path):
    examples = [
        replace(example, emotion="negative" if int(example.speaker[7:]) % 2 else "neutral")
        for example in speech.examples(96, speakers=12, swing=0)
    ]
    assert train_classifier(examples, speech.hear, "id", tmp_path, QUICK).balanced_accuracy < 0.7


def test_labels_that_cannot_be_heard_get_a_note(speech, tmp_path):
    summary = train_classifier(speech.examples(160, swing=0), speech.hear, "id", tmp_path, QUICK)
    assert "hardly better than chance" in summary.notes[-1]


def test_a_large_set_without_speakers_is_perturbed_in_place_and_says_so(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MANY_CLIPS", 30)
    monkeypatch.setattr(training, "WANTED_ROWS", 30)
    examples = [replace(example, speaker=None) for example in speech.examples(60)]
    heard = []

    def hear(clips):
        heard.extend(clips)
        return speech.hear(clips)

    summary = train_classifier(examples, hear, "id", tmp_path, EmotionOptions())
    assert len(heard) == 60
    assert summary.perturbed_accuracy > 0.8
    assert "similar voices were kept together" in summary.notes[0]

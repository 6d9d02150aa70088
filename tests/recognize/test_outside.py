"""Whisper and wav2vec 2.0 as recognisers."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tieng import Recognizer, TiengError
from tieng.audio.load import load_audio
from tieng.cli import main
from tieng.model.hub import locate_model
from tieng.recognize.outside import spelled
from tieng.text.normalize import normalize
from tieng.transcript import Word

WRITTEN = "Ngày 30/4 , 2.500 người TP.HCM hòa 5 km 10h30 (ko) 15% xin chào. ... COVID-19 $5"


@pytest.mark.parametrize("seed", range(30))
def test_written_words_come_out_in_the_vlsp_spelling_with_their_times(seed):
    texts = random.Random(seed).choices(WRITTEN.split(), k=seed % 9)
    words = spelled([Word(text, at, at + 1, 0.7) for at, text in enumerate(texts)])
    assert [word.text for word in words] == normalize(" ".join(texts)).split()
    times = [time for word in words for time in (word.start, word.end)]
    assert times == sorted(times) and all(0 <= time <= len(texts) for time in times)


def test_the_words_of_a_number_share_its_time():
    words = spelled([Word("Có", 0, 1, 0.9), Word("25", 1, 4, 0.5), Word("người.", 4, 5, 1.0)])
    assert [(word.start, word.confidence) for word in words] == [
        (0, 0.9),
        (1, 0.5),
        (2, 0.5),
        (3, 0.5),
        (4, 0.995),
    ]


@pytest.fixture(scope="module")
def wav2vec2(tmp_path_factory):
    """With random weights."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("wav2vec2")
    (folder / "vocab.json").write_text(
        json.dumps({name: at for at, name in enumerate(["<pad>", "<unk>", *"|AÀBN"])})
    )
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Wav2Vec2Config(vocab_size=7, conv_dim=(8,) * 7, **sizes)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    return folder


def test_a_ctc_model_gives_timed_words_and_none_for_silence(wav2vec2, clips):
    recognizer = Recognizer.load(wav2vec2)
    result = recognizer.transcribe(clips[0])
    assert result.words and result.text.islower() and result.words[-1].end <= result.duration + 0.01
    assert not recognizer.transcribe(np.zeros(32000, np.float32)).words


def test_what_needs_a_zipformer_says_so(wav2vec2, speech, tmp_path, run_sh, capsys):
    with pytest.raises(TiengError, match="only a Zipformer's search can use hotwords"):
        Recognizer.load(wav2vec2, hotwords=["ba"])
    assert "as --teacher" in run_sh(tmp_path / "exp", "--init", wav2vec2, "--train", "train", status=1)
    assert (
        main(["emotion-train", f"--model={wav2vec2}", f"--data={speech}/train", f"--output={tmp_path}/m"])
        == 1
    )
    assert "needs a Zipformer" in capsys.readouterr().err


@pytest.fixture(scope="module")
def whisper():
    try:
        folder = locate_model("openai/whisper-tiny", "int8")
    except TiengError:
        pytest.skip("needs the model hub")
    return Recognizer.load(folder, threads=1)


def test_whisper_times_its_words_in_a_long_recording_and_invents_none_between(whisper, clips):
    one, other, quiet = load_audio(clips[0]), load_audio(clips[1]), np.zeros(20 * 16000, np.float32)
    result, end = whisper.transcribe(np.concatenate([one, quiet, other])), len(one) / 16000
    assert result.text == normalize(result.text) and len(result.segments) == 2
    assert result.segments[0].end < end + 0.6 and result.segments[1].start > end + 19.4
    noise = np.random.default_rng(0).normal(0, 0.05, 48000).astype(np.float32)
    assert not whisper.transcribe(noise).words


def test_a_loop_is_decoded_again(whisper, clips):
    def generate(encoded, prompts, no_repeat_ngram_size, **_):
        text = " xin chào" if no_repeat_ngram_size else " cảm ơn các bạn" * 9
        tokens = whisper.tokenizer.encode(text, add_special_tokens=False)
        return [SimpleNamespace(sequences_ids=[tokens], scores=[0], no_speech_prob=0)]

    looping = SimpleNamespace(generate=generate, encode=whisper.model.encode, align=whisper.model.align)
    assert replace(whisper, model=looping).transcribe(clips[0]).text == "xin chào"

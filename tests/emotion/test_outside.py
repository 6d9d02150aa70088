"""Tiny encoders with random weights, saved and loaded as the real ones are."""

import numpy as np
import pytest
import torch
import transformers

from tieng.emotion.classifier import Classifier
from tieng.emotion.options import EmotionOptions
from tieng.emotion.outside import LEVEL, OutsideEncoder
from tieng.emotion.training import train_classifier
from tieng.errors import TiengError

NO_MASK = np.empty(0, bool)


def test_whisper_matches_its_own_forward_pass_and_skips_the_padding(tmp_path, speech):
    torch.manual_seed(0)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(
        d_model=8, encoder_layers=2, decoder_layers=1, encoder_ffn_dim=8, **heads
    )
    model, extractor = transformers.WhisperModel(config).eval(), transformers.WhisperFeatureExtractor()
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    encoder, samples = OutsideEncoder(str(tmp_path)), speech.voice(150, seconds=30)
    inputs = extractor(samples * LEVEL / samples.std(), sampling_rate=16000, return_tensors="pt")
    expected = model.encoder(inputs.input_features).last_hidden_state[0].detach().numpy()
    np.testing.assert_allclose(encoder.layers(samples, np.ones(3000, bool))[-1], expected, atol=1e-3)
    assert encoder.layers(samples[:16000], NO_MASK)[-1].shape == (50, 8)


def save_wav2vec2(folder, seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(conv_dim=(8,) * 7, **sizes)).save_pretrained(
        folder
    )
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)


def test_the_cache_follows_the_samples_and_the_weights(tmp_path, speech):
    def vector(hertz):
        return OutsideEncoder(str(tmp_path), tmp_path / "cache").vector(speech.voice(hertz), NO_MASK)

    save_wav2vec2(tmp_path, 0)
    first = vector(150)
    [file] = (tmp_path / "cache").iterdir()
    np.save(file, first + 1)
    np.testing.assert_array_equal(vector(150), first + 1)
    file.write_bytes(file.read_bytes()[:-8])
    np.testing.assert_array_equal(vector(150), first)
    assert not np.allclose(vector(200), first)
    save_wav2vec2(tmp_path, 1)
    assert not np.allclose(vector(150), first)


def test_a_classifier_finds_its_wav2vec2_again(tmp_path, speech):
    save_wav2vec2(tmp_path, 0)
    options = EmotionOptions(encoder=str(tmp_path), copies=0)
    summary = train_classifier(speech.examples(20), speech.hear, "id", tmp_path / "emotion", options)
    assert "encoder" in summary.source_accuracies
    classifier = Classifier.load(tmp_path / "emotion", "id")
    clips = [speech.voice(150, 3.3), speech.voice(150)[:320]]
    probabilities = classifier.predict([classifier.describe(piece, "") for piece in speech.hear(clips)])
    assert list(map(classifier.label, probabilities)) == ["negative", "neutral"]


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(TiengError, match="cannot load the audio encoder"):
        OutsideEncoder(str(tmp_path))

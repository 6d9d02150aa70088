"""The route that users take, on stand-ins with each publisher's layout."""

import json
from dataclasses import replace

import pytest
import sherpa_onnx

from tieng import Recognizer, TiengError
from tieng.audio.load import load_audio
from tieng.model.folder import read_units


@pytest.mark.parametrize("name", ["gipformer", "vietasr", "hynt-30m"])
def test_transcribing_and_evaluating_fetch_only_what_they_need(hub, name, clips, run_sh, tmp_path):
    text = Recognizer.load(name).transcribe(clips[0]).text
    assert text and text == text.lower()
    run_sh(tmp_path / "exp", "--init", name, "--test", clips[0])
    assert (
        tmp_path / "exp/decode" / clips[0].stem / "hypothesis.tsv"
    ).read_text() == f"{clips[0].name}\t{text}\n"
    assert len(hub) == len(set(hub)) <= 6 and not any(file.endswith(".pt") for file in hub)


@pytest.mark.parametrize("name", ["gipformer", "vietasr"])
def test_fine_tuning_gives_a_model_that_sherpa_onnx_reads(hub, name, clips, run_sh, tmp_path, monkeypatch):
    """Random weights learn nothing in a few steps, so the tuned ones are declared the better."""
    monkeypatch.setattr("tieng.train.replay.UTTERANCES", 4)
    monkeypatch.setattr("tieng.train.selection.TUNED_SHARES", (1.0,))
    monkeypatch.setattr("tieng.train.selection.cautious_choice", lambda _: 1)
    monkeypatch.setattr(
        "tieng.stages.export._dev_rate", lambda exp, folder, lm: float("start" in folder.parts)
    )
    settings = ("--set", "train={epochs: 0.3, batch_seconds: 9, precision: fp32}", "--stop-stage", "export")
    run_sh(tmp_path / "exp", "--init", name, "--train", "test", "--dev", "dev", *settings)
    export = tmp_path / "exp/export"
    assert (export / "weights.safetensors").read_bytes() != (
        tmp_path / "exp/start/model/weights.safetensors"
    ).read_bytes()
    files = {
        "encoder": "encoder.int8.onnx",
        "decoder": "decoder.onnx",
        "joiner": "joiner.onnx",
        "tokens": "tokens.txt",
    }
    peer = sherpa_onnx.OfflineRecognizer.from_transducer(
        **{part: str(export / files[part]) for part in files}
    )
    stream = peer.create_stream()
    stream.accept_waveform(16000, load_audio(clips[0]))
    peer.decode_stream(stream)
    ours = replace(Recognizer.load(export, method="greedy"), verbatim=True).transcribe(clips[0])
    assert stream.result.text and len(stream.result.text.split()) == pytest.approx(len(ours.words), abs=3)


def test_a_bare_state_dict_is_a_start_too(hub, run_sh, tmp_path):
    flags = ("--init", "g-group-ai-lab/gipformer1.5-68M-rnnt", "--train", "test", "--dev", "dev")
    run_sh(tmp_path, *flags, "--stop-stage", "lang")
    assert json.loads((tmp_path / "start/model/model.json").read_text())["architecture"]["dim"] == [
        16,
        32,
        24,
    ]


def test_what_cannot_be_had_is_explained(hub, run_sh, tmp_path):
    with pytest.raises(TiengError, match="Accept its terms.*hf auth login"):
        Recognizer.load("someone/gated")
    assert "cannot be trained" in run_sh(tmp_path / "exp", "--init", "hynt-30m", "--train", "train", status=1)


def test_letters_that_the_units_lack_never_become_unk(stock):
    units = read_units(stock)
    assert units.decode(units.encode("hoà thuý müller café")) == ["hoà", "thuý", "muller", "caé"]
    assert units.encode("hoà") == units.encode("hòa")

"""The starter model on synthetic speech, which it hears imperfectly but repeatably."""

import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import sherpa_onnx
import soundfile
from scipy.signal import resample_poly

from tieng import Recognizer, TiengError
from tieng.audio.load import load_audio
from tieng.decode.runtime import Networks
from tieng.formats.writers import WRITERS
from tieng.lm.build import build_lm
from tieng.model.folder import WEIGHTS, find_networks, read_description, read_units
from tieng.model.hub import STARTER
from tieng.score.align import count_errors
from tieng.stages.settings import architecture_of
from tieng.train.zipformer.export import export_model
from tieng.train.zipformer.model import build_model
from tieng.transcript import Failure


def test_bytes_and_samples_at_any_rate_give_the_files_words(starter, clips):
    samples = load_audio(clips[0])
    doubled = resample_poly(samples, 2, 1)
    results = starter.transcribe_many(
        [clips[0].read_bytes(), np.stack([doubled, doubled])], sample_rate=32000
    )
    expected = starter.transcribe(clips[0])
    from_bytes, from_samples = results
    assert from_bytes.segments == expected.segments
    assert from_samples.duration == pytest.approx(expected.duration) and from_samples.words
    with pytest.raises(TiengError, match="takes a list"):
        starter.transcribe_many(str(clips[0]))


def test_results_do_not_depend_on_the_batch(starter, clips):
    together = list(starter.transcribe_many([*clips, clips[0].with_name("missing.wav")] * 9))
    assert isinstance(together[len(clips)], Failure) and together[0].text
    alone = [starter.transcribe(clip).text for clip in clips]
    assert [result.text for result in together if not isinstance(result, Failure)] == alone * 9


def test_sherpa_onnx_gives_the_same_greedy_text(clips, tmp_path):
    # In float: the two filter banks differ in their last digits, which int8 can turn into another word.
    folder, description = shutil.copytree(STARTER, tmp_path / "model"), read_description(STARTER)
    model = build_model(architecture_of(description.architecture), len(read_units(STARTER)))
    model.load_state_dict(safetensors.torch.load_file(STARTER / WEIGHTS))
    export_model(model, folder, ctc_share=0.5)
    files = {part: str(folder / f"{part}.onnx") for part in ("encoder", "decoder", "joiner")}
    peer = sherpa_onnx.OfflineRecognizer.from_transducer(tokens=str(folder / "tokens.txt"), **files)
    ours, pairs = replace(Recognizer.load(folder, method="greedy", precision="float"), verbatim=True), []
    for clip in clips:
        stream = peer.create_stream()
        stream.accept_waveform(16000, load_audio(clip))
        peer.decode_stream(stream)
        [[encoded]] = ours.encode([load_audio(clip)])
        tokens = ours.decoder.search([encoded])[0].tokens
        pairs.append(
            (
                "".join(ours.decoder.units.pieces[token] for token in tokens).replace("▁", " ").split(),
                stream.result.text.split(),
            )
        )
    assert sum(len(words) for words, _ in pairs) > 20 and count_errors(*zip(*pairs, strict=True)).rate < 0.02


def test_a_long_call_keeps_each_side_and_its_times(starter, clips, tmp_path):
    call, turns = np.zeros((16000 * 64, 2), np.float32), []
    for index, samples in enumerate(map(load_audio, clips)):
        call[index * 128000 :][: len(samples), index % 2] = samples
        turns.append((1 + index % 2, 8 * index, 8 * index + len(samples) / 16000))
    soundfile.write(tmp_path / "call.wav", call, 16000)
    result = starter.transcribe(tmp_path / "call.wav", channels="split")
    found = [
        [
            turn
            for turn in turns
            if turn[0] == segment.channel and turn[1] - 0.1 <= word.start < word.end <= turn[2] + 0.2
        ]
        for segment in result.segments
        for word in segment.words
    ]
    assert result.duration == 64 and all(found) and {turn for [turn] in found} == set(turns)
    assert all(0 < word.confidence < 1 for word in result.words) and result.emotion is None


@pytest.mark.parametrize(("seconds", "level"), [(3, 0), (40, 0), (3, 0.1), (40, 0.001), (0.02, 0.3), (0, 0)])
def test_silence_and_noise_have_no_words(starter, seconds, level):
    assert starter.transcribe(level * np.random.default_rng(0).normal(size=int(16000 * seconds))).text == ""


@pytest.mark.parametrize(
    ("network", "table"),
    [
        ("{}{}.onnx", "tokens.txt"),
        ("exp/{}-epoch-12-avg-8{}.onnx", "data/Vietnam_bpe_2000_new/tokens.txt"),
        ("{}-epoch-20-avg-10.onnx", "config.json"),
    ],
)
def test_other_publishers_layouts(network, table, clips, tmp_path):
    for part, kind in (("encoder", ".int8"), ("decoder", ""), ("joiner", "")):
        (target := tmp_path / network.format(part, kind)).parent.mkdir(exist_ok=True)
        shutil.copy(STARTER / f"{part}{kind}.onnx", target)
    (tmp_path / table).parent.mkdir(parents=True, exist_ok=True)
    tokens = [line.split()[0] for line in (STARTER / "tokens.txt").read_text().splitlines()] + ["#0", "#1"]
    (tmp_path / table).write_text("".join(f"{token.upper()} {index}\n" for index, token in enumerate(tokens)))
    options = {
        "lm": STARTER / "lm.bin",
        "lm_share": 1,
        "lm_weight": 0.3,
        "word_bonus": 1,
        "hotwords": ["xin chào"],
        "beam": 4,
    }
    theirs, ours = (Recognizer.load(model, **options).transcribe(clips[0]) for model in (tmp_path, "starter"))
    assert (
        [(word.start, word.end) for word in theirs.words]
        == [(word.start, word.end) for word in ours.words]
        != []
    )


def test_pieces_encoded_together_as_on_a_gpu_keep_their_order(starter, clips, monkeypatch):
    alone = [result.text.split() for result in starter.transcribe_many(clips)]
    sizes, encode = [], starter.networks.encode
    monkeypatch.setattr(starter.networks, "takes_batches", True)
    monkeypatch.setattr(
        starter.networks, "encode", lambda rows, *more: sizes.append(len(rows)) or encode(rows, *more)
    )
    together = [result.text.split() for result in starter.transcribe_many(clips)]
    assert max(sizes) > 1 and count_errors(alone, together).rate < 0.4


def test_a_silent_fall_back_from_cuda_is_an_error(monkeypatch):
    monkeypatch.setattr("tieng.decode.runtime.require_cuda", lambda: None)
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: None)
    with pytest.raises(TiengError, match="could not load CUDA"), pytest.warns(UserWarning):
        Networks(*find_networks(STARTER, "int8"), "cuda")


def test_an_added_lm_is_mixed_with_the_models_own(starter, tmp_path):
    settings = {"order": 2, "prune": [], "transcript_repeats": 1, "max_words": 9, "held_out": {}, "jobs": 1}
    build_lm(["mua hàng trên xyzzy", "giao hàng"], [], tmp_path, **settings)
    own, both = starter.decoder.lm, Recognizer.load("starter", lm=tmp_path / "lm.bin").decoder.lm
    new, general = ["mua", "hàng", "trên", "xyzzy"], ["chính", "phủ", "việt", "nam"]
    assert sum(both.sentence(new)) > sum(own.sentence(new)) + 3
    assert both.sentence(general)[:-1] == pytest.approx(np.array(own.sentence(general)[:-1]) + np.log10(0.5))


def test_the_host_keeps_its_blas_threads_and_its_environment(clips):
    code = """
import os, sys, numpy, threadpoolctl
def state(): return dict(os.environ), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()][0]
threadpoolctl.threadpool_limits(2)
before = state()
import tieng
for _ in tieng.Recognizer.load("starter").transcribe_many(sys.argv[1:]):
    assert state() == before
"""
    subprocess.run([sys.executable, "-c", code, *clips[:2]], check=True)


def test_a_shift_of_a_few_milliseconds_changes_no_word(starter, clips):
    samples = [np.pad(load_audio(clip), (4000, 0)) for clip in clips]
    before, after = ([starter.transcribe(item[cut:]).text.split() for item in samples] for cut in (0, 130))
    assert count_errors(before, after).rate < 0.04


def test_a_spoken_form_is_printed_as_written_and_submitted_in_the_vlsp_spelling(starter, clips):
    plain = starter.transcribe(clips[0])
    said = " ".join(word.text for word in plain.words[1:3])
    result = Recognizer.load("starter", hotwords=[f"Vina-24: xê xê, {said}"], hotword_boost=0).transcribe(
        clips[0]
    )
    [word] = (word for word in result.words if word.text == "Vina-24")
    assert (word.start, word.end) == (plain.words[1].start, plain.words[2].end) and said not in result.text
    WRITERS["ctm"]([result], stream := io.StringIO())
    assert " vina " in stream.getvalue() and " mươi " in stream.getvalue()


def test_a_closed_track_model_cuts_long_recordings_without_an_outside_detector(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("tieng.audio.speech._session", None)
    folder = shutil.copytree(STARTER, tmp_path / "model")
    replace(read_description(folder), built_from={"closed_track": True}).save(folder)
    joined = np.concatenate([np.pad(load_audio(clip), (0, 20001)) for clip in clips])
    assert len(Recognizer.load(folder).transcribe(joined).segments) == len(clips)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(TiengError, match="format 99"):
        Recognizer.load(tmp_path)


def test_transcribing_imports_no_pytorch(clips):
    code = "import sys, tieng; tieng.Recognizer.load('starter').transcribe(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code, clips[0]], capture_output=True, text=True
    ).stdout.split()
    assert "onnxruntime" in modules and not {"torch", "lhotse", "numba", "scipy"} & set(modules)

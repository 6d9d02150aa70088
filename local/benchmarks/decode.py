"""From WAV files to text, beside sherpa-onnx on the stock int8 export of the same weights.

$MODEL (default: the starter) is the CPU-sized model. $SMALL_MODEL is one of icefall's small size;
without it, one is trained for a minute, which times the encoder fairly but leaves the search little to do.
Loading the models is left out on both sides, except in the cold start.
"""

import multiprocessing
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import sherpa_onnx
import soundfile

from tieng.cores import CORES
from tieng.model.folder import JOINER, WEIGHTS, read_description, read_units
from tieng.recognize.recognizer import Recognizer
from tieng.transcript import Transcript

from .harness import Row, alternate, corpus, row
from .material import Clip, join_clips, model_under_test, read_clips, run, run_recipe, syer, write_wavs

CLIPS_IN_A_LONG_ONE = 5
# The peer's settings that are tried: processes, threads in each, files decoded together.
PEER_SETTINGS = ((CORES, 1, 1), (CORES, 1, 8), (1, CORES, 1), (1, CORES, 8))
PILOT_SECONDS = 60
LONGEST_FRAMES = 4000


def rows(work: Path) -> list[Row]:
    short = read_clips("vi/test")
    starts = range(0, len(short), CLIPS_IN_A_LONG_ONE)
    sets = {"short": short, "long": [join_clips(short[at : at + CLIPS_IN_A_LONG_ONE], 0.3) for at in starts]}
    files = {name: write_wavs(clips, work / name) for name, clips in sets.items()}
    results = []
    for size, model, share in (("cpu", model_under_test(), 1), ("small", _small_model(work), 3)):
        stock = _stock_export(model, work / f"stock-{size}")
        for name, clips in sets.items():
            results += _compare(f"{size}, {name} clips", model, stock, clips[::share], files[name][::share])
    five_seconds = min(zip(short, files["short"], strict=True), key=lambda pair: abs(pair[0].seconds - 5))[1]
    [cold] = alternate(
        partial(run, "tieng", "transcribe", "--model", model_under_test(), five_seconds), rounds=5
    )
    return [*results, row("cold start, one 5 s clip", cold, None)]


def _compare(case: str, model: Path, stock: Path, clips: Sequence[Clip], files: Sequence[Path]) -> list[Row]:
    seconds, results = sum(clip.seconds for clip in clips), []
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {count: stack.enter_context(ProcessPoolExecutor(count, spawn)) for count in {1, CORES}}

        def peer(setting: tuple[int, int, int], beam: int, paths: Sequence[Path]) -> list[str]:
            processes, threads, together = setting
            ordered = sorted(paths, key=lambda path: -path.stat().st_size)  # the least padding
            groups = [ordered[at : at + together] for at in range(0, len(ordered), together)]
            done = pools[processes].map(partial(_sherpa_decode, stock, threads, beam), groups)
            texts = dict(zip(ordered, (text for group in done for text in group), strict=True))
            return [texts[path] for path in paths]

        pilot = files[: max(4, round(len(files) * PILOT_SECONDS / seconds))]
        trials = [partial(peer, setting, 1, pilot) for setting in PEER_SETTINGS]
        alternate(*trials, rounds=1)  # loads the models
        best = min(zip(alternate(*trials, rounds=1), PEER_SETTINGS, strict=True))[1]
        for search, beam in (("greedy", 1), ("beam 4", 4)):
            recognizer = Recognizer.load(
                model, method="greedy" if beam == 1 else "fusion", beam=beam, emotion=False
            )
            sides: list[Callable[[], list[str]]] = [
                partial(_ours, recognizer, files),
                partial(peer, best, beam, files),
            ]
            errors = [syer(clips, side()) for side in sides]
            ours, theirs = alternate(*sides)
            extra: dict[str, Any] = {"syer": errors[0], "peer_syer": errors[1], "real_time": seconds / ours}
            results.append(
                row(f"{case}, {search}", ours, theirs, **extra, peer_setting="x".join(map(str, best)))
            )
    return results


def _ours(recognizer: Recognizer, files: Sequence[Path]) -> list[str]:
    return [result.text for result in recognizer.transcribe_many(files) if isinstance(result, Transcript)]


def _sherpa_decode(folder: Path, threads: int, beam: int, files: Sequence[Path]) -> list[str]:
    recognizer = _sherpa(folder, threads, beam)
    streams = [recognizer.create_stream() for _ in files]
    for stream, path in zip(streams, files, strict=True):
        samples, rate = soundfile.read(path, dtype="float32")
        stream.accept_waveform(rate, samples)
    recognizer.decode_streams(streams)
    return [stream.result.text for stream in streams]


@cache
def _sherpa(folder: Path, threads: int, beam: int) -> Any:
    return sherpa_onnx.OfflineRecognizer.from_transducer(
        *(
            str(folder / name)
            for name in ("encoder.int8.onnx", "decoder.onnx", "joiner.int8.onnx", "tokens.txt")
        ),
        num_threads=threads,
        decoding_method="greedy_search" if beam == 1 else "modified_beam_search",
        max_active_paths=beam,
    )


def _small_model(work: Path) -> Path:
    if folder := os.environ.get("SMALL_MODEL"):
        return Path(folder)
    settings = ("--set", "model=small", "--set", "train.minutes=1", "--set", "train.batch_seconds=20")
    run_recipe(work / "exp", "--train", corpus("vi/dev"), *settings, "--stop-stage", "emotion")
    return work / "exp/model"


def _stock_export(model: Path, folder: Path) -> Path:
    """The package's own modules, exported and quantised as its exporter does."""
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from zipformer.modules.model import OnnxEncoderWrapper

    from tieng.stages.settings import architecture_of
    from tieng.train.zipformer.encoder import normalise
    from tieng.train.zipformer.export import export_encoder, export_heads
    from tieng.train.zipformer.model import build_model
    from tieng.train.zipformer.pretrained import load_pretrained

    folder.mkdir()
    units, architecture = read_units(model), architecture_of(read_description(model).architecture)
    network = build_model(architecture, len(units)).eval()
    network.load_state_dict(load_pretrained(model / WEIGHTS, len(units), architecture)[1])
    for module in network.modules():
        if hasattr(module, "extend_pe"):  # as traced, its table of positions ends at 20 s
            module.extend_pe(torch.zeros(LONGEST_FRAMES))
    encoder = OnnxEncoderWrapper(network.encoder, network.encoder_embed, network.joiner.encoder_proj)
    if architecture.normalise:
        encoder.register_forward_pre_hook(lambda _, inputs: (normalise(*inputs), inputs[1]))
    export_encoder(encoder, folder / "encoder.onnx")
    export_heads(network, folder)
    for path in (folder / "encoder.onnx", folder / JOINER):
        quantize_dynamic(path, path.with_suffix(".int8.onnx"), ["MatMul"], weight_type=QuantType.QInt8)
    shutil.copy(model / "tokens.txt", folder)
    return folder

"""A model's networks, rebuilt as quicker graphs and kept in the user's cache."""

import logging
import mmap
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from tieng.atomic import atomic_file
from tieng.audio.fbank import MEL_BINS
from tieng.home import cache_folder
from tieng.model.folder import file_digest

log = logging.getLogger(__name__)

FORMAT = 1  # rises whenever tieng.model.encoder_graph would build another graph
OUR_OUTPUT = b"layer_0"  # only our graphs give their inner layers
# The relative difference between the two graphs' outputs. Rounding to int8 alone makes a few percent.
TOLERANCE = 0.15
PROBE_FRAMES = 303
LARGE_JOINER_BYTES = 1 << 20


def prepared_encoder(encoder: Path) -> Path | bytes:
    """The file to run: `encoder` itself if it is ours or of an unknown kind. Bytes if there is no cache."""
    return encoder if _is_ours(encoder) else _cached(encoder, _rebuild)


def prepared_joiner(joiner: Path) -> Path | bytes:
    """In int8, if it is large enough to gain by that."""
    is_large = joiner.stat().st_size > LARGE_JOINER_BYTES
    return _cached(joiner, partial(_rewrite, "quantize_joiner")) if is_large else joiner


def prepared_predictor(decoder: Path) -> Path | bytes:
    return _cached(decoder, partial(_rewrite, "batch_predictor"))


def _cached(source: Path, build: Callable[[Path], bytes]) -> Path | bytes:
    """An empty graph means that `source` runs as it is."""
    cached = cache_folder("encoders") / f"{file_digest(source)}-{FORMAT}.onnx"
    if not cached.exists():
        from filelock import FileLock

        with ExitStack() as stack:
            with suppress(OSError):
                cached.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(cached.with_suffix(".lock")))
            if not cached.exists():
                graph = build(source)
                try:
                    for cut_short in cached.parent.glob(f".partial-*-{cached.name}"):
                        cut_short.unlink()
                    with atomic_file(cached) as scratch:
                        scratch.write_bytes(graph)
                except OSError as error:
                    log.warning("cannot write %s (%s), so every run prepares it", cached, error.strerror)
                    return graph or source
    return cached if cached.stat().st_size else source


def _is_ours(encoder: Path) -> bool:
    if not encoder.stat().st_size:
        return False
    with encoder.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(OUR_OUTPUT) >= 0


def _rebuild(encoder: Path) -> bytes:
    """Our graph, if it gives the same output as the publisher's; else nothing."""
    import onnx

    from tieng.model.encoder_graph import build_encoder
    from tieng.model.stock import read_stock_encoder

    try:
        log.info("preparing %s for quick decoding, once: reading its weights", encoder.name)
        weights = read_stock_encoder(stock := onnx.load(encoder, load_external_data=False))
        log.info("preparing: building the graph")
        int8 = any(node.op_type == "MatMulInteger" for node in stock.graph.node)
        graph = build_encoder(weights, int8).SerializeToString()
        log.info("preparing: comparing it with the original")
        ours, theirs = _probe(graph), _probe(str(encoder))
        if (difference := np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)) < TOLERANCE:
            return graph
        reason = f"the outputs differ by {difference:.0%}"
    except Exception as error:  # noqa: BLE001 (any file may come, and ONNX's errors share no narrower base)
        reason = repr(error)[:200]
    log.info("%s is not a Zipformer as icefall exports it (%s), so it runs as it is", encoder.name, reason)
    return b""


def _rewrite(function: str, source: Path) -> bytes:
    import onnx

    from tieng.model import head_graphs

    try:
        return getattr(head_graphs, function)(onnx.load(source, load_external_data=False)).SerializeToString()
    except Exception:  # noqa: BLE001 (as above)
        return b""


def _probe(model: bytes | str) -> np.ndarray:
    """The output for features that vary as speech does: smoothly, in time and in frequency."""
    rng = np.random.default_rng(0)
    coarse = (
        rng.normal(-7, 3, (PROBE_FRAMES // 8 + 1, MEL_BINS // 8)).repeat(8, 0).repeat(8, 1)[:PROBE_FRAMES]
    )
    inputs = (coarse + rng.normal(size=coarse.shape)).astype(np.float32)[None], np.array([PROBE_FRAMES])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return session.run(None, dict(zip((item.name for item in session.get_inputs()), inputs, strict=True)))[0]

"""Rebuilding another publisher's encoder."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from tieng.decode.runtime import Networks
from tieng.model import prepare


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return prepare.cache_folder("encoders")


def networks(encoder, **options):
    return Networks(encoder, encoder.with_name("decoder.onnx"), encoder.with_name("joiner.onnx"), **options)


def features(frames):
    return np.random.default_rng(frames).normal(-7, 3, (frames, 80)).astype(np.float32)


@pytest.mark.parametrize(("name", "tolerance"), [("encoder.onnx", 0.005), ("encoder.int8.onnx", 0.05)])
def test_it_gives_the_stock_output_with_the_inner_layers_at_any_length(stock, name, tolerance):
    ours, theirs = networks(stock / name), networks(stock / name, prepare=False)
    for frames in (40, 131, 1000):
        [(found, layers)], [(expected, _)] = (
            side.encode([features(frames)], True) for side in (ours, theirs)
        )
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
        assert [layer.shape[1] for layer in layers] == [16, 16, 32, 24]
    assert len(ours.encode([features(4500)], False)[0][0]) == 1123  # the stock graph ends at 40 s


def test_a_padded_batch_and_every_thread_give_what_one_utterance_does(stock, monkeypatch):
    monkeypatch.setattr("tieng.decode.runtime.SHARED_ENCODER_BYTES", 0)
    encoder, utterances = networks(stock / "encoder.onnx", threads=2), [features(400), features(330)]
    for utterance, (together, _) in zip(utterances, encoder.encode(utterances, False), strict=True):
        [(alone, _)] = encoder.encode([utterance], False, alone=True)
        assert np.linalg.norm(together - alone) < 0.1 * np.linalg.norm(alone)
    assert "_threaded_encoder" in vars(encoder)


def test_it_is_built_once_by_content_whoever_asks_and_after_a_kill(stock, cache, tmp_path, monkeypatch):
    built, rebuild = [], prepare._rebuild
    monkeypatch.setattr(prepare, "_rebuild", lambda path: built.append(path) or rebuild(path))
    copy = tmp_path / "renamed.onnx"
    shutil.copy(stock / "encoder.int8.onnx", copy)
    cache.mkdir(parents=True)
    (cache / f".partial-1-{prepare.file_digest(copy)}-{prepare.FORMAT}.onnx").write_text("cut short")
    with ThreadPoolExecutor(2) as pool:
        [found] = set(pool.map(prepare.prepared_encoder, [copy, stock / "encoder.int8.onnx"]))
    assert len(built) == 1 and list(cache.glob("*.onnx")) == [found]


def test_the_predictor_gives_the_stock_output(stock):
    assert prepare.prepared_predictor(stock / "decoder.onnx") != stock / "decoder.onnx"
    contexts = np.array([[-1, 0], [5, 1999], [7, 7]])
    ours, theirs = (networks(stock / "encoder.onnx", prepare=it).predict(contexts) for it in (True, False))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_large_joiner_runs_in_int8_and_each_row_stands_alone(stock, monkeypatch):
    monkeypatch.setattr(prepare, "LARGE_JOINER_BYTES", 0)
    ours, exact = (networks(stock / name) for name in ("encoder.int8.onnx", "encoder.onnx"))
    encoded, predicted = np.random.default_rng(0).normal(size=(2, 9, 16)).astype(np.float32)
    found, expected = ours.join(encoded, predicted), exact.join(encoded, predicted)
    assert 0 < np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)
    np.testing.assert_array_equal(ours.join(encoded[:1], predicted[:1]), found[:1])


def test_without_a_cache_it_is_kept_in_memory(stock, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert len(networks(stock / "encoder.int8.onnx").encode([features(99)], True)[0][1]) == 4


def test_a_graph_that_computes_something_else_runs_as_it_is(stock, tmp_path):
    model = onnx.load(stock / "encoder.onnx")
    for node in model.graph.node:
        node.op_type = {"Sigmoid": "Exp", "Tanh": "Relu"}.get(node.op_type, node.op_type)
    onnx.save(model, other := tmp_path / "encoder.onnx")
    assert prepare.prepared_encoder(other) == other

"""Stand-ins for the public checkpoints, on a hub that this process serves."""

import hashlib
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pytest
import torch

from local.benchmarks.stock import export_stock
from tieng.model.hub import PUBLIC_MODELS
from tieng.text.syllable import all_syllables, restyle
from tieng.text.units import bpe_units
from tieng.train.options import Architecture
from tieng.train.zipformer.model import build_model

COMMIT = "a" * 40


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """icefall's shape but narrow, with 2,000 upper-case BPE units and random weights, exported its way."""
    folder = tmp_path_factory.mktemp("stock")
    bpe_units(Counter(restyle(word, "hòa").upper() for word in all_syllables()), 2000).save(folder)
    shape = {"layers": (2, 1, 1), "dim": (16, 32, 24), "feedforward": (32, 48, 32), "heads": (2, 4, 2)}
    shape |= {"downsampling": (1, 4, 2), "kernel": (7, 7, 7), "front_channels": (4, 8, 8)}
    torch.manual_seed(0)
    model = build_model(Architecture(**shape, query_dim=8, decoder_dim=16, joiner_dim=16), 2000)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        model.joiner.output_linear.bias[0] += 0.3
    export_stock(model, folder)
    torch.save({"model": model.state_dict()}, folder / "model.pt")
    plain = {name: weight for name, weight in model.state_dict().items() if "ctc" not in name}
    torch.save({"model": plain}, folder / "no_ctc.pt")
    torch.save(model.state_dict(), folder / "bare.pt")
    (folder / "empty").touch()
    return folder


@pytest.fixture
def hub(stock, tmp_path, monkeypatch):
    """Gives the list of the files that have been downloaded."""
    parts = {"encoder": ("", ".int8"), "decoder": ("",), "joiner": ("", ".int8")}

    def networks(pattern):
        return {pattern.format(part, kind): f"{part}{kind}.onnx" for part in parts for kind in parts[part]}

    def units(folder):
        return {folder + name: name for name in ("bpe.model", "tokens.txt")}

    flat = networks("{}{}.onnx") | units("") | {"epoch-999.pt": "empty", "config.json": "empty"}
    repositories = {
        PUBLIC_MODELS["gipformer"][0]: flat | {"model.pt": "model.pt"},
        "g-group-ai-lab/gipformer1.5-68M-rnnt": flat | {"model.pt": "bare.pt"},
        PUBLIC_MODELS["vietasr"][0]: networks("exp/{}-epoch-12-avg-8{}.onnx")
        | units("data/Vietnam_bpe_2000_new/")
        | {"exp/epoch-12.pt": "empty", "exp/pretrained.pt": "no_ctc.pt"},
        PUBLIC_MODELS["hynt-30m"][0]: {f"{part}-epoch-20-avg-10.onnx": f"{part}.onnx" for part in parts}
        | {"bpe.model": "bpe.model", "config.json": "tokens.txt", "jit_script.pt": "empty"},
        "someone/gated": flat,
    }
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlparse(self.path).path).removeprefix("/api/models").split("/")[1:]
            name, action, file = "/".join(path[:2]), path[2:3], "/".join(path[4:])
            files, status = repositories[name], 200
            if action == ["tree"]:
                listing = ({"type": "file", "path": item, "size": 1, "oid": COMMIT} for item in files)
                body = json.dumps(list(listing)).encode()
            elif action != ["resolve"]:
                siblings = [{"rfilename": item} for item in files]
                body = json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()
            else:
                body, status = (stock / files[file]).read_bytes(), 401 if name == "someone/gated" else 200
                fetched.extend([file] * (self.command == "GET"))
            self.send_response(status)
            headers = {
                "Content-Length": len(body),
                "ETag": hashlib.sha256(body).hexdigest(),
                "X-Repo-Commit": COMMIT,
            }
            for key, value in (headers | ({"X-Error-Code": "GatedRepo"} if status == 401 else {})).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "constants.ENDPOINT": address,
            "constants.HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "hf_api.api.endpoint": address,
            "constants.HF_HUB_CACHE": str(tmp_path / "hub"),
            "constants.HF_ASSETS_CACHE": str(tmp_path / "assets"),
            "utils._cache_assets.HF_ASSETS_CACHE": str(tmp_path / "assets"),
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.{name}", value, raising=False)
        yield fetched
        server.shutdown()

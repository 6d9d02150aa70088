import argparse
from pathlib import Path

import pytest
import torch

from tieng.errors import TiengError
from tieng.model.folder import find_weights
from tieng.train.zipformer.encoder import Encoder
from tieng.train.zipformer.model import build_model
from tieng.train.zipformer.pretrained import load_pretrained


def test_an_icefall_checkpoint_gives_its_architecture_and_output(model, architecture, features, tmp_path):
    flags = {"exp_dir": Path("zipformer/exp"), "pos_head_dim": "4", "other": argparse.Namespace(a=1)}
    optimizer = torch.optim.Adam(model.parameters()).state_dict()
    (tmp_path / "exp").mkdir()
    for name in ("epoch-9.pt", "jit_script.pt"):
        (tmp_path / "exp" / name).touch()
    torch.save({"model": model.state_dict(), "optimizer": optimizer, **flags}, tmp_path / "exp/epoch-12.pt")
    found, weights = load_pretrained(find_weights(tmp_path), 60)
    assert found == architecture
    loaded = build_model(found, 60).eval()
    loaded.load_state_dict(weights)
    torch.testing.assert_close(
        Encoder(loaded)(*features)[0], model.forward_encoder(*features)[0], atol=1e-4, rtol=0
    )


def test_loading_is_strict(model, tmp_path):
    weights = model.state_dict()
    torch.save({"model": weights}, tmp_path / "a.pt")
    with pytest.raises(TiengError, match="size mismatch"):
        load_pretrained(tmp_path / "a.pt", 61)
    del weights["joiner.decoder_proj.bias"]
    torch.save({"model": weights}, tmp_path / "a.pt")
    with pytest.raises(TiengError, match="decoder_proj.bias"):
        load_pretrained(tmp_path / "a.pt", 60)
    (tmp_path / "a.pt").write_text("a pointer to a large file")
    with pytest.raises(TiengError, match="damaged"):
        load_pretrained(tmp_path / "a.pt", 60)


def test_code_in_a_checkpoint_is_not_run(model, architecture, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": model.state_dict(), "extra": Payload()}, tmp_path / "a.pt")
    assert load_pretrained(tmp_path / "a.pt", 60)[0] == architecture
    assert not (tmp_path / "ran").exists()

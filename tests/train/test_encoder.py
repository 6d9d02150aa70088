import numpy as np
import onnxruntime
import pytest
import torch

from tieng.train.encoder import Encoder
from tieng.train.export import export_model


def test_output_and_gradients_equal_the_stock_modules(model, features, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 1.0)  # no Balancer or Whiten draws its turn
    direction, results = torch.randn(3, 38, 48), []
    parameters = [
        p for part in (model.encoder_embed, model.encoder) for p in part.parameters() if p.requires_grad
    ]
    for encode in (Encoder(model).eval(), model.forward_encoder):
        output, frames, *_ = encode(*features)
        gradients = torch.autograd.grad((output * direction).sum(), parameters)
        results.append((output, frames, [gradient / gradient.norm() for gradient in gradients]))
    torch.testing.assert_close(results[0][:2], results[1][:2], atol=1e-4, rtol=0)
    torch.testing.assert_close(results[0][2], results[1][2], atol=2e-3, rtol=0)


def test_bf16_stays_near_fp32(model, features):
    exact = Encoder(model)(*features)[0]
    with torch.autocast("cpu", torch.bfloat16):
        rounded = Encoder(model)(*features)[0]
    rounded.sum().backward()
    assert (rounded - exact).norm() < 0.05 * exact.norm()
    assert model.encoder_embed.convnext.depthwise_conv.weight.grad.isfinite().all()


def test_onnx_follows_the_model_at_other_sizes(model, features, tmp_path):
    export_model(model, tmp_path)
    for name, tolerance in (("encoder.onnx", 0.01), ("encoder.int8.onnx", 0.08)):
        session = onnxruntime.InferenceSession(tmp_path / name)
        for x, frames in (features, (features[0][:1, :33], torch.tensor([33]))):
            encoded, lengths = model.forward_encoder(x, frames)
            expected = model.joiner.encoder_proj(encoded).detach().numpy()
            found, found_lengths, *_ = session.run(None, {"x": x.numpy(), "x_lens": frames.numpy()})
            assert np.linalg.norm(found - expected) / np.linalg.norm(expected) == pytest.approx(
                0, abs=tolerance
            )
            assert found_lengths.tolist() == lengths.tolist()

import numpy as np
import onnxruntime
import pytest
import torch

from tieng.decode.runtime import Networks
from tieng.train.zipformer import swoosh
from tieng.train.zipformer.encoder import Encoder
from tieng.train.zipformer.export import export_model
from tieng.train.zipformer.precision import call_in_bf16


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
    rounded = call_in_bf16(Encoder(model), *features)[0]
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


def test_a_normalising_model_ignores_the_microphone_and_the_padding(model, features, tmp_path):
    model.normalise = True
    export_model(model, tmp_path)
    session, (x, frames) = onnxruntime.InferenceSession(tmp_path / "encoder.onnx"), features
    expected = model.joiner.encoder_proj(Encoder(model)(x, frames)[0]).detach().numpy()
    coloured = x + torch.linspace(-6, 3, 80)
    coloured[2, frames[2] :] = 5
    found = session.run(None, {"x": coloured.numpy(), "x_lens": frames.numpy()})[0]
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.bfloat16, 0.004), (torch.float32, 1e-6)])
@pytest.mark.parametrize("kernel", [swoosh._CpuSwoosh, swoosh._Swoosh])
def test_swoosh_is_the_rounded_exact_one(layout, dtype, rtol, kernel):
    torch.manual_seed(0)
    x, direction = (9 * torch.randn(2, 5, 7, 3)).to(dtype), torch.randn(2, 5, 7, 3).to(dtype)
    rounded, exact = x.clone(memory_format=layout).requires_grad_(), x.double().requires_grad_()
    found, expected = kernel.apply(rounded, 0.355), torch.nn.functional.softplus(exact) - 0.08 * exact - 0.355
    found.backward(direction)
    expected.backward(direction.double())
    slack = 4 * rtol if kernel is swoosh._Swoosh else 0  # it rounds after each of its passes
    torch.testing.assert_close(
        (found.double(), rounded.grad.double()), (expected, exact.grad), rtol=rtol + slack, atol=5e-6 + slack
    )


def test_the_predictors_convolution_for_gpus_equals_pytorchs(model):
    x = torch.randn(3, 32, 9)
    torch.testing.assert_close(model.decoder.conv.in_one_product(x), model.decoder.conv(x))


def test_the_exported_joiner_mixes_in_the_ctc_head(model, features, tmp_path):
    export_model(model, tmp_path, ctc_share=0.25)
    networks = Networks(*(tmp_path / name for name in ("encoder.onnx", "decoder.onnx", "joiner.onnx")))
    [(projected, _)] = networks.encode([features[0][0].numpy()], False)
    predicted = torch.randn(len(projected), 40)
    encoded = model.forward_encoder(features[0][:1], features[1][:1])[0][0]
    joined = model.joiner(model.joiner.encoder_proj(encoded), predicted, project_input=False)
    expected = (0.75 * joined + 0.25 * model.ctc_output(encoded)).log_softmax(1)
    found = torch.as_tensor(networks.join(projected, predicted.numpy())).log_softmax(1)
    torch.testing.assert_close(found, expected, atol=0.02, rtol=0)

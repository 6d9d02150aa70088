"""Triton's kernel, without a GPU: run by its interpreter, and compiled for one."""

import subprocess
import sys

import pytest
import torch

from tieng.train import lattice

triton = pytest.importorskip("triton", reason="PyTorch's CPU build comes without Triton")


# The interpreter must be asked for before Triton is imported.
INTERPRET = """
import sys, torch
from tieng.train.lattice_triton import on_gpu
torch.save([on_gpu(*inputs) for inputs in torch.load(sys.argv[1])], sys.argv[1])
"""


def test_it_compiles_for_an_h100(monkeypatch, tmp_path):
    from triton.backends.compiler import GPUTarget

    from tieng.train.lattice_triton import walk

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = ["*fp32", "*i64", "*i64", "*fp64", "*fp32", "*fp32", "i32", "i32", "constexpr"]
    source = triton.compiler.ASTSource(walk, dict(zip(walk.arg_names, types, strict=True)), {"LANES": 128})
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


def test_it_equals_the_cpus_kernel(monkeypatch, tmp_path):
    torch.manual_seed(0)
    cases = []
    for positions in (6, 32, 40):
        arcs = -5 * torch.rand(4, 44, positions, 2)
        arcs[0, 3, 1:] = lattice.FORBIDDEN
        cases.append((arcs, torch.tensor([44, 30, 5, 9]), torch.tensor([positions - 1, 3, 5, 0])))
    torch.save(cases, tmp_path / "cases.pt")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    subprocess.run([sys.executable, "-c", INTERPRET, tmp_path / "cases.pt"], check=True)
    expected = [lattice.on_cpu(*inputs) for inputs in cases]
    torch.testing.assert_close(torch.load(tmp_path / "cases.pt"), expected, atol=1e-6, rtol=1e-6)


def test_a_kernel_that_fails_on_this_device_is_not_used(caplog):
    assert lattice._gpu_kernel(torch.device("cpu")) is lattice.on_cpu and "Triton failed" in caplog.text

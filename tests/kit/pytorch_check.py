"""Real PyTorch tensors.

PyTorch is too large for CI, so this runs only when named: pytest tests/kit/pytorch_check.py
"""

import numpy as np
import pytest
import torch

from kit.arrays import result_of


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64"]
)
def test_tensors_go_in_and_out_without_a_copy(probe, dtype):
    original = torch.arange(24).reshape(4, 6).to(getattr(torch, dtype))[1:, ::2].T
    back = torch.from_dlpack(probe.same(original))
    assert torch.equal(back, original)
    assert (back.data_ptr(), back.stride(), back.dtype) == (
        original.data_ptr(),
        original.stride(),
        original.dtype,
    )


def test_writes_reach_the_tensor_and_empty_ones_pass(probe):
    original = torch.zeros(3)
    probe.fill(original, 2)
    assert original.tolist() == [2, 2, 2]
    assert probe.total(torch.zeros(0, 3)) == 0


@pytest.mark.parametrize(
    "refused",
    [
        torch.ones(2, dtype=torch.bfloat16),
        torch.ones(2, device="meta"),
        torch.ones(2, requires_grad=True),
        torch.ones(2).to_sparse(),
        torch.tensor([1 + 2j]).conj().imag,
    ],
    ids=["bfloat16", "meta", "requires_grad", "sparse", "negated lazily"],
)
def test_what_cannot_be_read_raises(probe, refused):
    with pytest.raises((TypeError, ValueError, BufferError)):
        probe.same(refused)


def test_a_layer_matches_pytorchs(ops):
    linear, x = torch.nn.Linear(33, 70).requires_grad_(False), torch.rand(5, 33)
    layer = ops.fuse(
        ops.Operator("fc", {"X": "x", "W": "w", "B": "b"}, {"Out": "y"}, {"activation": "sigmoid"})
    )
    result = result_of(ops, layer, x=x, w=linear.weight.T, b=linear.bias)
    np.testing.assert_allclose(result, linear(x).sigmoid().numpy(), atol=1e-6)

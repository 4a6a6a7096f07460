"""examples/gpu_operator: one operator on the CPU, on a custom host operator and on the GPU.

`make test-cuda` runs this.
"""

import os
from unittest import mock

import numpy as np
import pytest

import allwheel
from kit.builds import TENSOROPS, quick_compiler
from support.cuda import ARCHITECTURE, NO_GPU, gpus, need_gpu
from support.needs import need

pytestmark = pytest.mark.slow

EXAMPLE = TENSOROPS.with_name("gpu_operator")
A = np.float32(0.3)
X, Y = np.random.default_rng(0).normal(size=(2, 1001, 333)).astype("float32")
ROUNDED_ONCE = (np.float64(A) * X + Y).astype("float32")


@pytest.fixture(scope="module")
def module():
    need("nvcc")
    with mock.patch.dict(
        os.environ, CXX=quick_compiler(), CUDAHOSTCXX=need("g++"), CUDAARCHS=ARCHITECTURE
    ):
        sources = [EXAMPLE / "module.cpp", EXAMPLE / "kernels.cu"]
        return allwheel.load("gpu_operator", sources, flags=["-O0", "-Wall", "-Wextra", "-Werror"])


@pytest.fixture
def with_custom(module):
    module.add_custom(module, "fused_axpy", replaces="axpy")
    yield module
    module.remove_custom("axpy")


def axpy(module, engine):
    return module.Operator(
        "axpy", {"X": "x", "Y": "y"}, {"Out": "z"}, {"a": float(A)}, engine=engine
    )


def result(module, engine, x=X, y=Y):
    scope = module.Scope(x=x, y=y)
    axpy(module, engine).run(scope)
    return np.asarray(scope["z"])


def test_the_cpu_kernel_matches_numpy(module):
    assert sorted(module.schemas()["axpy"]["engines"]) == ["cpu", "cuda"]
    np.testing.assert_array_equal(result(module, "cpu"), A * X + Y)


def test_the_custom_operator_takes_the_host_and_not_the_gpu(with_custom):
    assert [axpy(with_custom, engine).placement()[0][1] for engine in ("cpu", "cuda")] == [
        "custom",
        "cuda",
    ]
    np.testing.assert_array_equal(result(with_custom, "cpu"), ROUNDED_ONCE)


def test_with_no_gpu_the_cuda_kernel_raises_and_the_cpus_still_runs(module):
    assert module.has_gpu() == bool(gpus())
    if not gpus():
        with pytest.raises(RuntimeError, match=NO_GPU):
            result(module, "cuda")
    assert result(module, "cpu").shape == X.shape


@pytest.mark.parametrize("part", [np.s_[:], np.s_[::2, 1::3], np.s_[:0]])
def test_on_a_gpu_the_cuda_kernel_matches_numpy(with_custom, part):
    need_gpu()
    np.testing.assert_allclose(
        result(with_custom, "cuda", X[part], Y[part]), (A * X + Y)[part], atol=1e-6
    )

"""The operators against NumPy, on every level that this CPU runs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kit.arrays import ACTIVATIONS, arrays, floats, result_of, unary

quick = settings(max_examples=40)
# Around the widths of vectors and tiles.
extents = st.integers(0, 19) | st.sampled_from([31, 33, 47, 63, 64, 65, 131])


def assert_close(result, expected, atol=2e-5):
    assert (result.shape, result.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose(result, expected, rtol=2e-5, atol=atol)


def product(a, b):
    return a.astype("float64") @ b.astype("float64")


@quick
@given(st.data(), extents, extents, extents, st.sampled_from(list(ACTIVATIONS)), st.booleans())
def test_fc(each_level, data, m, n, k, activation, has_bias):
    given_arrays = {
        "x": data.draw(arrays(m, k)),
        "w": data.draw(arrays(k, n)),
        "b": data.draw(arrays(n)),
    }
    inputs = {"X": "x", "W": "w", **({"B": "b"} if has_bias else {})}
    layer = each_level.Operator("fc", inputs, {"Out": "y"}, {"activation": activation})
    sums = product(given_arrays["x"], given_arrays["w"]) + has_bias * given_arrays["b"]
    result = result_of(each_level, layer, **given_arrays)
    assert_close(result, ACTIVATIONS[activation](sums))
    np.testing.assert_array_equal(
        result_of(each_level, each_level.fuse(layer), **given_arrays), result
    )


@quick
@given(st.data(), extents, extents, extents, st.floats(-2, 2), st.floats(-2, 2), st.booleans())
def test_gemm(each_level, data, m, n, k, alpha, beta, whole_c):
    a, b, c = (
        data.draw(arrays(m, k)),
        data.draw(arrays(k, n)),
        data.draw(arrays(m, n) if whole_c else arrays(n)),
    )
    gemm = each_level.Operator(
        "gemm", {"A": "a", "B": "b", "C": "c"}, {"Out": "y"}, {"alpha": alpha, "beta": beta}
    )
    assert_close(result_of(each_level, gemm, a=a, b=b, c=c), alpha * product(a, b) + beta * c)


@pytest.mark.parametrize(
    ("m", "n", "k"), [(17, 261, 515), (23, 3, 1030), (7, 4099, 35), (1, 300, 600), (2, 5, 513)]
)
def test_gemm_across_blocks(each_level, m, n, k):
    a, b, c = floats(m, k), floats(k, n), floats(m, n)
    gemm = each_level.Operator(
        "gemm", {"A": "a", "B": "b", "C": "c"}, {"Out": "y"}, {"activation": "relu"}
    )
    result = result_of(each_level, gemm, a=a, b=b, c=c)
    assert_close(result, np.maximum(product(a, b) + c, 0), atol=2e-4)
    # A row's result does not depend on its batch.
    np.testing.assert_array_equal(result_of(each_level, gemm, a=a[-1:], b=b, c=c[-1:]), result[-1:])


def test_gemm_does_not_read_c_when_beta_is_zero(each_level):
    gemm = each_level.Operator("gemm", {"A": "a", "B": "a", "C": "c"}, {"Out": "y"}, {"beta": 0})
    a = floats(2, 2)
    assert_close(result_of(each_level, gemm, a=a, c=np.full(2, np.nan, "float32")), product(a, a))


@quick
@given(st.data(), st.lists(st.integers(0, 3), max_size=2), extents)
def test_elementwise(each_level, data, leading, last):
    x, other = data.draw(arrays(*leading, last)), data.draw(arrays(*leading, last))
    for kind in ("relu", "sigmoid", "softmax"):
        assert_close(
            result_of(each_level, unary(each_level, kind), x=x),
            ACTIVATIONS[kind](x.astype("float64")),
            0,
        )
    add = each_level.Operator("add", {"X": "x", "Y": "other"}, {"Out": "y"})
    np.testing.assert_array_equal(
        result_of(each_level, add, x=x, other=other), x + other, strict=True
    )


def test_activations_over_the_whole_range(each_level):
    x = np.array(
        [*np.linspace(-120, 120, 4001), -np.inf, np.inf, np.nan, -3e38, 3e38, 1e-40], "float32"
    )
    with np.errstate(invalid="ignore"):
        for kind in ("relu", "sigmoid"):
            result = result_of(each_level, unary(each_level, kind), x=x)
            np.testing.assert_allclose(
                result, ACTIVATIONS[kind](x.astype("float64")), rtol=4e-7, atol=1e-38
            )


def test_softmax_of_extreme_and_long_rows(each_level):
    softmax = unary(each_level, "softmax")
    x = np.array([[1e4, 1e4, -np.inf], [-1e4, -1e4, -2e4], [0, np.nan, 1]], "float32")
    np.testing.assert_array_equal(
        result_of(each_level, softmax, x=x), [[0.5, 0.5, 0], [0.5, 0.5, 0], [np.nan] * 3]
    )
    long_row = np.full(200_001, -3, "float32")
    long_row[0] = 0
    np.testing.assert_allclose(
        result_of(each_level, softmax, x=long_row).sum(dtype="float64"), 1, rtol=2e-6
    )

"""numpy.h: results that are arrays, arguments that convert, and element-wise functions."""

import array
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.arrays import DTYPES, LAYOUTS, floats, laid_out


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2])


@given(st.lists(st.integers(0, 4), max_size=4), st.sampled_from(DTYPES), st.sampled_from(LAYOUTS))
def test_any_tensor_returns_as_an_array_without_a_copy(probe, shape, dtype, layout):
    original = laid_out(np.asarray(abs(floats(*shape)) * 100).astype(dtype), layout)
    result = probe.as_numpy(original)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, original, strict=True)
    assert np.shares_memory(result, original) == bool(original.size)
    assert result.flags.writeable == original.flags.writeable


def test_a_result_keeps_its_memory_and_then_lets_it_go(probe):
    original = floats(4)
    alive = weakref.ref(original)
    results = [probe.as_numpy(original)[1:], probe.as_float32(original)]
    del original
    while results:
        assert alive() is not None
        results.pop()
    assert alive() is None


def test_a_read_only_result_cannot_be_made_writable(probe):
    with pytest.raises(ValueError, match="WRITEABLE"):
        probe.as_numpy(b"ab").flags.writeable = True


def test_an_unallocated_result_raises(probe):
    with pytest.raises(ValueError, match="unallocated"):
        probe.as_numpy(probe.Tensor())


@given(
    st.lists(st.integers(0, 4), max_size=3),
    st.sampled_from([*DTYPES, "float16", ">f4", "longdouble"]),
    st.sampled_from(LAYOUTS),
)
def test_every_real_type_and_layout_converts(probe, shape, dtype, layout):
    original = laid_out(np.asarray(abs(floats(*shape)) * 100).astype(dtype), layout)
    result = probe.as_float32(original)
    np.testing.assert_array_equal(result, original.astype("float32"), strict=True)
    assert (result.flags.c_contiguous, result.flags.aligned, result.flags.writeable) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ([[1, 2.5], [True, 4]], [[1, 2.5], [1, 4]]),
        ((1, 2), [1, 2]),
        (range(2), [0, 1]),
        ([], []),
        (3, 3),
        (np.float64(3), 3),
        (array.array("h", [1, -2]), [1, -2]),
        (OnlyDlpack(np.arange(4.0)[::2]), [0, 2]),
        (OnlyArray(), [1, 2]),
    ],
)
def test_what_numpy_reads_converts(probe, source, values):
    np.testing.assert_array_equal(
        probe.as_float32(source), np.array(values, "float32"), strict=True
    )


def test_an_argument_that_fits_is_not_copied_and_stays_writable(probe):
    original = floats(2, 3)
    for source in (original, probe.same(original), OnlyDlpack(original)):
        assert np.shares_memory(probe.as_float32(source), original)
    assert original.flags.writeable


def test_integers_convert_only_if_they_keep_their_values(probe):
    assert [probe.as_uint8(values).tolist() for values in ([0, 255], [True], [])] == [
        [0, 255],
        [1],
        [],
    ]
    for values in ([256], [-1], np.array([0, 2**40])):
        with pytest.raises(OverflowError, match="does not fit uint8"):
            probe.as_uint8(values)
    with pytest.raises(TypeError, match="list holds float64, which does not convert to uint8"):
        probe.as_uint8([1.5])


@pytest.mark.parametrize(
    "source",
    [["1"], [None], np.ones(2, "complex64"), np.zeros(2, "datetime64[s]"), np.datetime64(1, "s")],
)
def test_what_holds_no_real_numbers_raises(probe, source):
    with pytest.raises(TypeError, match="does not convert to float32"):
        probe.as_float32(source)


@pytest.mark.parametrize("source", [None, "12", b"12", {1: 2}, object()])
def test_what_is_no_array_is_not_taken(probe, source):
    with pytest.raises(TypeError, match="incompatible function arguments"):
        probe.as_float32(source)


def test_a_ragged_list_raises(probe):
    with pytest.raises(ValueError, match="inhomogeneous"):
        probe.as_float32([[1], [1, 2]])


def test_an_array_finds_the_overload_of_its_type_and_the_rest_go_to_the_first(probe):
    sources = [floats(4), floats(4)[::2], np.ones(2), np.ones(2, "int8"), [1], "1"]
    assert list(map(probe.by_type, sources)) == [
        "float32",
        "float32",
        "float64",
        "float64",
        "float64",
        "text",
    ]


def test_a_plain_function_maps_each_element(probe):
    original = np.arange(6).reshape(2, 3).T
    np.testing.assert_array_equal(probe.halve(original), original / 2, strict=True)
    assert probe.halve([1, 3]).tolist() == [0.5, 1.5]
    assert probe.halve(np.ones((0, 2))).shape == (0, 2)
    assert (type(probe.halve(3)), probe.halve(3)) == (float, 1.5)
    with pytest.raises(ValueError, match="a negative number"):
        probe.halve([1, -1])

"""A Tensor's elements from Python: `t[key]` and `repr`."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from kit.arrays import DTYPES, LAYOUTS, floats, laid_out


@given(st.data(), st.lists(st.integers(0, 4), max_size=4), st.sampled_from(LAYOUTS))
def test_basic_indexing_gives_numpys_views(probe, data, shape, layout):
    original = laid_out(floats(*shape), layout)
    key = data.draw(basic_indices(tuple(shape), allow_newaxis=True))
    part, expected = probe.same(original)[key], original[key]
    if expected.ndim:
        np.testing.assert_array_equal(np.asarray(part), expected, strict=True)
        assert np.shares_memory(part, original) == bool(expected.size)
        assert part.readonly == (not original.flags.writeable)
    else:
        assert (type(part), part) == (float, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_element_is_a_python_number(probe, dtype):
    original = np.array([0, -1]).astype(dtype)
    element = probe.same(original)[np.int64(-1)]
    assert (type(element), element) == (type(original.item(1)), original.item(1))


@pytest.mark.parametrize(
    "key", [[2, 0], np.array([True, False, True]), (slice(None), [1]), True, np.True_, ([], 0)]
)
def test_lists_and_masks_pick_as_in_numpy(probe, key):
    original = floats(3, 2)
    np.testing.assert_array_equal(np.asarray(probe.same(original)[key]), original[key], strict=True)


def test_a_huge_slice_is_cut_to_the_axis(probe):
    assert memoryview(probe.same(np.arange(3.0))[-(2**80) : 2**80 : 2**62]).tolist() == [0]


@pytest.mark.parametrize(
    ("key", "error", "words"),
    [
        (2, IndexError, r"Index 2 is outside axis 0 of shape \(2, 3\)"),
        ((0, -4), IndexError, "Index -4 is outside axis 1"),
        (2**70, IndexError, "cannot fit"),
        ((0, 0, 0), IndexError, "Too many indices"),
        ((..., ...), IndexError, "only one"),
        (1.5, IndexError, "only integers"),
        (slice(None, None, 0), ValueError, "cannot be zero"),
    ],
)
def test_a_wrong_index_raises(probe, key, error, words):
    with pytest.raises(error, match=words):
        probe.same(floats(2, 3))[key]


def test_an_unallocated_tensor_has_no_elements(probe):
    with pytest.raises(ValueError, match="unallocated"):
        probe.Tensor()[:]


def test_a_part_outlives_a_resize_even_by_its_own_key(probe):
    tensor = probe.Tensor()
    tensor.set(np.arange(1000.0))

    class Resizing:
        def __index__(self):
            tensor.resize([1])
            return 998

    assert memoryview(tensor[Resizing() :]).tolist() == [998, 999]


def test_views_of_views_form_no_chain(probe):
    tensor = probe.same(np.arange(100_001.0))
    for _ in range(100_000):
        tensor = tensor[1:]
    assert tensor[0] == 100_000
    del tensor  # a chain would overflow the stack here


def test_assignment_reaches_the_array(probe):
    original = np.zeros((2, 3), "int32")
    tensor = probe.same(original)
    tensor[0] = 5
    tensor[1][1:] = [1, 2]
    tensor[1, 2] += 1
    assert original.tolist() == [[5, 5, 5], [0, 1, 3]]
    with pytest.raises(TypeError, match="cannot be deleted"):
        del tensor[0]
    with pytest.raises(ValueError, match="read-only"):
        probe.same(b"ab")[:1][0] = 1


@pytest.mark.parametrize("values", [[], [0], [0, 0]])
def test_truth_and_the_choice_of_overloads_ignore_indexing(probe, values):
    tensor = probe.same(np.array(values, "float32"))
    assert bool(tensor) is bool(probe.Tensor()) is True
    assert probe.rival(tensor) == "tensor"
    with pytest.raises(TypeError, match="incompatible function arguments"):
        probe.truth(tensor)


@pytest.mark.parametrize(
    ("original", "text"),
    [
        (
            np.array([0.1, -np.inf, np.nan, 1e-45], "float32"),
            "[0.1, -inf, nan, 1e-45], shape=(4,), dtype=float32",
        ),
        (
            np.arange(4, dtype="int8").reshape(2, 2).T,
            "[[0, 2],\n        [1, 3]], shape=(2, 2), dtype=int8",
        ),
        (
            np.arange(1000, dtype="uint16"),
            "[0, 1, 2, ..., 997, 998, 999], shape=(1000,), dtype=uint16",
        ),
        (np.array(True), "True, shape=(), dtype=bool"),
        (np.zeros((2, 0)), "[], shape=(2, 0), dtype=float64"),
    ],
)
def test_repr_shows_the_values(probe, original, text):
    assert repr(probe.same(original)) == f"Tensor({text})"


def test_repr_stays_short_for_any_shape(probe):
    assert len(repr(probe.same(np.broadcast_to(np.int8(0), (2,) * 30)))) < 10_000
    assert repr(probe.Tensor()) == "Tensor(shape=(0,), dtype=float32, unallocated)"


def test_reading_needs_no_numpy(probe):
    script = (
        "import importlib.util as u, sys; spec = u.spec_from_file_location('probe', sys.argv[1]);"
        " probe = u.module_from_spec(spec); spec.loader.exec_module(probe); sys.modules['numpy'] ="
        " None; print(probe.same(b'abc')[1:], probe.same(b'abc')[0], flush=True);"
        " probe.as_numpy(b'abc')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, probe.__file__], input="", capture_output=True, text=True
    )
    assert done.stdout == "Tensor([98, 99], shape=(2,), dtype=uint8) 97\n"
    assert "ModuleNotFoundError: import of numpy" in done.stderr

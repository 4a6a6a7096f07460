import array
import ctypes
import gc
import hashlib
import io
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.arrays import DTYPES, LAYOUTS, floats, laid_out


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_goes_in_and_out_without_a_copy(probe, dtype):
    original = np.arange(6).reshape(2, 3).astype(dtype)
    tensor = probe.same(original)
    assert (tensor.shape, tensor.strides, tensor.dtype) == ((2, 3), original.strides, dtype)
    for view in (np.asarray(tensor), np.from_dlpack(tensor)):
        np.testing.assert_array_equal(view, original, strict=True)
        assert np.shares_memory(view, original)


@pytest.mark.parametrize("dtype", DTYPES)
def test_strides_follow_the_element_size(probe, dtype):
    tensor = probe.Tensor()
    tensor.resize((2, 3, 5), np.dtype(dtype).type)
    expected = np.zeros((2, 3, 5), dtype)
    assert tensor.strides == expected.strides
    np.testing.assert_array_equal(np.asarray(tensor), expected, strict=True)


def test_cpp_types_have_their_dtypes(probe):
    long = np.dtype(ctypes.c_long).name
    expected = ["bool", "int8", "uint16", "int32", long, "uint64", "float32", "float64"]
    assert [tensor.dtype for tensor in probe.one_of_each()] == expected


@pytest.mark.parametrize(
    ("source", "dtype", "values"),
    [
        (b"ab", "uint8", [97, 98]),
        (array.array("q", [1, -2]), "int64", [1, -2]),
        (memoryview(array.array("d", [1, 2, 3]))[::2], "float64", [1, 3]),
        (((ctypes.c_float * 2) * 2)((1, 2), (3, 4)), "float32", [[1, 2], [3, 4]]),
        (np.float32(3), "float32", 3),
    ],
    ids=["bytes", "array", "memoryview", "ctypes", "scalar"],
)
def test_any_buffer_is_taken(probe, source, dtype, values):
    tensor = probe.same(source)
    assert (tensor.dtype, memoryview(tensor).tolist()) == (dtype, values)


@given(st.lists(st.integers(0, 4), max_size=4), st.sampled_from(DTYPES), st.sampled_from(LAYOUTS))
def test_no_layout_is_misread(probe, shape, dtype, layout):
    original = laid_out(np.asarray(abs(floats(*shape)) * 100).astype(dtype), layout)
    packed, copy = probe.contiguous(original), probe.Tensor()
    copy.set(original)
    for tensor in (probe.same(original), packed, copy):
        np.testing.assert_array_equal(np.asarray(tensor), original, strict=True)
    assert np.asarray(packed).flags.c_contiguous
    assert np.asarray(packed).flags.aligned
    assert not np.shares_memory(copy, original)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_data_refuses_other_layouts(probe, layout):
    with pytest.raises(ValueError, match=r"not contiguous.*contiguous\(\)"):
        probe.total(laid_out(floats(2, 3), layout))


def test_the_stride_of_a_single_row_does_not_matter(probe):
    assert probe.total(np.ones((4, 3), "float32")[::4]) == 3


def test_writes_reach_the_callers_array(probe):
    original = floats(5)
    probe.fill(original, 2)
    assert original.tolist() == [2] * 5


def test_tensors_pass_inside_containers(probe):
    a, b = floats(2), floats(3, 1)
    listed, named, present = probe.nested(([a, b], {"b": b}, a))
    for tensor, original in zip([*listed, named["b"], present], [a, b, b, a], strict=True):
        assert np.shares_memory(tensor, original)
    assert probe.nested(([], {}, None)) == ([], {}, None)


def test_a_class_keeps_its_tensor_alive(probe):
    holder = probe.Holder(np.full(3, 2, "float32"))
    assert probe.total(holder.tensor) == 6
    holder.tensor = np.ones(2, "float32")
    tensor = holder.tensor
    del holder
    assert probe.total(tensor) == 2


def test_a_reference_argument_is_the_callers_tensor(probe):
    tensor = probe.Tensor()
    probe.resize(tensor, [2, 2])
    assert np.asarray(tensor).tolist() == [[0, 0], [0, 0]]


def test_a_const_argument_is_safe_from_a_resize(probe):
    tensor = probe.Tensor()
    tensor.set(np.ones(100, "float32"))
    assert probe.total_after(tensor, lambda: tensor.resize([1])) == 100


@pytest.mark.parametrize("view_of", [np.asarray, np.from_dlpack, memoryview])
def test_a_view_outlives_a_resize_and_its_tensor(probe, view_of):
    tensor = probe.Tensor()
    tensor.set(np.arange(1000.0))
    view = view_of(tensor)
    tensor.resize((7, 7), "int8")
    tensor.set(np.zeros(1000))
    del tensor
    assert view.shape == (1000,)
    assert view.tolist() == list(range(1000))


def test_an_array_is_released_with_its_last_view(probe):
    original = floats(4)
    alive = weakref.ref(original)
    view = np.asarray(probe.same(original))
    del original
    assert alive() is not None
    del view
    gc.collect()
    assert alive() is None


def test_another_thread_may_drop_the_last_holder(probe):
    original = floats(4)
    alive = weakref.ref(original)
    probe.keep(original)
    del original
    probe.drop_on_another_thread()
    assert alive() is None


def test_a_static_tensor_may_outlive_python(probe):
    script = (
        "import importlib.util as u, sys; spec = u.spec_from_file_location('probe', sys.argv[1]);"
        " probe = u.module_from_spec(spec); spec.loader.exec_module(probe);"
        " probe.keep(bytearray(9)); assert not {'numpy', 'allwheel'} & set(sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, probe.__file__], check=False).returncode == 0
    )


@pytest.mark.full
def test_two_modules_pass_tensors_to_each_other(probe, example):
    scaled = example.scale(probe.same(np.ones(3, "float32")), 2)
    assert probe.total(scaled) == 6
    assert np.shares_memory(probe.same(scaled), scaled)


@pytest.mark.parametrize(
    "use", [np.asarray, np.array, np.from_dlpack, memoryview, "total", "contiguous"]
)
def test_an_unallocated_tensor_raises(probe, use):
    tensor = probe.Tensor()
    assert not tensor.allocated
    assert "unallocated" in repr(tensor)
    with pytest.raises(ValueError, match="unallocated"):
        (getattr(probe, use) if isinstance(use, str) else use)(tensor)


def test_another_modules_unallocated_tensor_raises(probe, example):
    with pytest.raises(ValueError, match="unallocated"):
        example.scale(probe.Tensor(), 1)


def test_a_wrong_type_raises(probe):
    with pytest.raises(TypeError, match="holds float64, but float32 is needed"):
        probe.total(np.ones(2))


# On Windows, and on a Mac with Arm, NumPy names its longdouble float64.
LONG_DOUBLE = ["longdouble"] if np.dtype("longdouble").itemsize > 8 else []


@pytest.mark.parametrize(
    "dtype", ["float16", "complex64", *LONG_DOUBLE, ">f4", "object", "U1", "i4,i4"]
)
def test_an_unsupported_type_raises(probe, dtype):
    with pytest.raises(TypeError, match="cannot hold"):
        probe.same(np.zeros(2, dtype))
    with pytest.raises(TypeError, match="cannot hold"):
        probe.Tensor().resize([2], np.dtype(dtype))


@pytest.mark.parametrize("value", [None, [1.0], "text", 3])
def test_what_is_no_array_raises(probe, value):
    with pytest.raises(TypeError, match="incompatible function arguments"):
        probe.same(value)
    with pytest.raises(TypeError, match=f"cannot be made from {type(value).__name__}"):
        probe.Tensor().set(value)


def test_a_refusal_leaves_other_overloads_their_turn(probe):
    assert [probe.overloaded(value) for value in (floats(1), np.ones(1, "float16"), 3)] == [
        "tensor",
        "other",
        "other",
    ]


def test_a_read_only_array_stays_read_only(probe):
    original = np.ones(3, "float32")
    original.flags.writeable = False
    tensor = probe.same(original)
    assert tensor.readonly
    assert probe.total(tensor) == 3
    assert not np.asarray(tensor).flags.writeable
    for target in (original, tensor):
        with pytest.raises(ValueError, match="read-only"):
            probe.fill(target, 0)
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(bytes(12)).readinto(tensor)
    assert original.tolist() == [1, 1, 1]


def test_a_reader_that_ignores_strides_is_refused_them(probe):
    original = floats(2, 3)
    assert (
        hashlib.sha256(probe.same(original)).digest() == hashlib.sha256(original.tobytes()).digest()
    )
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(probe.same(original.T))


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ((2**62,), OverflowError),
        ((2**32, 2**32), OverflowError),
        ((2**40, 0, 2**40), OverflowError),
        ((2**64,), OverflowError),
        ((2**55,), MemoryError),
        ((2, -1), ValueError),
        ((1,) * 65, ValueError),
        ((1.5,), TypeError),
    ],
)
def test_an_impossible_shape_raises_and_changes_nothing(probe, shape, error):
    tensor = probe.Tensor(np.ones(2, "float32"))
    with pytest.raises(error):
        tensor.resize(shape)
    assert probe.total(tensor) == 2


def test_a_missing_axis_raises(probe):
    assert probe.dim(floats(2, 3), -1) == 3
    with pytest.raises(IndexError, match=r"\(2, 3\) has no axis 2"):
        probe.dim(floats(2, 3), 2)

import ctypes
import gc
import weakref

import numpy as np
import pytest

from kit.arrays import floats, laid_out

CUDA = 2
# Where the protocol puts these fields in a versioned capsule.
FIELDS = {
    "major": (0, ctypes.c_uint32),
    "data": (32, ctypes.c_uint64),
    "device": (40, ctypes.c_int32),
    "ndim": (48, ctypes.c_int32),
    "lanes": (54, ctypes.c_uint16),
    "strides": (64, ctypes.c_uint64),
    "byte_offset": (72, ctypes.c_uint64),
}
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Producer:
    """Offers DLPack alone, as PyTorch does. `fields` overwrite those of the capsule."""

    def __init__(self, array, claimed_device=1, **fields):
        self.array, self.claimed_device, self.fields = array, claimed_device, fields

    def __dlpack_device__(self):
        return (self.claimed_device, 0)

    def __dlpack__(self, **keywords):
        capsule = self.array.__dlpack__(**keywords)
        for name, value in self.fields.items():
            offset, kind = FIELDS[name]
            kind.from_address(
                capsule_pointer(capsule, b"dltensor_versioned") + offset
            ).value = value
        return capsule


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("producer", [Producer, OldProducer])
@pytest.mark.parametrize("layout", ["row-major", "column-major", "every other", "reversed"])
@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float32"])
def test_both_versions_go_in_and_out_without_a_copy(probe, producer, layout, dtype):
    original = laid_out(np.arange(6).reshape(2, 3).astype(dtype), layout)
    view = np.from_dlpack(producer(probe.same(producer(original))))
    np.testing.assert_array_equal(view, original, strict=True)
    assert np.shares_memory(view, original)


def test_an_offset_and_missing_strides_are_followed(probe):
    first_two = np.arange(4, dtype="float32")[:2]
    assert np.asarray(probe.same(Producer(first_two, byte_offset=8, strides=0))).tolist() == [2, 3]


def test_an_empty_tensor_needs_no_memory(probe):
    assert probe.total(Producer(floats(0, 3), data=0)) == 0


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"claimed_device": CUDA}, ValueError, "not on the CPU"),
        ({"device": CUDA}, ValueError, "not on the CPU"),
        ({"major": 2}, BufferError, "version"),
        ({"lanes": 4}, TypeError, "cannot hold"),
        ({"ndim": -1}, ValueError, "dimensions"),
        ({"data": 0}, ValueError, "null"),
    ],
)
def test_a_refused_tensor_is_released(probe, changes, error, words):
    original = floats(3)
    alive = weakref.ref(original)
    with pytest.raises(error, match=words):
        probe.same(Producer(original, **changes))
    del original
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_an_unsupported_type_raises(probe, dtype):
    with pytest.raises(TypeError, match="cannot hold"):
        probe.same(Producer(np.ones(2, dtype)))


def test_a_view_that_pytorch_negated_by_a_flag_raises(probe):
    negated = Producer(floats(2))
    negated.is_neg = lambda: True
    with pytest.raises(ValueError, match="resolve_neg"):
        probe.same(negated)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_an_unused_capsule_is_released(probe, version):
    original = floats(3)
    alive = weakref.ref(original)
    capsule = probe.same(Producer(original)).__dlpack__(max_version=version)
    del original
    assert alive() is not None
    del capsule
    assert alive() is None


def test_read_only_is_kept_or_refused(probe):
    tensor = probe.same(Producer(np.frombuffer(bytes(8), "float32")))
    assert tensor.readonly
    assert not np.from_dlpack(tensor).flags.writeable
    assert np.from_dlpack(tensor, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_what_dlpack_cannot_give_is_refused(probe):
    with pytest.raises(BufferError, match="another device"):
        probe.same(floats(2)).__dlpack__(dl_device=(CUDA, 0))
    with pytest.raises(BufferError, match="multiples of the element size"):
        np.from_dlpack(probe.same(np.zeros(3, "f4,u1")["f0"]))

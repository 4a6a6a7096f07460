"""Arrays in every layout, and NumPy's version of each operator."""

import numpy as np
from hypothesis import strategies as st

DTYPES = [
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "float32",
    "float64",
]
LAYOUTS = ("row-major", "column-major", "every other", "reversed", "misaligned", "broadcast")

ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softmax": lambda x: np.exp(x - np.logaddexp.reduce(x, axis=-1, keepdims=True)),
}


def floats(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape), "float32")


def laid_out(array, layout):
    if layout == "row-major" or not array.ndim:
        return array
    if layout == "column-major":
        return np.asfortranarray(array)
    if layout == "every other":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if layout == "reversed":
        return np.flip(np.flip(array).copy())
    if layout == "misaligned":
        return np.frombuffer(bytearray(b"x" + array.tobytes()), array.dtype, offset=1).reshape(
            array.shape
        )
    return np.broadcast_to(array[:1], array.shape)


def arrays(*shape):
    return st.builds(
        lambda seed, layout: laid_out(floats(*shape, seed=seed), layout),
        st.integers(0, 99),
        st.sampled_from(LAYOUTS),
    )


def unary(module, kind, source="x", result="y", attributes=None, **keywords):
    return module.Operator(kind, {"X": source}, {"Out": result}, attributes or {}, **keywords)


def result_of(module, net, name="y", **inputs):
    scope = module.Scope(inputs)
    net.run(scope)
    return np.asarray(scope[name])

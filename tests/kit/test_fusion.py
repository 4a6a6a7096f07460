import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kit.arrays import floats, unary

SLOTS = {"mul": "XY", "add": "XY", "rowwise_add": "XB", "gemm": "ABC"}
ARRAYS = {
    "bias": floats(3),
    **{name: floats(3, 3, seed=seed) for seed, name in enumerate("xwcpqy")},
}


def net_of(ops, text):
    """From lines such as "p = mul x w", separated by semicolons.

    A gemm has alpha 0.5 and beta -2.
    """
    operators = []
    for line in text.split(";"):
        result, _, kind, *inputs = line.split()
        attributes = {"alpha": 0.5, "beta": -2} if kind == "gemm" else {}
        named = dict(zip(SLOTS.get(kind, "X"), inputs, strict=False))
        operators.append(ops.Operator(kind, named, {"Out": result}, attributes))
    return ops.net(operators)


def types_in(net):
    return " ".join(kind for kind, _ in net.placement())


def assert_same_results(ops, net, fused, names):
    """Twice, since a net can leave state in its scope."""
    before, after = ops.Scope(ARRAYS), ops.Scope(ARRAYS)
    for _ in range(2):
        net.run(before)
        fused.run(after)
        for name in names:
            np.testing.assert_array_equal(after[name], before[name])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p = mul x w; y = rowwise_add p bias", "gemm"),
        ("p = mul x w; y = add p c", "gemm"),
        ("p = mul x w; y = add c p", "gemm"),
        ("p = mul x w; y = relu p", "gemm"),
        ("p = mul x w; q = add p c; y = softmax q", "gemm"),
        ("y = mul x w; y = add y c; y = sigmoid y", "gemm"),
        ("p = gemm x w; y = add p c", "gemm"),
        ("p = mul x w; q = relu c; y = add p q", "relu gemm"),
        ("p = mul x w; q = mul w x; y = add p q", "mul gemm"),
        ("p = mul x w; q = relu p; y = add q c", "gemm add"),
        ("p = mul x w; q = add p c; y = add q c", "gemm add"),
        ("y = mul x w", "mul"),
        # Something else reads the product or the sum.
        ("p = mul x w; q = add p c; y = add q p", "mul add add"),
        ("p = mul x w; y = add p p", "mul add"),
        ("p = mul x w; q = add p c; c = relu q; y = add q c", "gemm relu add"),
        ("x = mul x w; y = add x c", "mul add"),
        # An operand changes on the way.
        ("p = mul x w; x = relu c; y = add p x", "mul relu add"),
    ],
)
def test_what_is_fused(ops, text, expected):
    net = net_of(ops, text)
    unfused = types_in(net)
    fused = ops.fuse(net)
    assert (types_in(fused), types_in(net)) == (expected, unfused)
    assert_same_results(ops, net, fused, ["y"])


def test_fc_becomes_one_gemm_with_float_factors(ops):
    layer = ops.Operator(
        "fc", {"X": "x", "W": "w", "B": "bias"}, {"Out": "y"}, {"activation": "sigmoid"}
    )
    (gemm,) = ops.fuse(layer).operators
    assert (gemm.type, gemm.inputs, gemm.outputs) == (
        "gemm",
        {"A": "x", "B": "w", "C": "bias"},
        {"Out": "y"},
    )
    assert repr(gemm.attributes) == "{'activation': 'sigmoid', 'alpha': 1.0, 'beta': 1.0}"


def test_the_caller_can_keep_a_product(ops):
    net = net_of(ops, "p = mul x w; y = add p c")
    assert types_in(ops.fuse(net, keep=["p"])) == "mul add"
    with pytest.raises(ValueError, match="Cannot keep 'P'"):
        ops.fuse(net, keep=["P"])


@pytest.mark.parametrize("member", [0, 1])
def test_nothing_is_taken_from_a_device(ops, member):
    net = net_of(ops, "p = mul x w; y = add p c")
    net.operators[member].engine = "npu"
    assert ops.fuse(net).placement() == net.placement()
    assert ops.fuse(ops.net([unary(ops, "relu")], engine="npu")).placement() == [("relu", "npu")]


@pytest.mark.parametrize(("custom", "expected"), [("mul", "mul add relu"), ("relu", "gemm relu")])
def test_nothing_is_taken_from_a_custom_operator(ops, example, add_custom, custom, expected):
    add_custom(example, custom)
    net = net_of(ops, "p = mul x w; q = add p c; y = relu q")
    assert types_in(ops.fuse(net)) == expected
    assert_same_results(ops, net, ops.fuse(net), ["y"])


# Few names, so that they are often read twice and written again.
FORMS = [
    "mul {} {}",
    "mul {} w",
    "add {} {}",
    "add c {}",
    "rowwise_add {} bias",
    "gemm {} {}",
    "relu {}",
    "softmax {}",
]
names = st.sampled_from("xpq")
lines = st.builds(
    lambda result, form, a, b: f"{result} = {form.format(a, b)}",
    names,
    st.sampled_from(FORMS),
    names,
    names,
)


@settings(max_examples=400)
@given(st.lists(lines, min_size=2, max_size=6))
def test_any_net_gives_the_same_bits(ops, text):
    net, result = net_of(ops, ";".join(text)), text[-1][0]
    assert_same_results(ops, net, ops.fuse(net), [result])

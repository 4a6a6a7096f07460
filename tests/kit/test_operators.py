import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kit.arrays import floats, result_of, unary

FC = ("fc", {"X": "x", "W": "w", "B": "b"}, {"Out": "y"})


def test_schemas_list_the_operators(ops):
    schemas = ops.schemas()
    assert set(schemas) == {"mul", "add", "rowwise_add", "sigmoid", "relu", "softmax", "gemm", "fc"}
    assert "alpha * A @ B" in schemas["gemm"].pop("doc")
    assert schemas["gemm"] == {
        "inputs": {"A": "float32", "B": "float32", "C": "float32"},
        "optional_inputs": ["C"],
        "outputs": ["Out"],
        "attributes": {"alpha": 1.0, "beta": 1.0, "activation": "identity"},
        "engines": ["cpu"],
        "group": False,
    }


def test_each_module_has_its_own_operators(ops, example):
    assert "scale" not in ops.schemas()
    assert "gemm" not in example.schemas()
    assert not hasattr(example, "fuse")


def test_a_scope_holds_views_by_name(ops):
    x = floats(2)
    scope = ops.Scope(x=x)
    scope["empty"] = ops.Tensor()
    scope["empty"].set(x)
    assert list(scope) == ["x", "empty"]
    assert isinstance(scope["x"], ops.Tensor)
    assert np.shares_memory(scope["x"], x)
    np.testing.assert_array_equal(scope["empty"], x)
    with pytest.raises(TypeError, match="cannot be made from list"):
        scope["x"] = [1.0]


def test_a_result_outlives_later_runs_and_its_scope(ops):
    scope, relu = ops.Scope(x=np.full(100, 1, "float32")), unary(ops, "relu")
    relu.run(scope)
    tensor, view = scope["y"], np.asarray(scope["y"])
    scope["x"] = np.full(100, 2, "float32")
    relu.run(scope)
    del scope
    assert view.tolist() == memoryview(tensor).tolist() == [1] * 100


def test_an_operator_in_place_does_not_write_to_the_callers_array(ops):
    x = np.array([-1, 2], "float32")
    scope, relu = ops.Scope(x=x), unary(ops, "relu", "x", "x")
    assert relu.infer_shape(scope) == {"x": (2,)}
    relu.run(scope)
    assert (np.asarray(scope["x"]).tolist(), x.tolist()) == ([0, 2], [-1, 2])


def test_shapes_are_inferred_without_data(ops):
    scope = ops.Scope()
    for name, shape in {"x": (10**6, 3), "w": (3, 10**6), "b": (10**6,)}.items():
        scope.declare(name, shape)
    assert ops.Operator(*FC).infer_shape(scope) == {"y@mul": (10**6, 10**6), "y": (10**6, 10**6)}
    assert (scope["y"].shape, scope["y"].dtype, scope["y"].allocated) == (
        (10**6, 10**6),
        "float32",
        False,
    )
    with pytest.raises(ValueError, match=r"mul: X \('x'\) is unallocated"):
        ops.Operator(*FC).run(scope)


@pytest.mark.parametrize(
    ("inputs", "activation", "members"),
    [
        ("XWB", "sigmoid", ["mul", "rowwise_add", "sigmoid"]),
        ("XW", "softmax", ["mul", "softmax"]),
        ("XWB", "identity", ["mul", "rowwise_add"]),
        ("XW", "identity", ["mul"]),
    ],
)
def test_fc_is_a_group(ops, inputs, activation, members):
    layer = ops.Operator(
        "fc", {slot: slot.lower() for slot in inputs}, {"Out": "y"}, {"activation": activation}
    )
    assert [member.type for member in layer.operators] == members
    assert layer.operators[-1].outputs == layer.outputs == {"Out": "y"}


def test_a_net_is_an_operator(ops):
    net = ops.net(
        [ops.net([unary(ops, "relu", "x", "h")]), ops.net([]), unary(ops, "sigmoid", "h", "y")]
    )
    assert isinstance(net, ops.Operator)
    assert result_of(ops, net, x=np.array([-5], "float32")).tolist() == [0.5]


def test_a_net_refuses_what_would_crash_it(ops):
    with pytest.raises(TypeError, match="None"):
        ops.net([None])
    net = ops.net([])
    for _ in range(64):
        net = ops.net([net])
    with pytest.raises(ValueError, match="64 deep"):
        ops.net([net])


@pytest.mark.parametrize("method", ["infer_shape", "run"])
@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("mul", {"X": (2, 3), "Y": (4, 5)}),
        ("mul", {"X": (3,), "Y": (3, 5)}),
        ("add", {"X": (2, 3), "Y": (3, 2)}),
        ("rowwise_add", {"X": (2, 3), "B": (2,)}),
        ("rowwise_add", {"X": (), "B": (2,)}),
        ("gemm", {"A": (2, 3), "B": (3, 5), "C": (2,)}),
        ("softmax", {"X": ()}),
    ],
)
def test_a_shape_error_names_the_operator_and_the_shapes(ops, method, kind, shapes):
    operator = ops.Operator(kind, {slot: slot.lower() for slot in shapes}, {"Out": "out"})
    with pytest.raises(ValueError, match=f"^{kind}: ") as raised:
        getattr(operator, method)(
            ops.Scope({slot.lower(): floats(*shape) for slot, shape in shapes.items()})
        )
    for slot, shape in shapes.items():
        assert f"{slot} ('{slot.lower()}') has shape {shape}" in str(raised.value)


def test_a_failed_run_leaves_the_scope_as_it_was(ops):
    scope = ops.Scope(x=floats(2, 3), w=floats(3, 4), b=floats(5))
    with pytest.raises(ValueError, match="rowwise_add"):
        ops.Operator(*FC).run(scope)
    assert list(scope) == ["x", "w", "b"]


def test_wrong_inputs_are_named(ops):
    with pytest.raises(KeyError, match="relu reads 'x', which is not in the scope"):
        result_of(ops, unary(ops, "relu"))
    with pytest.raises(TypeError, match=r"relu: X \('x'\) holds float64, but float32"):
        result_of(ops, unary(ops, "relu"), x=np.ones(2))
    with pytest.raises(TypeError, match="A Scope is needed, not dict"):
        unary(ops, "relu").run({"x": floats(2)})
    gemm = ops.Operator("gemm", {"A": "x", "B": "x"}, {"Out": "y"}, {"activation": "tanh"})
    with pytest.raises(ValueError, match="gemm: the activation must be"):
        result_of(ops, gemm, x=floats(2, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("tanh", {}, {}), ValueError, "no operator 'tanh'. This module has: add, fc"),
        (
            ("mul", {"X": "x"}, {"Out": "y"}),
            ValueError,
            "mul needs a tensor's name for its input 'Y'",
        ),
        (("relu", {"X": "x"}, {}), ValueError, "its output 'Out'"),
        (("relu", {"x": "x"}, {"Out": "y"}), ValueError, "relu has no input 'x'. It has: X"),
        ((*FC, {"act": "relu"}), ValueError, "fc has no attribute 'act'. It has: activation"),
        ((*FC, {"activation": 1}), TypeError, "'activation' must be a string"),
        ((*FC, {"activation": "tanh"}), ValueError, "no operator 'tanh'"),
    ],
)
def test_a_wrong_operator_is_refused_when_it_is_made(ops, arguments, error, words):
    with pytest.raises(error, match=words):
        ops.Operator(*arguments)


@pytest.mark.parametrize("factor", [2, 0.5, np.float32(0.5), np.int64(3)])
def test_a_float_attribute_takes_any_number(example, factor):
    scale = unary(example, "scale", attributes={"factor": factor})
    assert type(scale.attributes["factor"]) is float
    assert result_of(example, scale, x=np.ones(1, "float32")).tolist() == [factor]


def echo(example, **attributes):
    return example.Operator("echo", {}, {"Out": "a", "Sizes": "b"}, attributes)


def test_attributes_of_each_type_arrive(example):
    operator = echo(example, flag=True, count=np.int32(3), text="four", shape=(5, 6))
    assert operator.infer_shape(example.Scope()) == {"a": (5, 6), "b": (1, 3, 4)}


@pytest.mark.parametrize(
    "attributes", [{"flag": 1}, {"count": 1.5}, {"count": 2**40}, {"text": None}, {"shape": "ab"}]
)
def test_an_attribute_is_never_cut_to_fit(example, attributes):
    with pytest.raises(TypeError, match=f"echo: attribute '{next(iter(attributes))}'"):
        echo(example, **attributes).infer_shape(example.Scope())


def test_mistakes_in_an_operator_raise(example):
    with pytest.raises(OverflowError, match="too large"):
        echo(example, shape=[2**40, 2**40]).run(example.Scope())
    with pytest.raises(RuntimeError, match="the kernel's own words"):
        echo(example).run(example.Scope())
    with pytest.raises(ValueError, match="forgetful: shape inference did not set output 'Out'"):
        result_of(example, unary(example, "forgetful"), x=floats(1))


@pytest.mark.parametrize("as_custom", [False, True])
def test_python_goes_on_during_a_run(ops, example, as_custom):
    module = ops if as_custom else example
    if as_custom:
        ops.add_custom(example, "wait")
    scope = module.Scope(x=np.arange(100, dtype="float32"))
    running = threading.Thread(target=unary(module, "wait").run, args=[scope])
    running.start()
    while running.is_alive() and not example.is_waiting():
        time.sleep(0.001)
    # None of this may disturb the kernel.
    scope["x"].resize([1])
    scope.clear()
    if as_custom:
        ops.remove_custom("wait")
    assert example.answer()
    running.join()
    assert np.asarray(scope["y"]).tolist() == list(range(100))


def test_threads_share_one_net(ops):
    net, w, b = ops.fuse(ops.Operator(*FC)), floats(40, 70), floats(70)
    inputs = [floats(20, 40, seed=seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: result_of(ops, net, x=x, w=w, b=b), inputs)
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_allclose(result, x @ w + b, atol=1e-5)


def test_one_scope_serves_two_modules(ops, example):
    scope = example.Scope(x=np.array([-1, 2], "float32"))
    unary(ops, "relu", "x", "h").run(scope)
    unary(example, "scale", "h", "y", {"factor": 3}).run(scope)
    assert np.asarray(scope["y"]).tolist() == [0, 6]

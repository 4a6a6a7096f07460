import numpy as np
import pytest

from kit.arrays import floats, result_of, unary

X = np.array([-1, 2], "float32")
# What each kernel in sources/example.cpp writes.
BUILT_IN, CUSTOM, ON_NPU, OTHER = [0, 2], [7, 7], [8, 8], [9, 9]


def relu_on(module, engine, how):
    if how == "default":
        return unary(module, "relu")
    if how == "argument":
        return unary(module, "relu", engine=engine)
    if how == "attribute":
        return unary(module, "relu", attributes={"engine": engine})
    if how == "net":
        return module.net([unary(module, "relu")], engine=engine)
    relu = unary(module, "relu")
    net = module.net([relu])
    relu.engine = engine
    return net


def outcome(module, net):
    ((_, engine),) = net.placement()
    return engine, result_of(module, net, x=X).tolist()


@pytest.mark.parametrize("how", ["default", "argument", "attribute", "net", "property"])
def test_a_custom_operator_replaces_the_cpu_kernel_until_it_is_removed(ops, example, how):
    net = relu_on(ops, "cpu", how)
    assert outcome(ops, net) == ("cpu", BUILT_IN)
    ops.add_custom(example, "relu")
    with_custom = outcome(ops, net)
    ops.remove_custom("relu")
    assert with_custom == ("custom", CUSTOM)
    assert outcome(ops, net) == ("cpu", BUILT_IN)


@pytest.mark.parametrize("how", ["argument", "attribute", "net", "property"])
def test_an_operator_on_a_device_stays_there(ops, example, add_custom, how):
    add_custom(ops, "relu", to=example)
    assert outcome(example, relu_on(example, "cpu", how)) == ("custom", BUILT_IN)
    assert outcome(example, relu_on(example, "npu", how)) == ("npu", ON_NPU)


def test_a_device_without_a_kernel_raises_and_never_falls_back(ops, example, add_custom):
    add_custom(example, "relu")
    relu = unary(ops, "relu", engine="npu")
    assert relu.placement() == [("relu", "npu")]
    with pytest.raises(
        RuntimeError, match=r"relu is placed on engine 'npu' but has no kernel for it\. It has: cpu"
    ):
        result_of(ops, relu, x=X)


def test_the_nearest_choice_of_engine_wins(ops):
    both = unary(ops, "relu", attributes={"engine": "b"}, engine="a")
    net = ops.net(
        [both, unary(ops, "relu", attributes={"engine": "b"}), unary(ops, "relu")], engine="c"
    )
    assert [engine for _, engine in net.placement()] == ["a", "b", "c"]
    both.engine = None
    assert (both.engine, both.placement()) == (None, [("relu", "b")])


def test_a_custom_operator_reaches_inside_a_group(ops, example, add_custom):
    layer = ops.Operator("fc", {"X": "x", "W": "w"}, {"Out": "y"}, {"activation": "relu"})
    add_custom(example, "relu")
    assert layer.placement() == [("mul", "cpu"), ("relu", "custom")]
    assert result_of(ops, layer, x=floats(1, 3), w=floats(3, 2)).tolist() == [CUSTOM]


def test_a_custom_operator_may_come_from_the_same_module(example, add_custom):
    add_custom(example, "other_relu", to=example, replaces="relu")
    assert outcome(example, unary(example, "relu")) == ("custom", OTHER)


def test_a_custom_operator_may_be_of_a_new_type(ops, example):
    ops.add_custom(example, "scale")
    scale, scope = unary(ops, "scale", attributes={"factor": 3}), ops.Scope()
    scope.declare("x", (4, 5))
    assert scale.infer_shape(scope) == {"y": (4, 5)}
    assert ops.schemas()["scale"]["attributes"] == {"factor": 1.0}
    assert outcome(ops, scale) == ("custom", [-3, 6])
    ops.remove_custom("scale")
    with pytest.raises(ValueError, match="no operator 'scale'"):
        scale.placement()


def test_a_custom_operators_error_arrives_whole(ops, example, add_custom):
    add_custom(example, "echo")
    with pytest.raises(RuntimeError, match="the kernel's own words"):
        ops.Operator("echo", {}, {"Out": "a", "Sizes": "b"}, {"shape": [1]}).run(ops.Scope())


def test_two_modules_that_replace_each_other_raise(ops, example, add_custom):
    add_custom(example, "relu")
    add_custom(ops, "relu", to=example)
    with pytest.raises(RuntimeError, match="in a circle"):
        result_of(ops, unary(ops, "relu"), x=X)


def test_a_custom_operator_that_cannot_stand_in_is_refused(ops, example):
    with pytest.raises(
        ValueError,
        match=r"attributes factor \(a float\)\. To replace relu it needs .*attributes none",
    ):
        ops.add_custom(example, "scale", replaces="relu")
    with pytest.raises(ValueError, match="fc is a group"):
        ops.add_custom(example, "relu", replaces="fc")
    with pytest.raises(ValueError, match="no operator 'tanh'"):
        ops.add_custom(example, "tanh")
    with pytest.raises(ValueError, match="cannot replace itself"):
        ops.add_custom(ops, "relu")
    with pytest.raises(TypeError, match="bind_operators"):
        ops.add_custom(np, "relu")
    with pytest.raises(KeyError, match="no custom operator 'relu'"):
        ops.remove_custom("relu")

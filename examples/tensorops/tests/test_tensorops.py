"""Runs on each level of the wheel. It avoids NumPy, which needs more than the lowest level."""

import math
import random
import unittest
from array import array

import tensorops


def matrix(rows):
    values = array("f", [value for row in rows for value in row])
    return memoryview(values).cast("B").cast("f", (len(rows), len(rows[0])))


def softmax(row):
    return [math.exp(value) / sum(map(math.exp, row)) for value in row]


ACTIVATIONS = {
    "identity": lambda row: row,
    "relu": lambda row: [max(value, 0) for value in row],
    "sigmoid": lambda row: [1 / (1 + math.exp(-value)) for value in row],
    "softmax": softmax,
}


class FullyConnected(unittest.TestCase):
    def test_matches_plain_python_with_and_without_fusion(self):
        uniform = random.Random(0).uniform
        x, w, (b,) = (
            [[uniform(-1, 1) for _ in range(n)] for _ in range(m)]
            for m, n in ((7, 5), (5, 83), (1, 83))
        )
        sums = [[sum(row[k] * w[k][j] for k in range(5)) + b[j] for j in range(83)] for row in x]
        for name, activation in ACTIVATIONS.items():
            layer = tensorops.Operator(
                "fc", {"X": "x", "W": "w", "B": "b"}, {"Out": "y"}, {"activation": name}
            )
            for net in (layer, tensorops.fuse(layer)):
                with self.subTest(name, placement=net.placement()):
                    scope = tensorops.Scope(x=matrix(x), w=matrix(w), b=array("f", b))
                    net.run(scope)
                    result = memoryview(scope["y"])
                    assert result.shape == (7, 83)
                    for i, row in enumerate(sums):
                        for j, expected in enumerate(activation(row)):
                            assert math.isclose(result[i, j], expected, abs_tol=1e-5), (i, j)

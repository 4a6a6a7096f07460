import random
import unittest
from array import array

import brisk


class BriskTest(unittest.TestCase):
    def test_hamming_counts_differing_bits(self):
        generator = random.Random(0)
        for size in (0, 1, 7, 64, 1001):
            a, b = generator.randbytes(size), generator.randbytes(size)
            assert brisk.hamming(a, b) == sum(bin(x ^ y).count("1") for x, y in zip(a, b))  # noqa: B905

    def test_polynomial_works_in_place(self):
        values = array("f", range(600))
        brisk.polynomial(values, [2, 0, 1])
        assert list(values) == [2 * x * x + 1 for x in range(600)]

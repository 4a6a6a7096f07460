"""Prints the best time, in seconds, of a workload for the installed module."""

import random
import timeit
from array import array

import brisk

a, b = (random.Random(seed).randbytes(16_000) for seed in (1, 2))
values = array("f", [0.5] * 4000)
coefficients = [0.05] * 12


def work():
    brisk.hamming(a, b)
    brisk.polynomial(values, coefficients)


print(min(timeit.repeat(work, number=20, repeat=500)))

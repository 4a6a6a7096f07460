"""cpu.h against the level table, and the kernels where Python's tests cannot go: NEON, plain C++,
-O3, old CPUs.
"""

import re
import subprocess

import numpy as np
import pytest

import allwheel
from allwheel._cpu.levels import LEVELS, level_named, levels_of, this_cpu
from kit.arrays import ACTIVATIONS, floats
from kit.builds import SOURCES
from support.needs import need

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror", f"-I{allwheel.get_include()}"]
PROGRAMS = {
    "neon": ("aarch64-linux-gnu-g++", "-static"),
    "sse2": ("x86_64-linux-gnu-g++", "-static"),
    "plain": ("c++", "-DALLWHEEL_PLAIN_SIMD"),
    "optimised": ("g++", "-O3", *this_cpu().levels[-1].flags),
}
FOR_ARCH = {"aarch64": "neon", "x86_64": "sse2"}


@pytest.fixture(scope="module")
def run(builds):
    def run(program, *arguments, cpu=None, given=b""):
        compiler, *flags = PROGRAMS[program]
        path = builds.once(
            program,
            [need(compiler), *flags, *STRICT, "-ffp-contract=off", SOURCES / "standalone.cpp"],
        )
        arch = compiler.partition("-")[0]
        emulator = [need(f"qemu-{arch}-static"), "-cpu", cpu] if cpu else []
        command = [*emulator, path, *map(str, arguments)]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    return run


def feature_names(level):
    return {feature.name for feature in level.features if feature.cpuinfo}


@pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)
def test_each_levels_flags_give_its_name(level):
    header = f"{allwheel.get_include()}/allwheel/cpu.h"
    command = [
        need(f"{level.arch}-linux-gnu-g++"),
        "-std=c++17",
        *level.flags,
        "-E",
        "-P",
        "-x",
        "c++",
        header,
    ]
    assert re.findall(
        r'compiled_level\(\) \{\s*return "(\w+)"', subprocess.check_output(command, text=True)
    ) == [level.name]


@pytest.mark.parametrize("arch", FOR_ARCH)
def test_the_features_are_those_of_the_level_table(run, arch):
    top = levels_of(arch)[-1]
    expected = {
        f"{each.name},{each.word},{each.mask.bit_length() - 1}"
        for each in top.features
        if each.cpuinfo
    }
    assert set(run(FOR_ARCH[arch], "table", cpu="max").decode().splitlines()) == expected


def test_this_cpus_features_are_found(ops):
    top = levels_of(this_cpu().arch)[-1]
    assert set(ops.cpu_features()) == feature_names(top) - set(this_cpu().lacks(top))


@pytest.mark.parametrize(
    "name", ["x86_64_v1", "x86_64_v2", "x86_64_v3", "aarch64_v8", "aarch64_v8_2", "aarch64_sve2"]
)
def test_an_emulated_cpu_has_its_level_and_not_the_next(run, name):
    level = level_named(name)
    found = set(run(FOR_ARCH[level.arch], "features", cpu=level.qemu_cpu).decode().splitlines())
    assert [each for each in levels_of(level.arch) if feature_names(each) <= found][-1] == level


def test_avx_is_not_claimed_where_its_registers_are_not_saved(run):
    found = run("sse2", "features", cpu="Haswell,-xsave").decode().split()
    assert "BMI2" in found
    assert not {"AVX", "AVX2", "FMA"} & set(found)


EACH_PROGRAM = pytest.mark.parametrize(
    ("program", "cpu"),
    [("neon", "cortex-a53"), ("sse2", "Opteron_G1"), ("plain", None), ("optimised", None)],
)


def test_the_width_follows_the_target(run):
    assert (int(run("neon", "width", cpu="cortex-a53")), int(run("plain", "width"))) == (4, 1)


@EACH_PROGRAM
def test_gemm_and_activations(run, program, cpu):
    for m, n, k in [
        (1, 37, 5),
        (2, 19, 3),
        (7, 30, 9),
        (23, 67, 2),
        (17, 5, 515),
        (3, 2, 0),
        (0, 3, 2),
        (3, 0, 2),
    ]:
        a, b, c = floats(m, k), floats(k, n), floats(n)
        results = run(
            program, "gemm", m, n, k, cpu=cpu, given=a.tobytes() + b.tobytes() + c.tobytes()
        )
        sums = 0.5 * (a.astype("float64") @ b) - 2 * c
        expected = np.array([activation(sums) for activation in ACTIVATIONS.values()])
        np.testing.assert_allclose(np.frombuffer(results, "float32"), expected.ravel(), atol=5e-5)


def exp_by(run, program, cpu, x):
    return np.frombuffer(run(program, "exp", x.size, cpu=cpu, given=x.tobytes()), "float32")


@EACH_PROGRAM
def test_exp_is_within_two_units_in_the_last_place(run, program, cpu):
    of_every_magnitude = (
        np.arange(0, 2**32, 200_003, dtype="int64").astype("uint32").view("float32")
    )
    x = np.concatenate([np.linspace(-110, 88.72, 20_001, dtype="float32"), of_every_magnitude])
    x = x[x <= 88.72]
    exact = np.exp(x.astype("float64"))
    assert (
        abs(exp_by(run, program, cpu, x) - exact) / np.spacing(exact.astype("float32"))
    ).max() < 2


@EACH_PROGRAM
def test_exp_at_the_ends_of_its_range(run, program, cpu):
    least, most = 2.0**-149, np.finfo("float32").max
    expected = {
        np.nan: np.nan,
        np.inf: np.inf,
        most: np.inf,
        88.72284: np.inf,
        -np.inf: 0,
        -most: 0,
        -104: 0,
    }
    expected |= {0: 1, least: 1, -least: 1, -103.9: least, -100: 27 * least}
    *results, last_finite = exp_by(run, program, cpu, np.array([*expected, 88.72283], "float32"))
    np.testing.assert_array_equal(results, list(expected.values()))
    assert last_finite == pytest.approx(3.4027985e38, rel=2e-7)


@EACH_PROGRAM
def test_a_sum_counts_each_term_once(run, program, cpu):
    # Around the vectors, the steps and the runs. Small integers add exactly.
    for size in (0, 1, 3, 16, 63, 64, 85, 257, 4096, 8275, 2**18 + 4181):
        x, y = np.round(4 * floats(2, size))
        assert (
            float(run(program, "sum", size, cpu=cpu, given=x.tobytes() + y.tobytes()))
            == (x * y + 1).sum()
        )


@EACH_PROGRAM
def test_a_long_sum_keeps_its_small_terms(run, program, cpu):
    size = 300_000
    given = np.full(size, 0.1, "float32").tobytes() + np.ones(size, "float32").tobytes()
    assert float(run(program, "sum", size, cpu=cpu, given=given)) == pytest.approx(
        1.1 * size, rel=1e-5
    )

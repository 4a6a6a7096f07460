"""cpu.h against the level table, and the kernels where Python's tests cannot go: NEON, plain C++, -O3, old CPUs."""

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
        path = builds.once(program, [need(compiler), *flags, *STRICT, "-ffp-contract=off", SOURCES / "standalone.cpp"])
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
    command = [need(f"{level.arch}-linux-gnu-g++"), "-std=c++17", *level.flags, "-E", "-P", "-x", "c++", header]
    assert re.findall(r'compiled_level\(\) \{\s*return "(\w+)"', subprocess.check_output(command, text=True)) == [
        level.name
    ]


@pytest.mark.parametrize("arch", FOR_ARCH)
def test_the_features_are_those_of_the_level_table(run, arch):
    top = levels_of(arch)[-1]
    expected = {f"{each.name},{each.word},{each.mask.bit_length() - 1}" for each in top.features if each.cpuinfo}
    assert set(run(FOR_ARCH[arch], "table", cpu="max").decode().splitlines()) == expected


def test_this_cpus_features_are_found(ops):
    top = levels_of(this_cpu().arch)[-1]
    assert set(ops.cpu_features()) == feature_names(top) - set(this_cpu().lacks(top))


@pytest.mark.parametrize("name", ["x86_64_v1", "x86_64_v2", "x86_64_v3", "aarch64_v8", "aarch64_v8_2", "aarch64_sve2"])
def test_an_emulated_cpu_has_its_level_and_not_the_next(run, name):
    level = level_named(name)
    found = set(run(FOR_ARCH[level.arch], "features", cpu=level.qemu_cpu).decode().splitlines())
    assert [each for each in levels_of(level.arch) if feature_names(each) <= found][-1] == level


def test_avx_is_not_claimed_where_its_registers_are_not_saved(run):
    found = run("sse2", "features", cpu="Haswell,-xsave").decode().split()
    assert "BMI2" in found
    assert not {"AVX", "AVX2", "FMA"} & set(found)


EACH_PROGRAM = pytest.mark.parametrize(
    ("program", "cpu"), [("neon", "cortex-a53"), ("sse2", "Opteron_G1"), ("plain", None), ("optimised", None)]
)


def test_the_width_follows_the_target(run):
    assert (int(run("neon", "width", cpu="cortex-a53")), int(run("plain", "width"))) == (4, 1)


@EACH_PROGRAM
def test_gemm_and_activations(run, program, cpu):
    for m, n, k in [(1, 37, 5), (2, 19, 3), (7, 30, 9), (23, 67, 2), (17, 5, 515), (3, 2, 0), (0, 3, 2), (3, 0, 2)]:
        a, b, c = floats(m, k), floats(k, n), floats(n)
        results = run(program, "gemm", m, n, k, cpu=cpu, given=a.tobytes() + b.tobytes() + c.tobytes())
        sums = 0.5 * (a.astype("float64") @ b) - 2 * c
        expected = np.array([activation(sums) for activation in ACTIVATIONS.values()])
        np.testing.assert_allclose(np.frombuffer(results, "float32"), expected.ravel(), atol=5e-5)


@EACH_PROGRAM
def test_exp_is_within_two_units_in_the_last_place(run, program, cpu):
    x = np.array([*np.linspace(-110, 95, 20_001), -np.inf, np.inf, np.nan], "float32")
    result = np.frombuffer(run(program, "exp", x.size, cpu=cpu, given=x.tobytes()), "float32")
    with np.errstate(over="ignore"):
        expected = np.exp(x.astype("float64")).astype("float32")
    np.testing.assert_array_max_ulp(result[:-1], expected[:-1], 2)
    assert np.isnan(result[-1])

"""The extension kit's figures beside their targets.

    python benchmarks/kit.py [kernels] [loops] [calls] [load]

Candidates take turns in one process, on one thread, and each keeps its best time. Exits with 1 if a
target is missed. A run of all parts rewrites the figures in docs/measurements.md.
"""

import os
import platform
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from unittest import mock

# OpenBLAS reads these when NumPy is imported. The last two would hold it to another CPU's kernels.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "ALLWHEEL_LEVEL"):
    os.environ.pop(variable, None)

import numpy as np  # noqa: E402
import pybind11  # noqa: E402
from speed.page import replace_section, table  # noqa: E402

import allwheel  # noqa: E402
from allwheel._cpu.levels import this_cpu  # noqa: E402

ROOT = Path(__file__).parents[1]
COMPILER = os.environ.get("CXX", "c++")
TENSOROPS = [ROOT / "examples/tensorops" / name for name in ("module.cpp", "operators.cpp")]

KIT_SCALE = """
#include <allwheel/extension.h>
allwheel::Tensor scale(const allwheel::Tensor& x, float k) {
  auto y = allwheel::Tensor::empty<float>(x.shape());
  const float* in = x.data<float>();
  float* out = y.mutable_data<float>();
  for (std::int64_t i = 0; i < x.size(); ++i) out[i] = k * in[i];
  return y;
}
PYBIND11_MODULE(fast, m) { m.def("scale", &scale); }
"""
BARE_SCALE = """
#include <pybind11/numpy.h>
namespace py = pybind11;
py::array_t<float> scale(const py::array_t<float, py::array::c_style>& x, float k) {
  py::array_t<float> y(std::vector<py::ssize_t>(x.shape(), x.shape() + x.ndim()));
  const float* in = x.data();
  float* out = y.mutable_data();
  for (py::ssize_t i = 0; i < x.size(); ++i) out[i] = k * in[i];
  return y;
}
PYBIND11_MODULE(fast, m) { m.def("scale", &scale); }
"""
CALLS = """
#include <allwheel/extension.h>
#include <pybind11/numpy.h>
PYBIND11_MODULE(calls, m) {
  m.def("tensor", [](const allwheel::Tensor& x) { return x.data<float>()[0]; });
  m.def("array", [](const pybind11::array_t<float>& x) { return x.data()[0]; });
}
"""
TIMED_LOAD = """
import sys, time
start = time.perf_counter()
import allwheel
allwheel.load("fast", [sys.argv[1]])
print(time.perf_counter() - start)
"""

figures, missed = [], []


def report(name, value, *, at_least=None, under=None, detail=""):
    met = value >= at_least if at_least is not None else value < under
    target = f"at least {at_least}" if at_least is not None else f"under {under}"
    print(
        f"{name:<62}{value:7.2f}   {target:<15}{'met' if met else 'MISSED':<8}{detail}", flush=True
    )
    figures.append((name, f"{value:.3g}" if value >= 10 else f"{value:.2f}"))
    if not met:
        missed.append(name)


def best_times(*functions, rounds=40):
    """Seconds a call. Turns last about 5 ms, so that some escape a busy machine's interruptions."""
    calls = [
        max(1, round(0.005 / min(timeit.repeat(each, number=1, repeat=3)))) for each in functions
    ]
    turns = [
        [timeit.timeit(f, number=n) / n for f, n in zip(functions, calls, strict=True)]
        for _ in range(rounds)
    ]
    return [min(times) for times in zip(*turns, strict=True)]


def random_floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype("float32")


def runner(ops, net, expected, **arrays):
    """Like NumPy's side, each call makes a new result."""
    scope = ops.Scope(arrays)
    net.run(scope)
    np.testing.assert_allclose(scope["y"], expected, atol=1e-3)
    return partial(net.run, scope)


def product(ops, a, b):
    return runner(ops, ops.Operator("gemm", {"A": "a", "B": "b"}, {"Out": "y"}), a @ b, a=a, b=b)


def numpy_layer(x, w, b):
    return 1 / (1 + np.exp(-(x @ w + b)))


def kernels(_folder):
    ops = allwheel.load("tensorops", TENSOROPS)
    for size in (256, 512, 1024):
        a, b = random_floats(2, size, size)
        ours, theirs = best_times(product(ops, a, b), partial(np.matmul, a, b))
        speeds = f"{2 * size**3 / ours / 1e9:.0f} and {2 * size**3 / theirs / 1e9:.0f} GFLOP/s"
        report(
            f"`gemm` at {size}, speed over OpenBLAS's", theirs / ours, at_least=0.85, detail=speeds
        )

    layer = ops.fuse(
        ops.Operator("fc", {"X": "x", "W": "w", "B": "b"}, {"Out": "y"}, {"activation": "sigmoid"})
    )
    ratios = {}
    for batch in (1, 8, 64):
        arrays = {
            "x": random_floats(batch, 256),
            "w": random_floats(256, 256),
            "b": random_floats(256),
        }
        ours, theirs = best_times(
            runner(ops, layer, numpy_layer(**arrays), **arrays), partial(numpy_layer, **arrays)
        )
        ratios[batch] = theirs / ours
    each = ", ".join(f"batch {batch}: {ratio:.2f}" for batch, ratio in ratios.items())
    report(
        "Fused `fc`, speed over NumPy's",
        statistics.geometric_mean(ratios.values()),
        at_least=1.3,
        detail=each,
    )

    with mock.patch.dict(os.environ, ALLWHEEL_LEVEL=this_cpu().levels[0].name):
        baseline = allwheel.load("tensorops", TENSOROPS)
    a, b = random_floats(2, 512, 512)
    top, lowest = best_times(product(ops, a, b), product(baseline, a, b))
    levels = f"{ops.compiled_level()} and {baseline.compiled_level()}"
    report(
        "`gemm` at 512, top level's speed over the lowest's",
        lowest / top,
        at_least=2,
        detail=levels,
    )


def loops(_folder):
    module = allwheel.load("beside_numpy", [ROOT / "examples/beside_numpy.cpp"])
    for size in (1000, 1_000_000):
        x, y = (row.copy() for row in random_floats(2, size))
        sides = {
            "`dot`": {
                "ours": partial(module.dot, x, y),
                "`numpy.dot`": partial(np.dot, x, y),
                "`x.dot`": partial(x.dot, y),
            },
            "`exp`": {"ours": partial(module.exp, x), "`numpy.exp`": partial(np.exp, x)},
        }
        for name, functions in sides.items():
            np.testing.assert_allclose(
                *[function() for function in functions.values()][:2], rtol=1e-4
            )
            times = best_times(*functions.values(), rounds=300)
            each = ", ".join(
                f"{side} {1e6 * took:.3g} µs" for side, took in zip(functions, times, strict=True)
            )
            report(
                f"{name} of {size:,} elements, speed over NumPy's",
                times[1] / times[0],
                at_least=1,
                detail=each,
            )


def calls(folder):
    (folder / "calls.cpp").write_text(CALLS)
    module = allwheel.load("calls", [folder / "calls.cpp"])
    x = random_floats(2, 3)
    tensor, array = (
        1e6 * seconds for seconds in best_times(partial(module.tensor, x), partial(module.array, x))
    )
    report(
        "Passing an array as `Tensor`, µs more than as `py::array_t`",
        tensor - array,
        under=1,
        detail=f"{tensor:.2f} and {array:.2f} µs",
    )


def load(folder):
    (folder / "kit.cpp").write_text(KIT_SCALE)
    (folder / "bare.cpp").write_text(BARE_SCALE)
    flags = [
        "-std=c++17",
        "-O3",
        "-DNDEBUG",
        "-fPIC",
        "-fvisibility=hidden",
        "-shared",
        *this_cpu().levels[-1].flags,
    ]
    includes = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]

    def bare_compile():
        start = time.perf_counter()
        subprocess.run([COMPILER, *flags, *includes, "bare.cpp"], cwd=folder, check=True)
        return time.perf_counter() - start

    def load_in_a_new_process(cache):
        environment = {**os.environ, "ALLWHEEL_CACHE_DIR": str(folder / f"cache-{cache}")}
        # As in an installed package, modules have their bytecode.
        environment.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(folder / "bytecode"))
        command = [sys.executable, "-c", TIMED_LOAD, folder / "kit.cpp"]
        return float(subprocess.check_output(command, env=environment))

    turns = [(load_in_a_new_process(turn), bare_compile()) for turn in range(2)]
    first, bare = map(min, zip(*turns, strict=True))
    times = f"{first:.1f} and {bare:.1f} s"
    report("First `load()`, time over a plain compile's", first / bare, under=1.5, detail=times)
    cached = [1e3 * load_in_a_new_process(0) for _ in range(60)]
    median = f"median {statistics.median(cached):.0f} ms"
    report("`import allwheel` and a cached `load()`, ms", min(cached), under=50, detail=median)


def machine():
    cpu = this_cpu()
    compiler = subprocess.check_output([COMPILER, "--version"], text=True).partition("\n")[0]
    versions = (
        f"Python {platform.python_version()}, NumPy {np.__version__} and pybind11"
        f" {pybind11.__version__}"
    )
    return (
        f"{cpu.model} ({os.cpu_count()} cores, `{cpu.levels[-1].name}`), `{compiler}`,\n{versions}"
    )


def main():
    parts = {part.__name__: part for part in (kernels, loops, calls, load)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(parts)}.")
    print(machine())
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ALLWHEEL_CACHE_DIR=folder),
    ):
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))
    if not sys.argv[1:]:
        text = f"Measured on {machine()}.\n\n{table(['Measure', 'Result'], figures)}"
        replace_section("kit", text)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()

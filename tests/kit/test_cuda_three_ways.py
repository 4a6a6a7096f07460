"""One module of a .cpp and a .cu file, built by load(), by setuptools and on a farm."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import allwheel
from allwheel._kit.starter import write_project, write_starter
from kit.builds import LEVELS, SOURCES
from support.building import V2, V3, Installed
from support.cuda import ARCHITECTURE, NO_GPU, need_gpu
from support.farm import LiveFarm
from support.needs import need, need_level

pytestmark = [pytest.mark.slow, pytest.mark.full]

ONE_ARCHITECTURE = f"-arch=sm_{ARCHITECTURE}"
WITHOUT_A_GPU = "import array, mixed; mixed.scale(array.array('f', [1]), 2)"
AGAINST_NUMPY = """
import mixed, numpy
for size in (0, 1, 1000, 1_000_003):
    x = numpy.random.default_rng(size).normal(size=size).astype("float32")
    expected = x * numpy.float32(1.7)
    mixed.scale(x, 1.7)
    numpy.testing.assert_array_equal(x, expected)
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A user's own files: the starter's kernel, beside a module."""
    need("nvcc")
    starter, folder = tmp_path_factory.mktemp("starter"), tmp_path_factory.mktemp("sources")
    write_starter(starter, "mixed", cuda=True)
    level = (
        "#include <allwheel/cpu.h>\nconst char* cuda_level() { return"
        " allwheel::compiled_level(); }\n"
    )
    (folder / "mixed.cu").write_text((starter / "kernels.cu").read_text() + level)
    return [Path(shutil.copy(SOURCES / "mixed.cpp", folder)), folder / "mixed.cu"]


@pytest.fixture(scope="module")
def by_load(sources, tmp_path_factory):
    """Each of these is a folder that holds the module."""
    with mock.patch.dict(sys.modules):
        module = allwheel.load("mixed", sources, cuda_flags=[ONE_ARCHITECTURE])
    folder = tmp_path_factory.mktemp("loaded")
    shutil.copy(module.__file__, folder / "mixed.so")
    return folder


@pytest.fixture(scope="module")
def by_setuptools(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_project(folder, None, sources)
    setup = folder / "setup.py"
    setup.write_text(
        setup.read_text().replace("CUDA_FLAGS = []", f"CUDA_FLAGS = {[ONE_ARCHITECTURE]}")
    )
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def upload(sources, tmp_path_factory):
    """The installed wheel and its report."""
    need_level(V3)
    with LiveFarm(tmp_path_factory.mktemp("farm")) as farm:
        options = {
            "name": "mixed",
            "version": "1",
            "environment": [f"CUDAARCHS={ARCHITECTURE}-virtual"],
        }
        (wheel,) = farm.wait(farm.submit(sources[0].parent, levels=[V2, V3], **options)).wheels
        (farm.folder / wheel.filename).write_bytes(farm.http.get(wheel.url).content)
        return Installed(farm.folder / wheel.filename), farm.http.get(wheel.report_url).json()


@pytest.fixture(scope="module")
def by_upload(upload):
    return upload[0].site


def attempt(code, folder, **variables):
    environment = {**os.environ, "PYTHONPATH": str(folder), **variables}
    return subprocess.run(
        [sys.executable, "-Pc", code], env=environment, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("way", "level"), [("by_load", LEVELS[-1]), ("by_setuptools", LEVELS[0]), ("by_upload", V3)]
)
def test_the_host_code_of_both_files_has_the_level(request, way, level):
    done = attempt("import mixed; print(*mixed.levels())", request.getfixturevalue(way))
    assert done.stdout.split() == [level, level], done.stderr


@pytest.mark.parametrize(("cpu", "level"), [("Nehalem", V2), ("Haswell", V3)])
def test_the_wheel_picks_an_emulated_cpus_level(upload, cpu, level):
    assert upload[0].run("import mixed; print(*mixed.levels())", cpu=cpu).split() == [level, level]


def test_the_farms_report_says_that_no_gpu_ran_a_test(upload):
    code = upload[1]["device_code"]
    assert (code["architectures"], code["gpus"]) == ([f"compute_{ARCHITECTURE}"], [])
    assert upload[1]["warnings"] == []


@pytest.mark.parametrize("way", ["by_load", "by_setuptools", "by_upload"])
def test_with_no_gpu_the_call_raises_a_clear_error(request, way):
    done = attempt(WITHOUT_A_GPU, request.getfixturevalue(way), CUDA_VISIBLE_DEVICES="")
    assert done.stderr.splitlines()[-1].startswith(f"RuntimeError: {NO_GPU}")


@pytest.mark.parametrize("way", ["by_load", "by_setuptools", "by_upload"])
def test_on_a_gpu_the_results_match_numpys(request, way):
    need_gpu()
    done = attempt(AGAINST_NUMPY, request.getfixturevalue(way))
    assert done.returncode == 0, done.stderr

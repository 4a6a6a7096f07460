"""One file with a function, a class and an operator gives the same results however it is built."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from kit.builds import LEVELS, SOURCES, quick_compiler
from support.projects import write_files

pytestmark = pytest.mark.slow

USE = """
def use(example):
    from array import array

    x, total = array("f", [0.1, -2, 3.5]), example.RunningSum()
    scope = example.Scope(x=x)
    example.Operator("scale", {"X": "x"}, {"Out": "y"}, {"factor": 0.3}).run(scope)
    return [memoryview(example.scale(x, 1.7)).tolist(),
        total.add(x), total.add(x), memoryview(scope["y"]).tolist()]
"""
SETUP = """
import allwheel
from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

options = {"include_dirs": [allwheel.get_include()], "cxx_std": 17, "extra_compile_args": ["-O0"]}
setup(name="example", ext_modules=[Pybind11Extension("example", ["example.cpp"], **options)])
"""


@pytest.fixture(scope="module")
def through_load(example):
    names = {}
    exec(USE, names)
    return names["use"](example)


def results_in(folder):
    """Without site-packages, so with neither Allwheel nor NumPy."""
    script = f"{USE}\nimport example\nprint(use(example))"
    return subprocess.check_output(
        [sys.executable, "-S", "-E", "-c", script], cwd=folder, text=True
    ).strip()


def test_load(through_load):
    scaled, once, twice, by_operator = through_load
    assert [*scaled, once, twice, *by_operator] == pytest.approx(
        [0.17, -3.4, 5.95, 1.6, 3.2, 0.03, -0.6, 1.05]
    )


@pytest.mark.full
def test_setuptools(tmp_path, through_load):
    shutil.copy(SOURCES / "example.cpp", write_files(tmp_path, {"setup.py": SETUP}))
    environment = {**os.environ, "CC": quick_compiler(), "CXX": quick_compiler()}
    subprocess.run(
        [sys.executable, "setup.py", "build_ext", "--inplace"],
        cwd=tmp_path,
        env=environment,
        check=True,
    )
    assert results_in(tmp_path) == str(through_load)


def test_a_bare_bundle(tmp_path, through_load):
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as bundle:
        bundle.write(SOURCES / "example.cpp", "example.cpp")
    options = [
        "--name=example",
        "--version=1.2",
        f"--levels={LEVELS[0]}",
        "--drop-flags=-O3",
        "--drop-flags=-O2",
    ]
    subprocess.run(
        [sys.executable, "-m", "allwheel", "build", "bundle.zip", "--runner=host", *options],
        cwd=tmp_path,
        env={**os.environ, "ALLWHEEL_CACHE_DIR": str(tmp_path / "cache")},
        check=True,
    )
    (wheel,) = (tmp_path / "wheelhouse").glob("example-1.2-*.whl")
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")
    assert results_in(tmp_path / "installed") == str(through_load)

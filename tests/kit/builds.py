"""The few modules that the kit's tests compile.

Compiles are slow, so each happens once a run, barely optimised.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import pybind11

import allwheel
from allwheel._cpu.levels import this_cpu
from support.needs import need

SOURCES = Path(__file__).with_name("sources")
TENSOROPS = Path(__file__).parents[2] / "examples/tensorops"

# The tests that run again under the sanitizer, with libc++ and on Windows.
SUBJECTS = ("tensor", "indexing", "numpy", "dlpack", "operators", "engines", "fusion", "kernels")
SUITES = [f"test_{name}.py" for name in SUBJECTS]

# Set for the run that test_sanitizer.py starts: the folder of the modules that it compiled.
SANITIZED_FOLDER = os.environ.get("KIT_SANITIZED_FOLDER")

# Set for the run that libcxx_check.py starts.
LIBRARY_FLAGS = ["-stdlib=libc++"] if os.environ.get("KIT_LIBCXX") else []

LEVELS = ["x86_64_v1"] if sys.platform == "win32" else [level.name for level in this_cpu().levels]
# One for each width of vector. The others run the same source.
SANITIZED_LEVELS = [
    name for name in LEVELS if name in ("x86_64_v1", "x86_64_v3", "x86_64_v4", "aarch64_v8")
]


def quick_compiler():
    """Clang compiles pybind11 a third faster.

    GCC gets its turn under the sanitizer and in the pipeline.
    """
    return shutil.which("clang++") or need("c++")


class Builds:
    def __init__(self, folder, *, sanitized=False):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.flags = [
            "-O0",
            "-Wall",
            "-Wextra",
            "-Werror",
            *(["-fsanitize=address"] if sanitized else LIBRARY_FLAGS),
        ]
        self.compiler = need("g++") if sanitized else quick_compiler()
        self.levels = SANITIZED_LEVELS if sanitized else LEVELS

    def probe(self):
        return self.load("probe", SOURCES / "probe.cpp")

    def example(self):
        return self.load("example", SOURCES / "example.cpp")

    def tensorops(self, level):
        """The bindings are the slow part and hold no kernel, so all levels share them."""
        return self.load("tensorops", TENSOROPS / "operators.cpp", level, [self.bindings()])

    def bindings(self):
        includes = (allwheel.get_include(), pybind11.get_include(), sysconfig.get_path("include"))
        flags = [
            "-fPIC",
            "-fvisibility=hidden",
            *(f"-I{folder}" for folder in includes),
            *self.flags,
        ]
        return self.once("bindings.o", [self.compiler, *flags, "-c", TENSOROPS / "module.cpp"])

    def load(self, name, source, level="", link_flags=()):
        with mock.patch.dict(
            os.environ, ALLWHEEL_CACHE_DIR=str(self.folder), ALLWHEEL_LEVEL=level, CXX=self.compiler
        ):
            return allwheel.load(name, [source], flags=self.flags, link_flags=link_flags)

    def once(self, name, command):
        import fcntl  # Windows has none.

        output = self.folder / name
        with (self.folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                subprocess.run([*command, "-std=c++17", "-o", output], check=True)
        return output

"""What all the levels cost: build time, wheel size, and the time and memory of assembling."""

import os
import random
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
from benchmarks.corpus import source_of
from benchmarks.speed.wheels import FOLDER, by_allwheel, by_pip, emptied, quietly, report_of

from allwheel._model.settings import load_settings
from allwheel._pipeline.local_build import build_locally
from allwheel._runners.container.runner import resolve_image
from allwheel._runners.engine import find_engine
from allwheel._source.archive.unpacking import unpack

# Costs are for all levels, whichever of them this CPU runs.
_ALL_LEVELS = "--ship-untested"
_MODULE = """#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "made"};
PyMODINIT_FUNC PyInit_made(void) { return PyModule_Create(&definition); }
"""
_CMAKE = """cmake_minimum_required(VERSION 3.18)
project(made C)
find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
file(GLOB sources *.c)
python_add_library(made MODULE WITH_SOABI ${sources})
install(TARGETS made DESTINATION .)
"""
_PYPROJECT = """[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "made"
version = "1"
"""


def on_the_host(name):
    """The figures, and the two wheels."""
    folder, source = FOLDER / name, source_of(name)
    plain = by_pip(source, folder / "plain")
    cold = by_allwheel(source, folder / "default", _ALL_LEVELS, cache=emptied(folder / "cache"))
    figures = {
        "plain seconds": plain.seconds,
        "cold": cold.seconds / plain.seconds,
        "size": cold.wheel.stat().st_size / plain.wheel.stat().st_size,
        "size, stripped": cold.wheel.stat().st_size / _stripped_size(plain.wheel),
    }
    return figures, {"plain": plain.wheel, "default": cold.wheel}


def _stripped_size(wheel):
    folder = emptied(FOLDER / "stripped")
    with (
        zipfile.ZipFile(wheel) as archive,
        zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as stripped,
    ):
        for name in archive.namelist():
            path = archive.extract(name, folder)
            if name.endswith(".so"):
                quietly("strip", path)
            stripped.write(path, name)
    return (folder / "a.zip").stat().st_size


def in_a_container(name):
    """Our cold build as a multiple of a stock cibuildwheel run in that image, both untested."""
    settings, folder = load_settings(), FOLDER / name
    engine = find_engine(settings).name
    root = unpack(Path(source_of(name)), emptied(folder / "source"))
    variables = {
        "CIBW_CONTAINER_ENGINE": f"{engine}; disable_host_mount: true",
        "CIBW_MANYLINUX_X86_64_IMAGE": resolve_image(settings.image or "manylinux_2_28", "x86_64"),
        **dict.fromkeys(["CIBW_TEST_COMMAND", "CIBW_AUDIT_COMMAND"], ""),
    }
    stock = [
        sys.executable,
        "-I",
        "-m",
        "cibuildwheel",
        f"--only=cp3{sys.version_info.minor}-manylinux_x86_64",
    ]
    start = time.monotonic()
    quietly(*stock, cwd=root, env={**os.environ, **variables})
    stock_seconds = time.monotonic() - start
    subprocess.run(
        [engine, "volume", "rm", f"allwheel-cache-{name}"], capture_output=True, check=False
    )
    ours = by_allwheel(
        source_of(name), folder / "container", _ALL_LEVELS, runner="container", cache=folder
    )
    return ours.seconds / stock_seconds


def _made_project(files):
    folder = emptied(FOLDER / "made" / "source")
    for name, text in {
        "pyproject.toml": _PYPROJECT,
        "CMakeLists.txt": _CMAKE,
        "made.c": _MODULE,
        **files,
    }.items():
        (folder / name).write_text(text)
    return folder


def _loops(number):
    body = (
        "for (long i = 0; i < n; i++) for (int j = 0; j < 4; j++) a[i] += b[i * {0} + j] * b[i"
        " + j];"
    )
    return "".join(
        f"void f{number}_{k}(float *a, float *b, long n) {{ {body.format(k + 2)} }}\n"
        for k in range(24)
    )


def many_files():
    """A generated project of forty files, which Ninja builds on every core."""
    source, folder = (
        _made_project({f"part{number}.c": _loops(number) for number in range(40)}),
        FOLDER / "made",
    )
    plain = by_pip(source, folder / "plain")
    cold = by_allwheel(source, folder / "cold", _ALL_LEVELS, cache=emptied(folder / "cache"))
    (source / "part0.c").write_text(_loops(99))
    changed = by_allwheel(source, folder / "changed", _ALL_LEVELS, cache=folder / "cache")
    levels = len(report_of(cold.wheel)["levels"])
    return {
        "cold": cold.seconds / plain.seconds / levels,
        "changed": changed.seconds / cold.seconds,
    }


def assembling(megabytes):
    """The seconds and peak megabytes of the assemble stage, for two incompressible variants."""
    blob = FOLDER / "blob"
    with blob.open("wb") as file:
        file.writelines(random.Random(number).randbytes(500_000) for number in range(megabytes))
    data = (
        f'__asm__(".data; .incbin \\"{blob}\\"; .text");\nint n(int x) {{ return'
        " __builtin_popcount(x); }"
    )
    source, memory, stage = _made_project({"data.c": data}), [0], ["prepare"]

    def sample():
        while stage[0] != "audit":
            with suppress(psutil.Error):
                processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
                memory.append(
                    sum(each.memory_info().rss for each in processes)
                    if stage[0] == "assemble"
                    else 0
                )
            time.sleep(0.02)

    def listen(event):
        if event.kind == "started" and stage[0] != "audit":
            stage[0] = event.stage

    threading.Thread(target=sample, daemon=True).start()
    options = {"levels": ["x86_64_v1", "x86_64_v2"], "rebuild": True}
    (report,) = build_locally(
        str(source), options, "host", emptied(FOLDER / "made" / "large"), listen
    )
    return {"seconds": report.seconds["assemble"], "memory": max(memory) / 1e6}

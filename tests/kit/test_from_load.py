"""From a user's own sources to a project and a wheel.

The modules are plain C, which compiles at once.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

from allwheel._errors import InputError
from allwheel._kit.bare_sources import packaging_for
from allwheel._kit.starter import write_project
from allwheel._source.packing.folder import pack_source
from kit.builds import LEVELS
from support.needs import need
from support.projects import c_module, write_files

OPENMP = """
#ifdef _OPENMP
#define HOW "parallel"
#else
#define HOW "serial"
#endif
"""
FILES = {
    "my code/carried.c": c_module(
        "carried", code=f'#include "../near.h"\n#include <omp.h>\n{OPENMP}', level="SAID"
    ),
    "my code/words.c": "int words;",
    "near.h": '#include "my code/deeper/far.h"',
    "my code/deeper/far.h": '#define SAID HOW " 42"',
    "my code/unrelated.c": "#error",
    "unused.h": "",
}
MODULE = "PYBIND11_MODULE(fast, m) {}\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CXX", need("g++"))


@pytest.fixture
def source(tmp_path):
    write_files(tmp_path / "work", FILES)
    return Path("work/my code/carried.c")


def answer_in(folder, module="carried"):
    script = f"import {module}; print({module}.level())"
    return subprocess.check_output(
        [sys.executable, "-S", "-E", "-c", script], cwd=folder, text=True
    ).strip()


def build_in_place(folder):
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=folder, check=True
    )


@pytest.mark.slow
def test_a_projects_sdist_has_the_sources_and_what_they_include(tmp_path, source):
    write_project(Path("project"), None, [source.with_name("words.c"), source])
    assert str(tmp_path) not in Path("project/setup.py").read_text()
    subprocess.run([sys.executable, "setup.py", "-q", "sdist"], cwd="project", check=True)
    shutil.unpack_archive("project/dist/carried-0.1.0.tar.gz", filter="data")
    for folder in ("work", "project"):
        shutil.rmtree(folder)
    assert not list(Path("carried-0.1.0").rglob("un[ru]*"))
    assert Path("carried-0.1.0/my code/words.c").is_file()
    build_in_place("carried-0.1.0")
    assert answer_in("carried-0.1.0") == "parallel 42"
    subprocess.run(
        [sys.executable, "-m", "unittest", "discover", "-s", "tests"],
        cwd="carried-0.1.0",
        check=True,
    )


@pytest.mark.slow
def test_a_file_builds_into_a_wheel_with_what_it_includes(source):
    options = ["--runner=host", f"--levels={LEVELS[0]}", "--version=2"]
    subprocess.run([sys.executable, "-m", "allwheel", "build", source, *options], check=True)
    (wheel,) = Path("wheelhouse").glob("carried-2-*.whl")
    shutil.unpack_archive(wheel, "installed", "zip")
    assert answer_in("installed") == "parallel 42"


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "expected"), [([], "parallel"), (["-fno-openmp"], "serial")])
def test_a_source_that_uses_openmp_gets_it(flags, expected):
    write_files(Path(), {"own.c": c_module("own", code=f"#include <omp.h>\n{OPENMP}", level="HOW")})
    write_project(Path(), None, [Path("own.c")])
    Path("setup.py").write_text(
        Path("setup.py").read_text().replace("FLAGS = []", f"FLAGS = {flags}", 1)
    )
    build_in_place(".")
    assert answer_in(".", "own") == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("\ufeff#include <allwheel/numpy.h>\r", ["numpy"]),
        (' # include "allwheel/numpy.h"', ["numpy"]),
        ("// #include <allwheel/numpy.h>", []),
    ],
)
def test_a_source_that_needs_numpy_gives_a_project_that_depends_on_it(tmp_path, line, expected):
    write_files(Path(), {"a/fast.cpp": f'#include "mine.h"\n{MODULE}', "a/mine.h": f"{line}\n"})
    write_project(Path("project"), None, [Path("a/fast.cpp")])
    with tarfile.open(pack_source("a/fast.cpp", tmp_path, say=print).archive) as archive:
        single = archive.extractfile("source/pyproject.toml").read().decode()
    bare = packaging_for(Path("a"), "fast", "1")["pyproject.toml"]
    for text in (Path("project/pyproject.toml").read_text(), single, bare):
        assert tomllib.loads(text)["project"]["dependencies"] == expected


@pytest.mark.parametrize("source", ["fast", "fast/fast.cpp"])
def test_an_account_with_no_home_can_pack(tmp_path, monkeypatch, source):
    for name in ("ALLWHEEL_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    write_files(Path(), {"fast/fast.cpp": MODULE})
    assert pack_source(source, tmp_path).archive.is_file()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("int main() {}", "defines no Python module"),
        (MODULE + MODULE.replace("fast", "slow"), "defines the modules fast, slow"),
    ],
)
def test_a_file_that_cannot_be_a_project_is_refused(tmp_path, text, words):
    write_files(Path(), {"fast.cpp": text})
    with pytest.raises(InputError, match=words):
        pack_source("fast.cpp", tmp_path)
    assert sorted(os.listdir()) == ["fast.cpp"]  # noqa: PTH208

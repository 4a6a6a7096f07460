"""What worked in load() carries over to a project and a wheel. The modules are plain C, which compiles at once."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
from pathlib import Path

import pybind11
import pytest

import allwheel
from allwheel._errors import InputError
from allwheel._kit.starter import write_project, write_starter
from allwheel._source.bare_sources import packaging_for
from allwheel._source.load_notes import remember
from allwheel._source.packing import as_archive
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
    "my code/carried.c": c_module("carried", code=f'#include "../near.h"\n{OPENMP}', level="describe(HOW)"),
    "my code/words.c": """
        #include <stdio.h>
        #include <far.h>
        static char text[99];
        const char* describe(const char* how) { sprintf(text, "%s %d", how, FAR * K); return text; }
        """,
    "near.h": "const char* describe(const char*);",
    "my code/unrelated.c": "#error",
}
MODULE = "PYBIND11_MODULE(fast, m) {}\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CXX", need("g++"))


@pytest.fixture
def loaded(tmp_path):
    write_files(tmp_path / "work", FILES)
    write_files(tmp_path / "library", {"far.h": "#define FAR 6", "unused.h": ""})
    sources = ["work/my code/carried.c", "work/my code/words.c"]
    module = allwheel.load("carried", sources, include_dirs=["library"], flags=["-fopenmp", "-DK=7", "-march=native"])
    assert module.level() == "parallel 42"
    del sys.modules["carried"]
    return Path(sources[0])


def answer_in(folder, module="carried"):
    script = f"import {module}; print({module}.level())"
    return subprocess.check_output([sys.executable, "-S", "-E", "-c", script], cwd=folder, text=True).strip()


def build_in_place(folder):
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=folder, check=True)


def lists_in(folder):
    lines = re.findall(r"(?m)^([A-Z_]+) = ([\[{].*)", Path(folder, "setup.py").read_text())
    return {name: ast.literal_eval(value) for name, value in lines}


@pytest.mark.slow
def test_a_projects_sdist_has_what_load_had(tmp_path, loaded):
    said = []
    write_project(Path("project"), None, [loaded], said.append)
    assert "-fopenmp -DK=7" in said[0]
    assert said[1] == "Left out, as not meant for a wheel: -march=native"
    assert str(tmp_path) not in Path("project/setup.py").read_text()
    subprocess.run([sys.executable, "setup.py", "-q", "sdist"], cwd="project", check=True)
    shutil.unpack_archive("project/dist/carried-0.1.0.tar.gz", filter="data")
    for folder in ("work", "library", "project"):
        shutil.rmtree(folder)
    assert not list(Path("carried-0.1.0").rglob("un[ru]*"))
    build_in_place("carried-0.1.0")
    assert answer_in("carried-0.1.0") == "parallel 42"
    subprocess.run([sys.executable, "-m", "unittest", "discover", "-s", "tests"], cwd="carried-0.1.0", check=True)


@pytest.mark.slow
def test_a_file_builds_into_a_wheel_with_what_load_had(loaded):
    options = ["--runner=host", f"--levels={LEVELS[0]}", "--version=2"]
    subprocess.run([sys.executable, "-m", "allwheel", "build", loaded, *options], check=True)
    (wheel,) = Path("wheelhouse").glob("carried-2-*.whl")
    shutil.unpack_archive(wheel, "installed", "zip")
    assert answer_in("installed") == "parallel 42"


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "expected"), [([], "parallel"), (["-fno-openmp"], "serial")])
def test_a_source_that_uses_openmp_gets_it_with_no_note(flags, expected):
    write_files(Path(), {"own.c": c_module("own", code=f"#include <omp.h>\n{OPENMP}", level="HOW")})
    write_project(Path(), None, [Path("own.c")], print)
    Path("setup.py").write_text(Path("setup.py").read_text().replace("FLAGS = []", f"FLAGS = {flags}", 1))
    build_in_place(".")
    assert answer_in(".", "own") == expected


def test_a_folder_that_lacks_a_flag_of_load_gets_a_warning(tmp_path):
    def warnings():
        said = []
        as_archive("fast", tmp_path, say=said.append)
        return "".join(said)

    write_starter(Path("fast"), "fast")
    remember(["fast/fast.cpp"], [], ["-fopenmp", "-DK=7", "-O0"], ["-lz"])
    assert "fast.cpp was last loaded with -fopenmp -DK=7 -lz, which" in warnings()
    write_files(Path("fast"), {"fast.cpp": f"#pragma omp parallel\n{MODULE}"})
    assert "with -DK=7 -lz, which" in warnings()
    Path("fast/setup.py").write_text(
        Path("fast/setup.py").read_text().replace("FLAGS = []", "FLAGS = ['-DK=7', '-lz']")
    )
    assert warnings() == ""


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
    write_project(Path("project"), None, [Path("a/fast.cpp")], print)
    with tarfile.open(as_archive("a/fast.cpp", tmp_path, say=print)) as archive:
        single = archive.extractfile("source/pyproject.toml").read().decode()
    bare = packaging_for(Path("a"), "fast", "1")["pyproject.toml"]
    for text in (Path("project/pyproject.toml").read_text(), single, bare):
        assert tomllib.loads(text)["project"]["dependencies"] == expected


def test_files_named_in_flags_are_copied():
    write_files(Path(), {"a/fast.cpp": MODULE, "b/first.h": "", "c/libmine.a": "", "d/x.h": ""})
    write_files(Path(), {"a/fast.cpp": f"\ufeff#include <x.h>\r\n{MODULE}"})
    remember(["a/fast.cpp"], [], ["-include", "b/first.h", "-I", "d"], ["c/libmine.a", "-lm"])
    write_project(Path("project"), None, [Path("a/fast.cpp")], print)
    lists = lists_in("project")
    assert (lists["FLAGS"][0], lists["LINK_FLAGS"][1]) == ("-include", "-lm")
    for place in (lists["FLAGS"][1], lists["LINK_FLAGS"][0], f"{lists['INCLUDE_DIRS'][0]}/x.h"):
        assert place.startswith("external/")
        assert Path("project", place).is_file()


@pytest.mark.parametrize("flag", ["-Id", "-isystem=d"])
def test_headers_that_only_nvccs_flags_lead_to_are_copied(monkeypatch, flag):
    write_files(Path(), {"a/fast.cpp": MODULE, "a/kernel.cu": "#include <x.cuh>\n", "b/first.h": "", "d/x.cuh": ""})
    remember(["a/fast.cpp", "a/kernel.cu"], [], [], [], [flag, "-include", "b/first.h"])
    monkeypatch.chdir("a")
    setup = write_project(Path("project"), None, [Path("fast.cpp")], print)
    option, forced = setup.cuda_flags
    assert option == "-include"
    assert Path("project", forced).is_file()
    assert Path("project", setup.include_dirs[0], "x.cuh").is_file()


@pytest.mark.parametrize("source", ["fast", "fast/fast.cpp"])
def test_an_account_with_no_home_can_pack(tmp_path, monkeypatch, source):
    for name in ("ALLWHEEL_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    write_files(Path(), {"fast/fast.cpp": MODULE})
    assert as_archive(source, tmp_path).is_file()


def test_the_headers_that_each_build_has_are_not_copied():
    includes = "".join(f"#include <{name}>\n" for name in ("Python.h", "stdio.h", "pybind11/pybind11.h"))
    write_files(Path(), {"fast.cpp": includes + MODULE})
    remember(["fast.cpp"], [sysconfig.get_path("include"), pybind11.get_include()], ["-I/usr/include"], [])
    said = []
    write_project(Path("project"), None, [Path("fast.cpp")], said.append)
    assert lists_in("project")["INCLUDE_DIRS"] == ["include"]
    assert not Path("project/external").exists()
    assert said[-1].startswith("Not copied")


def test_the_flags_are_the_modules_whichever_source_comes_first():
    write_files(Path(), {"fast.cpp": MODULE, "helper.cpp": ""})
    remember(["fast.cpp"], [], ["-fopenmp"], [])
    write_project(Path("project"), None, [Path("helper.cpp"), Path("fast.cpp")], print)
    assert lists_in("project")["FLAGS"] == ["-fopenmp"]


def test_only_the_last_load_counts():
    write_files(Path(), {"fast.cpp": MODULE})
    remember(["fast.cpp"], [], ["-DOLD"], [])
    remember(["fast.cpp"], [], [], [])
    write_project(Path("project"), None, [Path("fast.cpp")], print)
    assert lists_in("project")["FLAGS"] == []


@pytest.mark.parametrize(
    ("text", "others", "words"),
    [
        ("int main() {}", [], "defines no Python module"),
        (MODULE + MODULE.replace("fast", "slow"), [], "defines the modules fast, slow"),
        (MODULE, ["gone.cpp"], r"gone\.cpp, which is gone"),
    ],
)
def test_a_file_that_cannot_be_a_project_is_refused(tmp_path, text, others, words):
    write_files(Path(), {"fast.cpp": text})
    remember(["fast.cpp", *others], [], [], [])
    with pytest.raises(InputError, match=words):
        as_archive("fast.cpp", tmp_path)
    assert sorted(os.listdir()) == ["cache", "fast.cpp"]  # noqa: PTH208

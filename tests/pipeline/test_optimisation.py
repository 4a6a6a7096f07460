"""Code compiled with no -O gets Python's own flags. A choice of the project's stays."""

import json

import pytest

from support.building import V1, build
from support.needs import need
from support.projects import c_project, script_project

STATE = """
#ifdef __OPTIMIZE__
#define SPEED "optimised"
#else
#define SPEED "plain"
#endif
#ifdef NDEBUG
#define STATE SPEED
#else
#define STATE SPEED " with asserts"
#endif
"""
SOURCE = f"{STATE}\nconst char *state(void) {{ return STATE; }}\n"
FILES = {
    "accident.c": SOURCE,
    "chosen.c": SOURCE,
    "asserts.c": f"#ifdef NDEBUG\n#error it needs its asserts\n#endif\n{SOURCE}",
    "demo.c": f"{SOURCE}#ifdef DEMO\nint main(void) {{ return 0; }}\n#endif\n",
    "probe.c": (
        "void absent(void);\nint main(void) { void (*call)(void) = absent; return !call; }\n"
    ),
    "program.c": "int main(void) { return 0; }\n",
    "sum.f90": "subroutine twice(x)\n  x = 2 * x\nend\n",
    "cmake/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.13)
        project(it C)
        include(CheckIPOSupported)
        check_ipo_supported(RESULT unused)
        add_library(it SHARED ../chosen.c)
    """,
}
SCRIPT = """
library() { name=$1; shift; cc -fPIC "$@" -c -o $name.o; cc -shared $name.o -o out/lib$name.so; }
library no_level -g0 accident.c
library undefined -UNDEBUG accident.c
library needs_asserts asserts.c
library has_main demo.c
library zero -O0 chosen.c
library size -Os chosen.c
library dropped -Og chosen.c
for type in "" Debug; do
  cmake -S cmake -B "cmake/build$type" -DCMAKE_BUILD_TYPE=$type && make -C "cmake/build$type"
  cp "cmake/build$type/libit.so" "out/libcmake$type.so"
done
gfortran -fPIC -c sum.f90
if cc probe.c -o probe; then exit 1; fi
cc program.c -o out/program
cc $SHARED tiny.c sum.o -o out/tiny$SUFFIX
"""
READ_STATES = """
    import ctypes, json, pathlib, tiny
    paths = pathlib.Path(tiny.__file__).parent.glob("lib*.so")
    states = {path.stem[3:]: ctypes.CDLL(path).state for path in paths}
    for state in states.values():
        state.restype = ctypes.c_char_p
    print(json.dumps({name: state().decode() for name, state in states.items()}))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    for program in ("cmake", "gfortran"):
        need(program)
    project = script_project(tmp_path_factory.mktemp("optimisation") / "tiny", SCRIPT, FILES)
    return build(project, levels=[V1], drop_flags=["-Og"])


def test_only_code_for_which_nobody_chose_is_optimised(built):
    assert json.loads(built.install().run(READ_STATES)) == {
        "no_level": "optimised",
        "dropped": "optimised",
        "has_main": "optimised",
        "cmake": "optimised",
        "undefined": "optimised with asserts",
        "needs_asserts": "optimised with asserts",
        "size": "optimised with asserts",
        "zero": "plain with asserts",
        "cmakeDebug": "plain with asserts",
    }


def test_the_report_names_the_files(built):
    restored, left = built.message("optimisation-restored"), built.message("unoptimised")
    assert "compiles accident.c, asserts.c, chosen.c, demo.c, sum.f90 with" in restored
    assert "-DNDEBUG" in restored
    assert "compiles program.c with" in left
    added = {
        change.flag: change.files
        for change in built.report.levels[0].flags
        if change.action == "added"
    }
    assert [
        flag[:2] for flag, files in added.items() if "sum.f90" in files and flag[:2] in ("-O", "-D")
    ] == ["-O"]


@pytest.mark.slow
def test_cflags_that_replace_pythons_in_setuptools(tmp_path):
    code = "#if !defined __OPTIMIZE__ || !defined NDEBUG\n#error unoptimised\n#endif"
    built = build(c_project(tmp_path / "tiny", code=code), levels=[V1], environment="CFLAGS=-g0")
    assert built.codes == {"optimisation-restored", "no-tests"}

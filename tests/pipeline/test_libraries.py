"""Libraries and programs that a wheel ships beside its modules."""

import subprocess

import pytest

from allwheel._errors import BuildError
from support.building import V1, V3, build
from support.projects import COMPILED_LEVEL, c_module, script_project

pytestmark = pytest.mark.slow

HELPER = f"""{COMPILED_LEVEL}
int calls;
__thread int per_thread = 7;
const char *helper_level(void) {{ calls++; return COMPILED_LEVEL; }}
"""
SCRIPT = """
mkdir -p out/pkg/libs
touch out/pkg/__init__.py
cc $SHARED helper.c -Wl,-soname,libhelper.so.1 -o out/pkg/libs/libhelper.so.1
cp out/pkg/libs/libhelper.so.1 out/pkg/libs/libhelper.so
cc $SHARED linked.c -Lout/pkg/libs -lhelper -Wl,-rpath,'$ORIGIN/libs' -o out/pkg/linked$SUFFIX
cc $SHARED base.c -o out/pkg/base$SUFFIX
cc $SHARED sibling.c -Lout/pkg -l:base$SUFFIX -Wl,-rpath,'$ORIGIN' -o out/pkg/sibling$SUFFIX
mkdir -p out/tiny-1.0.data/platlib/pkg out/tiny-1.0.data/purelib/pure
cc $SHARED -fopenmp parallel.c -o out/tiny-1.0.data/platlib/pkg/parallel$SUFFIX
cc $SHARED -fopenmp parallel.c -o out/tiny-1.0.data/purelib/pure/parallel$SUFFIX
cc $SHARED accented.c -o out/pkg/accented$SUFFIX
echo 'V1 { global: *; };' > versions
cc $SHARED helper.c -Wl,--version-script=versions -o out/pkg/libs/libversioned.so
cc tool.c -Lout/pkg/libs -lhelper -Wl,-rpath,'$ORIGIN/libs' -o out/pkg/tool
cc -dM -E tool.c | grep -c AVX > out/pkg/notes.txt || true
"""
FILES = {
    "helper.c": HELPER,
    "linked.c": c_module(
        "linked",
        code="const char *helper_level(void); extern __thread int per_thread;",
        level='per_thread == 7 ? helper_level() : "wrong"',
    ),
    "base.c": c_module("base", code="const char *base_level(void) { return COMPILED_LEVEL; }"),
    "sibling.c": c_module("sibling", code="const char *base_level(void);", level="base_level()"),
    "parallel.c": c_module(
        "parallel", code="#include <omp.h>", level='omp_get_max_threads() ? COMPILED_LEVEL : ""'
    ),
    "accented.c": c_module(
        "accented", code="int größe = 7; const char *级别(void) { return COMPILED_LEVEL; }"
    ),
    "tool.c": f"""#include <stdio.h>\n{COMPILED_LEVEL}
const char *helper_level(void);
int main(void) {{ printf("%s %s", COMPILED_LEVEL, helper_level()); }}""",
}
LOAD = """
import ctypes, pkg
def load(name):
    library = ctypes.CDLL(f"{pkg.__path__[0]}/libs/{name}")
    library.helper_level.restype = ctypes.c_char_p
    return library
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(
        script_project(tmp_path_factory.mktemp("libraries") / "tiny", SCRIPT, FILES), emulate=True
    )


@pytest.fixture(scope="module")
def installed(built):
    return built.install()


@pytest.mark.parametrize("level", [V1, V3])
def test_linked_libraries_and_siblings_follow_the_level(installed, level):
    code = (
        "from pkg import linked, sibling, parallel; print(linked.level(), sibling.level(),"
        " parallel.level())"
    )
    assert installed.run(code, ALLWHEEL_LEVEL=level).split() == [level] * 3


@pytest.mark.parametrize("package", ["pkg", "pure"])
def test_a_module_from_the_wheels_data_folder_finds_its_grafted_library(installed, package):
    assert installed.run(f"from {package} import parallel; print(parallel.level())") == V3


@pytest.mark.parametrize("level", [V1, V3])
def test_symbols_beyond_ascii_are_forwarded(installed, level):
    code = """
    import ctypes, pkg.accented
    library = ctypes.CDLL(pkg.accented.__file__)
    library.级别.restype = ctypes.c_char_p
    size = ctypes.c_int.in_dll(library, "größe").value
    print(pkg.accented.level(), library.级别().decode(), size)
    """
    assert installed.run(code, ALLWHEEL_LEVEL=level) == f"{level} {level} 7"


@pytest.mark.parametrize("name", ["libhelper.so", "libhelper.so.1"])
def test_ctypes_and_the_module_share_one_copy(installed, name):
    code = f"""{LOAD}
library = load({name!r})
from pkg import linked
linked.level()
print(library.helper_level().decode(), ctypes.c_int.in_dll(library, "calls").value)"""
    assert installed.run(code) == f"{V3} 2"


@pytest.mark.parametrize("level", [V1, V3])
def test_code_outside_the_wheel_can_link_to_a_library(installed, tmp_path, level):
    """A resolver then calls dlopen amid the loader's work. glibc does not promise that works."""
    libs = installed.site / "pkg/libs"
    source = (
        "const char *helper_level(void); extern int calls; int call(void) { return"
        " helper_level()[8] + calls; }"
    )
    link = [
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        f"-L{libs}",
        "-lhelper",
        f"-Wl,-rpath,{libs}",
        "-o",
        tmp_path / "o.so",
    ]
    subprocess.run(link, input=source.encode(), check=True)
    code = f"import ctypes; print(chr(ctypes.CDLL('{tmp_path}/o.so').call() - 1))"
    assert installed.run(code, ALLWHEEL_LEVEL=level) == level[8]


def test_a_library_with_symbol_versions_stays_at_the_baseline(built, installed):
    assert installed.run(f"{LOAD}\nprint(load('libversioned.so').helper_level().decode())") == V1
    assert "pkg/libs/libversioned.so" in [each.subject for each in built.findings("kept-baseline")]


def test_a_program_stays_at_the_baseline_and_keeps_its_run_bit(installed):
    assert (
        subprocess.run(installed.site / "pkg/tool", capture_output=True, text=True).stdout
        == f"{V1} {V1}"
    )


def test_a_grafted_library_is_stored_once(built):
    assert len([name for name in built.names if "libgomp" in name]) == 1
    assert [each.kind for each in built.report.binaries if "libgomp" in each.path] == ["grafted"]


def test_other_files_come_from_the_lowest_level_and_a_difference_is_reported(built, installed):
    assert (installed.site / "pkg/notes.txt").read_text() == "0\n"
    assert "pkg/notes.txt" in built.message("levels-differ")


def test_a_binary_outside_site_packages_cannot_use_a_grafted_library(tmp_path):
    script = """
    mkdir -p out/tiny-1.0.data/data/lib
    cc $SHARED tiny.c -o out/tiny$SUFFIX
    cc $SHARED -fopenmp parallel.c -o out/tiny-1.0.data/data/lib/libparallel.so
    """
    with pytest.raises(
        BuildError, match=r"data/lib/libparallel\.so .* libgomp.* exclude-libraries"
    ):
        build(script_project(tmp_path / "tiny", script, FILES), levels=[V1])


def test_a_wheel_of_only_a_ctypes_library_is_proven_on_each_level(tmp_path):
    script = (
        "mkdir -p out/pkg/libs; touch out/pkg/__init__.py; cc $SHARED helper.c -o"
        " out/pkg/libs/libhelper.so"
    )
    test = f"{LOAD}\nprint(load('libhelper.so').helper_level().decode())"
    project = script_project(
        tmp_path / "tiny", script, {"helper.c": HELPER.replace("__thread", ""), "test.py": test}
    )
    built = build(project, emulate=True, test_command="python {project}/test.py")
    assert [event.text for event in built.events if event.text in (V1, V3)] == [V1, V3, V1, V3]
    assert [level.emulated.outcome for level in built.report.levels] == ["tested", "tested"]


def test_binaries_stay_at_the_baseline_with_the_files_that_follow_their_level(tmp_path):
    script = """
        for name in tiny other; do cc $SHARED $name.c -o out/$name$SUFFIX; done
        echo "import tiny; WIDE = $(cc -dM -E -xc /dev/null | grep -c AVX2)" > out/wrapper.py
    """
    files = {
        "other.c": c_module("other"),
        "out/steady.h": '#include <sys/types.h>\n#include "internal/pycore_gc.h"\n',
    }
    report = build(script_project(tmp_path / "generated", script, files)).report
    assert [each.path.partition(".")[0] for each in report.binaries if each.variants] == ["other"]

    files["out/block.h"] = "#ifdef __AVX__\n#define ALIGNMENT 32\n#endif\n"
    report = build(script_project(tmp_path / "header", script, files)).report
    assert [level.name for level in report.levels] == [V1]
    assert {each.code: each.effect for each in report.findings}["public-layout"] == "note"

"""One wheel with each use of a binary that a forwarder must serve or leave to an ordinary file."""

import subprocess
from textwrap import dedent

import pytest

from support.building import V1, V3, build
from support.projects import COMPILED_LEVEL, c_module, script_project

pytestmark = pytest.mark.slow

SCRIPT = """
mkdir -p out/pkg/plugins out/pkg/apart out/tiny-1.0.data/data/lib outside
touch out/pkg/__init__.py
library() {
    source=$1; file=$2; shift 2
    cc $SHARED $source -Wl,-soname,${file##*/} -o out/$file "$@"
}
module() { name=$1; shift; cc $SHARED $name.c -o out/pkg/$name$SUFFIX "$@"; }
HERE='-Wl,-rpath,$ORIGIN'

library core.c pkg/libcore.so.1
module host out/pkg/libcore.so.1 $HERE
library apart.c pkg/apart/libapart.so
module preloading out/pkg/apart/libapart.so
library steady.c pkg/libsteady.so
module overriding out/pkg/libsteady.so $HERE

library counter.c pkg/plugins/counter.so
library counter.c pkg/model.bin
library counter.c tiny-1.0.data/data/lib/libprefixed.so
library clones.c pkg/libclones.so
library needy.c pkg/libneedy.so
cc $SHARED gl.c -Wl,-soname,libGL.so.1 -o outside/libGL.so.1
library needy.c pkg/libbackend.so outside/libGL.so.1
c++ $SHARED shapes.cpp -static-libstdc++ -o out/pkg/libshapes.so

c++ $SHARED -fno-gnu-unique constant.cpp -Wl,-soname,libconstant.so -o out/pkg/libconstant.so
c++ $SHARED -fno-gnu-unique varying.cpp -Wl,-soname,libvarying.so -o out/pkg/libvarying.so
c++ $SHARED -fno-gnu-unique inlines.cpp out/pkg/libvarying.so out/pkg/libconstant.so $HERE \\
    -o out/pkg/inlines$SUFFIX
module registering
module hushed
library deep.c pkg/libdeep.so -fuse-ld=gold

library counter.c pkg/libengine.so
library extra.c pkg/libextra.so out/pkg/libengine.so $HERE
cc program.c out/pkg/libengine.so $HERE -ldl -o out/pkg/program
echo 'V1 { global: *; };' > versions
library block.c pkg/libblock.so -Wl,--version-script=versions
module layout out/pkg/libblock.so $HERE
module capsules
library allocator.c pkg/liballocator.so
library threads.c pkg/libthreads.so
library counter.c pkg/libcopied.so
cp block.h out/pkg/
echo "$PWD/data" > out/pkg/built_in.txt
"""
BLOCK = """
#ifdef __AVX__
struct block { int tag; _Alignas(32) int first; };
#else
struct block { int tag; _Alignas(16) int first; };
#endif
"""
CAPSULE = 'void *capsule(void) { return PyCapsule_New("", NULL, NULL); }'
INLINES = "__attribute__((noipa)) inline int &registry() { static int value; return value; }"


def library(code):
    return f"{COMPILED_LEVEL}\n{code}\nconst char *level(void) {{ return COMPILED_LEVEL; }}"


def overridable(name):
    """As with BLAS's error handler, the module's own definition wins over the library's."""
    return (
        f'const char *{name}_who(void) {{ return "library"; }} const char *{name}(void) {{ return'
        f" {name}_who(); }}"
    )


def overriding(module, name):
    code = f"const char *{name}(void); const char *{name}_who(void) {{ return COMPILED_LEVEL; }}"
    return c_module(module, code=code, level=f"{name}()")


FILES = {
    "core.c": (
        f"{COMPILED_LEVEL}\n{overridable('core')} const char *core_level(void) {{ return"
        " COMPILED_LEVEL; }"
    ),
    "host.c": overriding("host", "core"),
    "apart.c": f"{COMPILED_LEVEL}\nconst char *apart(void) {{ return COMPILED_LEVEL; }}",
    "preloading.c": c_module("preloading", code="const char *apart(void);", level="apart()"),
    "steady.c": overridable("steady"),
    "overriding.c": overriding("overriding", "steady"),
    "counter.c": library("static int steps; int advance_once(void) { return ++steps; }"),
    "clones.c": library(
        '__attribute__((target_clones("default", "avx2"))) int cloned(void) { return 42; }'
    ),
    "gl.c": "int glGetError(void) { return 0; }",
    "needy.c": library("int glGetError(void); int draw(void) { return glGetError(); }"),
    "shapes.cpp": f"""#include <string>\n{COMPILED_LEVEL}
inline int &shared() {{ static int value = 7; return value; }}
std::string describe() {{ return COMPILED_LEVEL + std::to_string(shared()); }}""",
    "block.h": BLOCK,
    "block.c": '#include "block.h"\nint first_of(struct block *block) { return block->first; }',
    "layout.c": c_module(
        "layout",
        code=(
            '#include "block.h"\nint first_of(struct block *); static struct block block = {1,'
            f" 42}}; {CAPSULE}"
        ),
        level='first_of(&block) == 42 ? COMPILED_LEVEL : "wrong"',
    ),
    "capsules.c": c_module(
        "capsules", code='void *take(void) { return PyCapsule_Import("pkg.layout.api", 0); }'
    ),
    "constant.cpp": f'{INLINES} extern "C" int bump() {{ return ++registry(); }}',
    "varying.cpp": (
        f'{INLINES} {COMPILED_LEVEL} extern "C" auto vary() {{ ++registry(); return'
        " COMPILED_LEVEL; }"
    ),
    "inlines.cpp": c_module(
        "inlines",
        code=f'{INLINES} extern "C" int bump(); extern "C" const char *vary();',
        level='bump() == registry() ? vary() : "two registries"',
    ),
    "registering.c": c_module(
        "registering",
        code="__attribute__((constructor)) static void announce(void) { puts(COMPILED_LEVEL); }",
    ),
    "hushed.c": c_module("hushed", code="__thread int last_error;"),
    "deep.c": library(
        'const char *Py_GetPlatform(void) { return "own"; } const char *ask(void) { return'
        " Py_GetPlatform(); }"
    ),
    "extra.c": library("int advance_once(void); int extra(void) { return advance_once(); }"),
    "program.c": """#include <dlfcn.h>
int advance_once(void);
int main(int n, char **v) { return advance_once() && !dlopen(v[1], RTLD_NOW); }""",
    "allocator.c": library(
        "void *__libc_malloc(unsigned long); void *malloc(unsigned long n) { return"
        " __libc_malloc(n); }"
    ),
    "threads.c": library("__thread int per_thread = 7;"),
}
PRELUDE = """
import _ctypes, ctypes, os, pathlib, pkg, shutil, sys
HERE = pathlib.Path(pkg.__path__[0])
def load(name, **more): return ctypes.CDLL(str(HERE / name), **more)
def text(function): function.restype = ctypes.c_char_p; return function().decode()
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = script_project(tmp_path_factory.mktemp("faithful") / "tiny", SCRIPT, FILES)
    # The tests load only a library below the prefix, which must count as the wheel's.
    test = "python -c 'import ctypes, sys; ctypes.CDLL(sys.prefix + \"/lib/libprefixed.so\")'"
    options = {
        "keep_baseline": ["*/libcopied.so", "misspelt"],
        "exclude_libraries": ["libapart.so"],
    }
    options["accept"] = ["public-layout"]
    return build(project, emulate=True, emulated_tests=False, **options, test_command=test)


@pytest.fixture(scope="module")
def installed(built):
    return built.install()


@pytest.fixture
def run(installed):
    return lambda code, **variables: installed.run(PRELUDE + dedent(code), **variables)


def test_outside_code_finds_a_loaded_library_by_its_soname(installed, run, tmp_path):
    source = b"const char *core_level(void); const char *ask(void) { return core_level(); }"
    link = [
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-xnone",
        installed.site / "pkg/libcore.so.1",
        "-o",
        tmp_path / "a.so",
    ]
    subprocess.run(link, input=source, check=True)
    assert run(f"import pkg.host; print(text(load('{tmp_path}/a.so').ask))") == V3


def test_a_variant_starts_with_the_name_of_its_file(run):
    code = (
        "import pkg.host; print(*{line.split('/')[-1] for line in open('/proc/self/maps') if"
        " 'libcore' in line})"
    )
    assert sorted(run(code).split()) == ["libcore.so.1", f"libcore.so.1.{V3}"]


def test_a_search_for_libraries_finds_what_the_project_built(run):
    assert run("print(*(path.name for path in (HERE / 'plugins').glob('*.so')))") == "counter.so"


@pytest.mark.parametrize("level", [V1, V3])
def test_a_dependency_is_reachable_through_the_module(run, level):
    assert (
        run("import pkg.host as m; print(text(load(m.__file__).core_level))", ALLWHEEL_LEVEL=level)
        == level
    )


def test_a_dependency_that_does_not_vary_is_reachable_too(run):
    assert run("import pkg.overriding as m; print(text(load(m.__file__).steady))") == V3


@pytest.mark.parametrize("flags", ["os.RTLD_NOW", "os.RTLD_LAZY", "os.RTLD_NOW | os.RTLD_GLOBAL"])
@pytest.mark.parametrize("module", ["host", "overriding"])
def test_a_library_still_binds_to_the_symbols_of_its_module(run, module, flags):
    assert run(f"sys.setdlopenflags({flags}); import pkg.{module} as m; print(m.level())") == V3


def test_a_global_module_shares_the_symbols_of_its_dependencies(run):
    code = (
        "sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL); import pkg.host;"
        " print(text(ctypes.CDLL(None).core_level))"
    )
    assert run(code) == V3


def test_a_library_that_the_package_loads_first_serves_a_module_with_no_search_path(run):
    assert run("load('apart/libapart.so'); import pkg.preloading as m; print(m.level())") == V3


@pytest.mark.parametrize(
    ("name", "cause"), [("libbackend.so", "libGL.so.1"), ("libneedy.so", "glGetError")]
)
def test_a_missing_library_or_symbol_is_an_error_that_can_be_caught(run, tmp_path, name, cause):
    (tmp_path / "libGL.so.1").touch()
    code = f"try: load({name!r})\nexcept OSError as error: print(error)"
    assert cause in run(code, LD_LIBRARY_PATH=str(tmp_path))


def test_a_module_and_its_libraries_share_an_inline_functions_variable(run):
    assert run("import pkg.inlines as m; print(m.level())") == V3


def test_opening_a_module_runs_its_constructors(run):
    assert run("load(next(HERE.glob('registering.*.so')))") == V3


def test_a_modules_own_thread_local_variable_costs_it_no_level(run):
    assert run("import pkg.hushed as m; print(m.level())") == V3


@pytest.mark.parametrize(("mode", "answer"), [("0", "linux"), ("os.RTLD_DEEPBIND", "own")])
def test_a_library_binds_as_deeply_as_it_was_asked_to(run, mode, answer):
    assert (
        run(f"deep = load('libdeep.so', mode={mode}); print(text(deep.ask), text(deep.level))")
        == f"{answer} {V3}"
    )


def test_pyinstaller_finds_a_folder_of_libraries_through_its_package(installed):
    assert (
        f"pkg/plugins/counter.so.{V3}"
        in (installed.site / "_allwheel_tiny/hook-pkg.py").read_text()
    )


def test_unloading_resets_a_library(run):
    code = """
    for _ in range(3):
        library = load("plugins/counter.so")
        print(library.advance_once(), text(library.level))
        _ctypes.dlclose(library._handle)
    """
    assert run(code).split() == ["1", V3] * 3


def test_a_library_keeps_to_the_level_that_a_module_took(run):
    assert (
        run(
            f"import pkg.host; os.environ['ALLWHEEL_LEVEL'] = '{V1}';"
            " print(text(load('model.bin').level))"
        )
        == V3
    )


def test_a_library_can_be_preloaded(installed, run):
    assert (
        run(
            "print(text(ctypes.CDLL(None).level))", LD_PRELOAD=str(installed.site / "pkg/model.bin")
        )
        == V3
    )


def test_a_copied_forwarder_names_the_option_that_lets_it_be_copied(
    built, installed, run, tmp_path
):
    copy = f"print(text(load(shutil.copy(HERE / '%s', '{tmp_path}')).level))"
    assert "keep-baseline" in installed.attempt(PRELUDE + copy % "model.bin").stderr
    assert run(copy % "libcopied.so") == V1
    assert "pkg/libcopied.so" in [each.subject for each in built.findings("kept-baseline")]
    assert [each.subject for each in built.findings("unused-pattern")] == ["misspelt"]


def test_a_librarys_own_ifunc_and_unique_symbols_resolve(run):
    code = (
        "print(load('libclones.so').cloned(), ctypes.c_int.in_dll(load('libshapes.so'),"
        " '_ZZ6sharedvE5value').value)"
    )
    assert run(code) == "42 7"


def test_the_cxx_runtime_is_not_forwarded(installed):
    def exports(name):
        return subprocess.check_output(
            ["nm", "-DC", "--defined-only", installed.site / "pkg" / name], text=True
        )

    assert "std::__throw_length_error" in exports(f"libshapes.so.{V1}")
    assert "describe" in exports("libshapes.so")
    assert " std::" not in exports("libshapes.so")


def test_a_library_below_the_prefix_has_levels_and_is_tested(built, run):
    assert run("print(text(load(sys.prefix + '/lib/libprefixed.so').level))") == V3
    assert [level.native.outcome for level in built.report.levels] == ["tested", "tested"]


def test_what_a_forwarder_cannot_carry_stays_with_all_that_shares_its_layouts(built, run):
    reasons = {
        each.path.split("/")[1].split(".")[0]: each.baseline_reason
        for each in built.report.binaries
    }
    assert {
        name: reason.split(" (")[0].split(" pkg/")[0] for name, reason in reasons.items() if reason
    } == {
        "libblock": "it has symbol versions",
        "layout": "it may share data layouts with",
        "capsules": "it may share data layouts with",
        "liballocator": "it stands in for functions of the C library",
        "libthreads": "it exports thread-local variables",
        "libextra": "the program",
        "libengine": "it may share data layouts with",
        "libcopied": "keep-baseline names it",
    }
    assert (
        run("import pkg.layout, pkg.capsules; print(pkg.layout.level(), pkg.capsules.level())")
        == f"{V1} {V1}"
    )
    assert run("print(ctypes.c_int.in_dll(load('libthreads.so'), 'per_thread').value)") == "7"


def test_an_allocator_can_be_preloaded(installed, run):
    assert (
        run(
            "print(text(ctypes.CDLL(None).level))",
            LD_PRELOAD=str(installed.site / "pkg/liballocator.so"),
        )
        == V1
    )


def test_a_header_that_can_follow_the_level_had_to_be_accepted(built):
    (finding,) = built.findings("public-layout")
    assert (finding.subject, finding.accepted_by) == ("pkg/block.h", "user")


def test_a_path_of_the_build_draws_a_warning(built):
    assert ": pkg/built_in.txt." in built.message("build-path")

"""The shim sees every compile, and gives each its level."""

import shutil
import sysconfig

import pytest

from allwheel._errors import BuildError
from support.building import CHECK_LEVEL, V1, V2, V3, build
from support.needs import need
from support.projects import BUILD_TINY, c_module, script_project

pytestmark = pytest.mark.slow

FUSING = {
    "code": "volatile double a = 0.1, b = 10, c = -1;",
    "level": 'a * b + c ? "fused" : "apart"',
}
WAYS = {
    "by_cc": "cc",
    "by_gcc": "gcc",
    "by_gxx": "g++ -xc",
    "by_clang": "clang -Werror",
    "by_triplet": "x86_64-linux-gnu-gcc",
    "by_sysconfig": sysconfig.get_config_var("CC"),
    "by_variable": "$CC",
    "behind_ccache": "ccache gcc",
    "native": "gcc -march=native -mtune=native",
    "below": "gcc -march=x86-64",
    "response_file": "gcc @flags.rsp",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    for program in ("clang", "ccache", "x86_64-linux-gnu-gcc"):
        need(program)
    ways = {**WAYS, "unseen": shutil.which("gcc")}
    script = "\n".join(
        f"{command} $SHARED {name}.c -o out/{name}$SUFFIX" for name, command in ways.items()
    )
    files = {f"{name}.c": c_module(name) for name in ways}
    files |= {"flags.rsp": "'-DTEXT=two words' @nested.rsp", "nested.rsp": "-march=native"}
    project = script_project(
        tmp_path_factory.mktemp("compilers") / "tiny", f"{script}\n{BUILD_TINY}", files, **FUSING
    )
    return build(project, environment=f"CC={shutil.which('gcc')}")


@pytest.mark.parametrize("level", [V1, V3])
def test_every_way_to_call_a_compiler_gets_the_level(built, level):
    code = f"print({{name: __import__(name).level() for name in {list(WAYS)}}})"
    assert built.install().run(code, ALLWHEEL_LEVEL=level) == str(dict.fromkeys(WAYS, level))


def test_a_binary_that_the_shim_never_saw_is_named(built):
    (unseen,) = [binary.path for binary in built.report.binaries if not binary.seen_by_shim]
    assert unseen.startswith("unseen.")
    assert unseen in built.message("unseen-binary")


def test_the_report_has_the_compilers_and_the_flags_changed(built):
    changes = {
        (change.action, change.flag): change.files for change in built.report.levels[1].flags
    }
    assert changes["replaced", "-march=native"] == ["native.c", "response_file.c"]
    assert {("added", "-mavx2"), ("added", "-ffp-contract=off"), ("added", "-g0")} <= changes.keys()
    assert any("clang" in compiler for compiler in built.report.compilers)


def test_multiply_and_add_are_fused_only_on_request(built, tmp_path):
    code = "import tiny; print(tiny.level())"
    assert built.install().run(code, ALLWHEEL_LEVEL=V3) == "apart"
    asked = build(script_project(tmp_path / "tiny", **FUSING), fp_contract=True).install()
    assert [asked.run(code, ALLWHEEL_LEVEL=level) for level in (V1, V3)] == ["apart", "fused"]


def test_a_flag_on_everything_is_refused_with_advice_that_works(tmp_path):
    project = script_project(tmp_path / "tiny", f"{BUILD_TINY} -msse4.2 -mavx2")
    with pytest.raises(BuildError) as refusal:
        build(project, levels=(V1, V2, V3))
    message = str(refusal.value)
    assert "-msse4.2 -mavx2" in message
    assert "tiny.c" in message
    assert message.index(f"features: --levels {V3}\n") < message.index(
        f"--levels {V2} --levels {V3} --drop-flags=-mavx2"
    )
    assert "can change results" in message
    built = build(
        project,
        levels=(V2, V3),
        drop_flags=["-mavx2"],
        test_command=CHECK_LEVEL,
    )
    assert ("dropped", "-mavx2") in [
        (change.action, change.flag) for change in built.report.levels[0].flags
    ]


def test_a_project_with_its_own_dispatch_keeps_its_flags_and_its_guarded_module(tmp_path):
    wide = (
        'const char *wide(void) { __asm__ volatile("vzeroupper"); return __AVX2__ ? "wide" : 0; }'
    )
    script = """
    mkdir out/pkg; cp guard.py out/pkg/__init__.py
    cc $SHARED -c -mavx2 wide.c
    cc $SHARED tiny.c wide.o -o out/pkg/tiny$SUFFIX
    cc $SHARED -mavx2 fast.c -o out/pkg/fast$SUFFIX
    """
    files = {
        "wide.c": wide,
        "fast.c": c_module(
            "fast", code='__attribute__((constructor)) void go(void) { __asm__("vzeroupper"); }'
        ),
        "guard.py": "from . import tiny\nif tiny.level() == 'wide':\n    from . import fast\n",
    }
    level = '__builtin_cpu_supports("avx2") ? wide() : "narrow"'
    code = "const char *wide(void), *varies = COMPILED_LEVEL;"
    project = script_project(tmp_path / "tiny", script, files, code=code, level=level)
    report = build(project, emulate=True, test_command="python -c 'import pkg'").report
    fast, tiny = report.binaries
    assert (fast.guarded_levels, tiny.guarded_levels) == ([V1], [])
    assert tiny.features_above_level == {V1: ["AVX"]}
    assert [
        each.files for each in report.levels[0].flags if each.action == "kept above the level"
    ] == [["fast.c", "wide.c"]]
    assert [level.emulated.outcome for level in report.levels] == ["tested", "tested"]
    assert report.warnings == []


def test_a_project_that_needs_a_level_is_told_which_and_then_fails_cleanly_on_old_cpus(tmp_path):
    project = script_project(
        tmp_path / "tiny", code='#ifndef __AVX2__\n#error "needs AVX2"\n#endif'
    )
    with pytest.raises(
        BuildError, match=f"(?s)compile failed on {V1}.*needs AVX2.*set --levels {V3}\\."
    ):
        build(project)
    installed = build(project, levels=[V3]).install()
    error = installed.attempt("import tiny", cpu="SandyBridge").stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    assert (
        f"needs a CPU of level {V3}, and this one lacks FMA, MOVBE, F16C, BMI1, AVX2, BMI2, LZCNT."
        in error
    )
    assert installed.run("import tiny; print(tiny.level())", ALLWHEEL_LEVEL=V1) == V3


@pytest.mark.parametrize(
    ("script", "broken"),
    [
        (f"{BUILD_TINY} || touch out/tiny.py", "#error always"),
        (
            f"cc $SHARED other.c -o out/other$SUFFIX; {BUILD_TINY} || true",
            "#ifdef __AVX2__\n#error here\n#endif",
        ),
    ],
    ids=["on all levels", "on one level, beside another module"],
)
def test_a_fall_back_to_pure_python_is_an_error(tmp_path, script, broken):
    project = script_project(tmp_path / "tiny", script, {"other.c": c_module("other")}, code=broken)
    with pytest.raises(
        BuildError, match=r"tiny\.c did not compile, and the build fell back to pure Python"
    ):
        build(project)


def test_a_module_that_one_level_lacks_is_an_error(tmp_path):
    script = (
        f"{BUILD_TINY}; if cc -dM -E tiny.c $SHARED | grep -q __AVX2__; then cp out/tiny$SUFFIX"
        " out/extra$SUFFIX; fi"
    )
    with pytest.raises(BuildError, match=f"extra.* was built for {V3} but not for {V1}"):
        build(script_project(tmp_path / "tiny", script))

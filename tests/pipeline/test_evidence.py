"""A run counts only for the files that it loaded and the CPU that it saw."""

import pytest

from allwheel._cpu.levels import levels_of
from allwheel._errors import BuildError
from allwheel._pipeline import local_build
from support.building import AVX2, V1, V3, build
from support.needs import need_level
from support.projects import c_module, script_project

pytestmark = pytest.mark.slow

WIDE = f'const char *wide(void) {{ {AVX2}; return "wide"; }}'
SET_FLUSH = "_mm_setcsr(_mm_getcsr() | 0x8040)"


def test_a_higher_levels_tests_do_not_vouch_for_the_baseline(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_EMULATION_SECONDS", "5")
    project = script_project(tmp_path / "tiny", code=WIDE, level="wide()")
    command = "grep -q avx2 /proc/cpuinfo || sleep 600; python -c 'import tiny; tiny.level()'"
    with pytest.raises(BuildError, match=rf"\.{V1} holds AVX2.*--accept unguarded-instructions"):
        build(project, emulate=True, test_command=command)


def build_with_dependency(folder, instruction, **project):
    """The tests open a library outside the wheel, which runs the instruction."""
    files = {
        "picky.c": (
            f'__attribute__((constructor)) void start(void) {{ __asm__("{instruction} %xmm0,'
            ' %xmm0"); }'
        ),
        "t.py": "import ctypes, sys, tiny; ctypes.CDLL(sys.prefix + '/picky.so'); tiny.level()",
    }
    options = {
        "before_test": "cc -shared -fPIC picky.c -o $VIRTUAL_ENV/picky.so",
        "test_sources": ["t.py"],
    }
    return build(
        script_project(folder, files=files, **project),
        emulate=True,
        levels=[V1],
        test_command="python t.py",
        **options,
    )


def test_a_baseline_that_a_dependency_rules_out_is_tested_on_the_next_cpu(tmp_path):
    with pytest.raises(
        BuildError, match=f"emulate failed on {V1}: on an emulated Nehalem.*needs AVX2"
    ):
        build_with_dependency(tmp_path / "tiny", "pmulld", code=WIDE, level="wide()")


@pytest.mark.full
def test_a_dependency_that_needs_only_sse3_gets_it_and_the_report_says_so(tmp_path):
    run = build_with_dependency(tmp_path / "tiny", "haddps").report.levels[0].emulated
    assert (run.outcome, run.cpu, run.note.startswith("with SSE3, since")) == (
        "tested",
        "Opteron_G1",
        True,
    )


def test_a_package_that_reads_cpuinfo_sees_the_emulated_cpu(tmp_path):
    need_level(V3)
    test = """
        import subprocess, tiny
        text = open("/proc/cpuinfo").read()
        for_a_child = subprocess.check_output(["cat", "/proc/cpuinfo"], text=True)
        assert for_a_child.count("avx2") == text.count("avx2")
        if "avx2" in text.split():
            tiny.level()
    """
    project = script_project(tmp_path / "tiny", files={"t.py": test}, code=WIDE, level="wide()")
    built = build(
        project, emulate=True, levels=[V1], test_command="python t.py", test_sources=["t.py"]
    )
    assert built.report.levels[0].emulated.outcome == "tested"

    steps = [
        (event.kind, event.level, event.text) for event in built.events if event.stage == "verify"
    ]
    assert [step for step in steps if step[0] == "passed"] == [
        ("passed", V1, "tested"),
        ("passed", None, ""),
    ]


@pytest.mark.full
def test_tests_that_list_processes_still_run_under_emulation(tmp_path):
    command = "python -c \"import os, tiny; assert 'self' in os.listdir('/proc')\""
    (level,) = build(
        script_project(tmp_path / "tiny"), emulate=True, levels=[V1], test_command=command
    ).report.levels
    assert level.emulated.outcome == "tested"


def test_only_the_binaries_that_flush_subnormals_are_named(tmp_path):
    on_load = (
        "#include <xmmintrin.h>\n__attribute__((constructor)) static void start(void) {"
        f" {SET_FLUSH}; }}"
    )
    create = (
        f"#undef PyModule_Create\n#define PyModule_Create(d) ({SET_FLUSH}, PyModule_Create2(d, 3))"
    )
    on_import = f"#include <xmmintrin.h>\n{create}"
    files = {
        "a.c": c_module("a"),
        "b.c": c_module("b", code=on_load),
        "c.c": c_module("c", code="char *word(void);", level="word()"),
        "d.c": c_module("d", code=on_import),
        "word.c": f'{on_load}\nchar *word(void) {{ return ""; }}',
    }
    script = """
        mkdir out/pkg; echo 'from . import a, b, c, d' > out/pkg/__init__.py
        cc $SHARED word.c -o out/pkg/libword.so -Wl,-soname,libword.so
        for name in a b d; do cc $SHARED $name.c -o out/pkg/$name$SUFFIX; done
        cc $SHARED c.c -o out/pkg/c$SUFFIX -Lout/pkg -lword '-Wl,-rpath,$ORIGIN'
    """
    built = build(script_project(tmp_path / "tiny", script, files), levels=[V1])
    assert built.codes == {"as-the-reference", "no-tests"}
    assert "Importing pkg.b, pkg.d, pkg/libword.so makes" in built.message("as-the-reference")


def test_a_checksum_is_not_taken_for_seconds(tmp_path):
    command = "python -c 'import tiny; print(7000)'"
    built = build(script_project(tmp_path / "tiny"), benchmark_command=command)
    assert built.report.levels[1].gain.ratio != 1
    (finding,) = built.findings("not-timed")
    # A report is public, and what the command prints can be private.
    assert (finding.subject, "7000" in finding.message) == ("seconds", False)


def test_a_benchmark_that_never_loads_the_wheel_leaves_out_no_level(tmp_path, monkeypatch):
    need_level(V3)
    monkeypatch.setattr(local_build, "runnable_levels", lambda _: levels_of("x86_64")[:2])
    built = build(script_project(tmp_path / "tiny"), levels=(), benchmark_command="echo 0.001")
    assert [level.gain for level in built.report.levels] == [None, None]
    assert "levels" in [each.subject for each in built.findings("not-timed")]

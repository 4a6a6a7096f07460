"""Planted faults are caught, and gaps in the proof are reported as gaps."""

import subprocess

import pytest

from allwheel._cpu.levels import levels_of
from allwheel._errors import BuildError, InputError
from allwheel._pipeline import local_build
from support.building import AVX2, CHECK_LEVEL, V1, V2, V3, build
from support.projects import BUILD_TINY, c_module, script_project

pytestmark = pytest.mark.slow

CALL = "python -c 'import tiny; print(tiny.level())'"
REAL_CPU = '__builtin_cpu_supports("avx2") ? "new" : "old"'


def test_a_test_that_fails_on_one_level_fails_the_build(tmp_path):
    command = f"python -c \"import tiny; assert tiny.level() != '{V3}', 'planted'\""
    with pytest.raises(BuildError) as failure:
        build(script_project(tmp_path / "tiny"), test_command=command)
    assert (failure.value.stage, failure.value.level) == ("verify", V3)
    assert failure.value.log_tail.endswith("AssertionError: planted")
    assert not list((tmp_path / "tiny-wheels").iterdir())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("true", "never loaded the installed wheel"),
        (f"ALLWHEEL_LEVEL={V3} {CALL}", f"loaded {V3} instead"),
    ],
)
def test_a_run_counts_only_if_its_level_loaded(tmp_path, command, message):
    with pytest.raises(BuildError, match=f"verify failed on {V1}: test-command {message}"):
        build(script_project(tmp_path / "tiny"), test_command=command)


def test_avx2_in_a_static_constructor_is_named(tmp_path):
    project = script_project(
        tmp_path / "tiny", code=f"__attribute__((constructor)) void start(void) {{ {AVX2}; }}"
    )
    with pytest.raises(
        BuildError, match=f"Opteron_G1, tiny.*so.{V1} .* on 'vpaddd .*', which needs AVX2"
    ):
        build(project, emulate=True, levels=[V1])


@pytest.fixture
def with_prebuilt_avx2(tmp_path):
    project = script_project(
        tmp_path / "tiny", f"{BUILD_TINY} libfast.a", code="char *fast(void);", level="fast()"
    )
    source = f'char *fast(void) {{ {AVX2}; return "fast"; }}'
    subprocess.run(
        "cc -fPIC -xc -c - -o f.o; ar rc libfast.a f.o",
        input=source.encode(),
        shell=True,
        cwd=project,
    )
    return project


@pytest.mark.full
def test_avx2_in_a_prebuilt_library_is_caught_by_emulated_tests_under_pytest(with_prebuilt_avx2):
    (with_prebuilt_avx2 / "test_it.py").write_text("import tiny\ndef test_it(): tiny.level()")
    with pytest.raises(
        BuildError, match=f"emulate failed on {V1}.*Illegal instruction.*needs AVX2"
    ):
        build(
            with_prebuilt_avx2,
            emulate=True,
            levels=[V1],
            test_command="pytest",
            test_requires=["pytest"],
            test_sources=["test_it.py"],
        )


def test_avx2_in_a_prebuilt_library_is_caught_by_the_audit_without_tests(with_prebuilt_avx2):
    with pytest.raises(BuildError, match=r"AVX2 instructions.*--accept unguarded-instructions"):
        build(with_prebuilt_avx2, levels=[V1])


def test_a_result_that_differs_by_level_is_shown(tmp_path):
    with pytest.raises(BuildError) as failure:
        build(script_project(tmp_path / "tiny"), compare_command=f"echo same; {CALL}")
    assert failure.value.cause.endswith(f"--- {V1}\n+++ {V3}\n@@ line 2 @@\n-{V1}\n+{V3}")


def test_a_result_that_differs_by_chance_is_not_blamed_on_a_level(tmp_path):
    with pytest.raises(BuildError, match="prints something else each time"):
        build(script_project(tmp_path / "tiny"), compare_command=f"date +%N; {CALL}")


CHILD_OF_UNITTEST = """
    import subprocess, sys, unittest
    class Cpu(unittest.TestCase):
        def test_child(self):
            subprocess.run([sys.executable, "-c", "import note"], check=True)
        @unittest.skip("")
        def test_skipped(self): pass
"""
WORKER_OF_XDIST = """
    import pytest
    def test_worker(): import note
    @pytest.mark.skip
    def test_skipped(): pass
"""


@pytest.mark.parametrize(
    ("command", "test", "requires"),
    [
        pytest.param("python -m unittest test_cpu", CHILD_OF_UNITTEST, [], id="subprocess"),
        pytest.param(
            "pytest -n 1 test_cpu.py",
            WORKER_OF_XDIST,
            ["pytest-xdist"],
            id="xdist",
            marks=pytest.mark.full,
        ),
    ],
)
def test_children_of_a_shell_script_and_of_python_see_the_emulated_cpu(
    tmp_path, monkeypatch, command, test, requires
):
    monkeypatch.setenv("ALLWHEEL_EMULATION_SECONDS", "600")
    note = (
        f"import tiny; print(tiny.level(), file=open({str(tmp_path / 'seen')!r}, 'a'), flush=True)"
    )
    files = {"run.sh": command, "test_cpu.py": test, "note.py": note}
    project = script_project(tmp_path / "tiny", files=files, level=REAL_CPU)
    options = {"test_requires": requires, "test_sources": list(files), "test_command": "sh run.sh"}
    (level,) = build(project, emulate=True, levels=[V1], **options).report.levels
    assert (tmp_path / "seen").read_text().split() == ["new", "old"]
    assert (level.emulated.outcome, level.emulated.passed, level.emulated.skipped) == (
        "tested",
        1,
        1,
    )


def test_tests_that_escape_the_emulator_do_not_count(tmp_path):
    escape = (
        'PYTHONPATH=$(echo $VIRTUAL_ENV/lib/*/site-packages) $(sed -n "s/^home = //p"'
        " $VIRTUAL_ENV/pyvenv.cfg)/python3"
    )
    (level,) = build(
        script_project(tmp_path / "tiny"),
        emulate=True,
        levels=[V1],
        test_command=f"{escape} -c 'import tiny'",
    ).report.levels
    assert level.emulated.outcome == "imported"
    assert "did not load the wheel on the emulated CPU" in level.emulated.note


def test_running_out_of_emulation_time_is_reported_and_not_failed(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_EMULATION_SECONDS", "0.5")
    command = "python -c \"import tiny, time; tiny.level() == 'old' and time.sleep(600)\""
    (level,) = build(
        script_project(tmp_path / "tiny", level=REAL_CPU),
        emulate=True,
        levels=[V1],
        test_command=command,
    ).report.levels
    assert (level.emulated.outcome, level.emulated.note) == (
        "imported",
        "not tested: the budget of 0.5 s for emulation ran out",
    )


def test_a_test_that_fails_only_on_the_old_cpu_fails_the_build(tmp_path):
    command = "python -c \"import tiny; assert tiny.level() == 'new'\""
    with pytest.raises(BuildError, match="passes on newer CPUs"):
        build(
            script_project(tmp_path / "tiny", level=REAL_CPU),
            emulate=True,
            levels=[V1],
            test_command=command,
        )


@pytest.mark.full
def test_a_dependencys_own_limit_does_not_fail_the_wheel(tmp_path):
    script = (
        "mkdir out/pkg; echo import numpy > out/pkg/__init__.py; cc $SHARED tiny.c -o"
        " out/pkg/tiny$SUFFIX"
    )
    old, newer = build(
        script_project(tmp_path / "tiny", script),
        emulate=True,
        levels=[V1, V2],
        test_requires=["numpy>=2.4"],
    ).report.levels
    assert (old.proof, old.emulated.outcome, old.emulated.note) == (
        "native",
        "loaded",
        "numpy itself needs a newer CPU",
    )
    assert newer.proof == "emulated"


def test_a_level_that_cannot_run_is_shipped_only_on_request_and_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(local_build, "runnable_levels", lambda _: levels_of("x86_64")[:1])
    project = script_project(tmp_path / "tiny")
    with pytest.raises(InputError, match=f"No machine here can run {V3}.*ship-untested"):
        build(project)
    built = build(project, emulate=True, ship_untested=True, test_command=CHECK_LEVEL)
    assert [(level.proof, level.differs_from_below) for level in built.report.levels] == [
        ("emulated", None),
        ("not run", True),
    ]
    assert any(name.endswith(f".so.{V3}") for name in built.names)
    assert build(project, levels=()).report.levels_left_out == [
        level.name for level in levels_of("x86_64")[1:]
    ]


def test_a_module_that_only_one_level_cannot_import_fails_even_if_the_tests_pass(tmp_path):
    lacking = '#ifndef __AVX2__\nchar *absent(void);\n#else\n#define absent() ""\n#endif'
    files = {"other.c": c_module("other", code=lacking, level="absent()")}
    project = script_project(
        tmp_path / "tiny", f"{BUILD_TINY}; cc $SHARED other.c -o out/other$SUFFIX", files
    )
    cause = f"verify failed on {V1}: other cannot be imported, though it can on {V3}"
    with pytest.raises(BuildError, match=cause) as failure:
        build(project, test_command=CALL, compare_command=CALL)
    assert f"set --levels {V3}." in failure.value.cause
    # The first fault does not hide that the results differ too.
    assert failure.value.cause.endswith(f"-{V1}\n+{V3}")


def test_a_module_that_needs_a_set_up_to_be_imported_is_still_tested_under_emulation(tmp_path):
    script = (
        "mkdir out/pkg; echo 'import sys; sys.ready' > out/pkg/__init__.py; cc $SHARED tiny.c -o"
        " out/pkg/tiny$SUFFIX"
    )
    command = "python -c 'import sys; sys.ready = True; import pkg.tiny'"
    report = build(
        script_project(tmp_path / "tiny", script), emulate=True, levels=[V1], test_command=command
    ).report
    assert report.levels[0].emulated.outcome == "tested"
    assert ("as-the-reference", "pkg.tiny") in [
        (each.code, each.subject) for each in report.findings
    ]

"""Our wheel must behave as the published one. The planted faults are in v3."""

import re
import shlex

import pytest

from allwheel._errors import BuildError
from support.building import V1, V3, build
from support.projects import BUILD_TINY, c_module, plain_wheel, script_project

pytestmark = pytest.mark.slow

CALL = "python -c 'import tiny; print(tiny.level())'"
LOSSES = f"""
    import atexit, os, pathlib, pytest, tiny, uuid

    IS_OURS = tiny.level() == {V3!r}
    if IS_OURS:
        atexit.register(os.abort)

    def test_fine():
        pass

    @pytest.mark.parametrize("case", ["a b"])
    def test_wrong(case):
        assert not IS_OURS

    @pytest.mark.skipif(IS_OURS, reason="no streaming")
    def test_feature():
        pass

    if not IS_OURS:
        def test_absent():
            pass

    @pytest.mark.parametrize("chance", [str(uuid.uuid4())])
    def test_with_another_name_each_time(chance):
        pass
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return plain_wheel(
        script_project(tmp_path_factory.mktemp("published") / "tiny", level='"published"')
    )


def refusal(project, **options):
    """The items that its flags would accept."""
    with pytest.raises(BuildError) as failure:
        build(project, **options)
    assert failure.value.code == "keep_published", failure.value
    return [
        shlex.split(flag)[0]
        for flag in re.findall(r"To let that pass: --accept (.*)", failure.value.cause)
    ]


def counted(report):
    return {each.code: each.accepted_by for each in report.findings if each.effect != "note"}


def test_each_loss_is_refused_with_the_flag_that_accepts_it(tmp_path, published):
    project = script_project(tmp_path / "tiny", files={"test_it.py": LOSSES})
    options = {"reference": published, "compare_command": CALL}
    items = refusal(project, **options)
    assert items == [
        "test-fails:test_it.py::test_wrong[a b]",
        "test-skips:test_it.py::test_feature",
        "test-skips:test_it.py::test_absent",
        "crash-at-exit",
        f"results-differ:{V3}",
    ]
    report = build(project, accept=items, **options).report
    assert report.verdict == "fit"
    assert counted(report) == dict.fromkeys(
        ["test-fails", "test-skips", "crash-at-exit", "results-differ"], "user"
    )


def test_results_are_compared_with_the_published_wheel_though_all_levels_agree(tmp_path, published):
    options = {"reference": published, "from_source": True, "levels": [V1], "compare_command": CALL}
    assert refusal(script_project(tmp_path / "tiny"), **options) == [f"results-differ:{V1}"]


def test_a_commands_tests_that_skip_only_here_are_a_loss(tmp_path, published):
    test = f"""
        import tiny, unittest
        class Features(unittest.TestCase):
            def test_fine(self): pass
            @unittest.skipIf(tiny.level() == {V3!r}, "no streaming")
            def test_feature(self): pass
    """
    project = script_project(tmp_path / "tiny", files={"test_it.py": test})
    options = {"test_command": "python -m unittest test_it", "test_sources": ["test_it.py"]}
    assert refusal(project, reference=published, **options) == ["test-skips:test-command"]


def test_an_import_is_held_to_the_published_wheels_though_the_command_passes(tmp_path):
    flushing = """
        #include <xmmintrin.h>
        #ifdef __AVX2__
        __attribute__((constructor)) static void start(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
        #endif
    """
    files = {"other.c": c_module("other"), "init.py": f"import tiny; assert tiny.level() != {V3!r}"}
    script = (
        f"{BUILD_TINY}; mkdir out/pkg; cp init.py out/pkg/__init__.py; cc $SHARED other.c -o"
        " out/pkg/other$SUFFIX"
    )
    theirs, ours = (
        script_project(tmp_path / name, script, files, code=flushing) for name in ("theirs", "tiny")
    )
    items = refusal(ours, reference=plain_wheel(theirs), test_command=CALL, from_source=True)
    assert items == ["import-fails:pkg.other", "flush-to-zero"]


@pytest.mark.full
def test_a_test_that_fails_only_under_emulation_counts_unless_the_reference_shares_that(
    tmp_path, published
):
    test = """
        import tiny
        IS_EMULATED = "avx2" not in open("/proc/cpuinfo").read()
        def test_fine(): pass
        def test_dislikes_the_emulator(): assert not IS_EMULATED
        def test_ours(): assert not IS_EMULATED or tiny.level() == "published"
    """
    project = script_project(tmp_path / "tiny", files={"test_it.py": test})
    items = refusal(project, reference=published, from_source=True, levels=[V1], emulate=True)
    assert items == ["test-fails:test_it.py::test_ours"]


@pytest.mark.full
def test_a_test_that_runs_out_of_time_holds_the_wheel(tmp_path, published, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_FOUND_TEST_SECONDS", "18")
    test = (
        "import time, tiny\ndef test_fine(): pass\ndef test_slow(): time.sleep(99 if tiny.level()"
        f" == {V3!r} else 0.4)"
    )
    project = script_project(tmp_path / "tiny", files={"test_it.py": test})
    report = build(project, reference=published).report
    assert (report.verdict, counted(report)) == ("held", {"test-unconfirmed": None})


def test_a_published_wheel_that_cannot_be_installed_and_tests_that_all_skip_hold_the_wheel(
    tmp_path, published
):
    for_another_python = tmp_path / "tiny-1.0-cp27-cp27mu-linux_x86_64.whl"
    for_another_python.write_bytes(published.read_bytes())
    test = (
        "import tiny, unittest\nclass A(unittest.TestCase):\n    def test_it(self):"
        " self.skipTest('no server')"
    )
    options = {
        "test_command": "python -m unittest test_it",
        "test_sources": ["test_it.py"],
    }
    project = script_project(tmp_path / "tiny", files={"test_it.py": test})
    report = build(
        project, reference=for_another_python, from_source=True, levels=[V1], **options
    ).report
    assert (report.verdict, counted(report)) == (
        "held",
        {"reference-unusable": None, "no-tests": None},
    )

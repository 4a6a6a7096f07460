"""Tests that nobody named are found, run on every level, and judged against the reference."""

import json
import re
import shutil
import tomllib

import pytest

from allwheel._errors import BuildError
from allwheel._model.remarks import remarks
from allwheel._model.verdict import count_of_tests
from support.building import AVX2, V1, V3, build
from support.projects import BUILD_TINY, script_project

pytestmark = pytest.mark.slow

UNRULY = """
    import ctypes, os, pathlib, socket, time, unittest
    import pytest, tiny

    def runs(name):
        counter = pathlib.Path(os.environ["COUNTERS"], name)
        counter.write_text(counter.read_text() + "." if counter.exists() else ".")
        return len(counter.read_text())

    def test_data():
        assert pathlib.Path("data/answer.txt").read_text() == "42"

    def test_server():
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            socket.create_connection(closed.getsockname())

    def test_luck():
        assert runs("luck") % 2

    def test_hang():
        # In C, with the GIL held.
        ctypes.PyDLL(None).sleep(1000)

    def test_crash():
        os.abort()

    def test_known_difference():
        assert tiny.level() == "x86_64_v1"

    def test_only_there():
        if tiny.level() != "x86_64_v1":
            pytest.skip()

    def test_of_a_feature_that_the_reference_lacks():
        if runs("feature") == 1:
            pytest.skip()
        test_server()

    class Last(unittest.TestCase):
        def test_after_all_that(self):
            self.assertTrue(tiny.level())
"""
OWN_COLLECTOR = """
    import pathlib, pytest

    class Case(pytest.Item):
        def runtest(self):
            pass

    def pytest_pycollect_makeitem(collector, name):
        if name == "runs":
            path = pathlib.Path("data/answer.txt")
            return [Case.from_parent(collector, name="twin", path=path) for _ in "ab"]
"""
FINE = "import tiny\ndef test_level():\n    assert tiny.level()\n"


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    files = {
        "tests/test_unruly.py": UNRULY,
        "tests/test_unreadable.py": "import absent\ndef test_it(): pass",
        "tests/test_optional.py": "import pytest; pytest.importorskip('absent')",
        "tests/conftest.py": OWN_COLLECTOR,
        "data/answer.txt": "42",
        "tiny.py": "raise ImportError('the source hides the wheel')",
        "pytest.ini": "[pytest]\naddopts = -x -n auto --cov=tiny",
        "test-requirements.txt": "pytest\npytest-xdist\niniconfig<0\n",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALLWHEEL_FOUND_TEST_SECONDS", "36")
        options = {
            "environment": f"COUNTERS={folder}",
            "accept_failure": ["test_known_*"],
        }
        options["accept"] = ["test-skips:test_only_there"]
        return build(script_project(folder / "tiny", files=files), **options).report


def test_a_server_luck_a_hang_and_a_crash_each_cost_one_test(unruly):
    assert unruly.found_tests.judgement.set_aside == {
        "tests/test_unreadable.py": "fails on the reference",
        "tests/test_unruly.py::test_server": "fails on the reference",
        "tests/test_unruly.py::test_crash": "fails on the reference",
        "tests/test_unruly.py::test_hang": "hangs on the reference",
        "tests/test_unruly.py::test_luck": "fails only sometimes",
        "tests/test_unruly.py::test_known_difference": "fails here, which accept-failure allows",
        "tests/test_unruly.py::test_of_a_feature_that_the_reference_lacks": (
            "fails here, and skips on the reference"
        ),
        "tests/test_unruly.py::test_only_there": "is skipped only here",
    }
    assert unruly.tests_ran
    assert [level.native.outcome for level in unruly.levels] == ["tested", "tested"]
    assert unruly.levels[0].native.passed == 6
    assert unruly.found_tests.judgement.passed_on_reference == 7


def test_accepted_losses_are_findings_and_every_test_is_counted_once(unruly):
    accepted = {
        (each.code, each.subject, each.accepted_by)
        for each in unruly.findings
        if each.effect != "note"
    }
    assert accepted == {
        ("test-fails", "test_known_*", "user"),
        ("test-skips", "test_only_there", "user"),
    }
    # Nine tests, two of the project's own kind, and two files that have none to offer.
    fewest = min(level.native.passed for level in unruly.levels)
    assert count_of_tests(unruly) == f"{fewest} tests passed and {13 - fewest} did not run or count"


def test_the_report_names_what_was_set_aside_or_not_installed(unruly):
    said = {(each.code, each.subject): each.message for each in unruly.findings}
    assert "tests/test_unreadable.py" in said["test-set-aside", "fails on the reference"]
    assert "test_unruly.py::test_hang" in said["test-set-aside", "hangs on the reference"]
    assert "iniconfig<0" in said["test-requirement-missing", ""]
    assert "7 pass" in " ".join(remarks(unruly))


def test_bugs_on_one_level_fail_the_build_and_name_their_tests(tmp_path):
    planted = f"""
        import os, unittest, tiny
        def test_crash():
            if tiny.level() == {V3!r}: os.abort()
        class Parts(unittest.TestCase):
            def test_part(self):
                with self.subTest(): assert tiny.level() != {V3!r}
    """
    files = {"test_a.py": planted, "test_import.py": f"{FINE}assert tiny.level() != {V3!r}"}
    with pytest.raises(BuildError) as failure:
        build(script_project(tmp_path / "tiny", files=files))
    cause = failure.value.cause
    assert (failure.value.code, failure.value.level) == ("refused", V3)
    assert f"test_a.py::test_crash crashes on {V3}, but not on an ordinary wheel" in cause
    names = ["test_a.py::test_crash", "test_a.py::Parts::test_part", "test_import.py::test_level"]
    assert re.findall(r"--accept test-fails:(\S+)", cause) == names


@pytest.mark.full
def test_tests_within_the_package_run_in_the_installed_one_and_the_printed_options_repeat_them(
    tmp_path,
):
    files = {
        "src/box/__init__.py": "from tiny import level",
        "src/box/tests/__init__.py": "",
        "src/box/tests/test_box.py": (
            "from .. import level\ndef test_it(): assert 'site-' in __file__"
        ),
        "src/box/tests/test_needs_more.py": "import absent\ndef test_it(): pass",
        "src/box/tests/test_codec.py": "def test_failing(): raise ValueError(chr(0xD800))",
    }
    script = f"{BUILD_TINY}\nmkdir out/box\ncp src/box/__init__.py out/box"
    project = script_project(tmp_path / "tiny", script, files)
    report = build(project, emulate=True, levels=[V1]).report
    (level,) = report.levels
    assert (level.native.passed, level.emulated.outcome, level.emulated.passed) == (1, "tested", 1)

    options = tomllib.loads("\n".join(report.found_tests.as_toml))
    strict = build(project, levels=[V1], **options).report
    assert (strict.found_tests, strict.levels[0].native.passed) == (None, 1)


@pytest.mark.full
def test_an_illegal_instruction_in_a_found_test_fails_the_build(tmp_path):
    code = (
        "#include <cpuid.h>\nconst char *risky(void) { int a, b, c, d; __cpuid(1, a, b, c, d);"
        f' {AVX2}; return ""; }}'
    )
    project = script_project(
        tmp_path / "tiny", files={"test_tiny.py": FINE}, code=code, level='*risky() ? "" : "1"'
    )
    with pytest.raises(
        BuildError, match=r"test_tiny.py::test_level .*--no-find-tests.*Illegal instruction"
    ):
        build(project, emulate=True, levels=[V1])


def test_a_suite_that_cannot_run_leaves_the_build_standing(tmp_path):
    files = {"tests/test_tiny.py": FINE, "tests/conftest.py": "import a_database"}
    report = build(script_project(tmp_path / "tiny", files=files), levels=[V1]).report
    assert (report.tests_ran, report.levels[0].native.outcome) == (False, "imported")
    assert "No module named 'a_database'" in report.why_no_tests_ran


def test_the_host_runs_a_strangers_tests_only_when_asked(allwheel, no_qemu, tmp_path):
    project = script_project(tmp_path / "tiny", files={"test_tiny.py": FINE})
    archive = shutil.make_archive(tmp_path / "tiny-1.0", "gztar", tmp_path, "tiny")

    def report(source, *flags):
        common = ["--runner=host", f"--levels={V1}", "--no-emulated-tests", "--json"]
        _, out, _ = allwheel("build", source, *common, "-o", tmp_path / "wheels", *flags)
        return json.loads(out)["reports"][0]

    assert "only with --find-tests" in report(archive)["why_no_tests_ran"]
    assert report(archive, "--find-tests")["tests_ran"]
    assert not report(project, "--test-command=")["tests_ran"]


@pytest.mark.parametrize(
    ("failing", "verdict"), [(V3, "It passes on an ordinary"), (V1, "level too.")]
)
def test_a_given_command_stays_strict_and_says_how_the_reference_fares(tmp_path, failing, verdict):
    command = f"python -c \"import tiny; assert tiny.level() != '{failing}'\""
    with pytest.raises(BuildError, match=verdict):
        build(script_project(tmp_path / "tiny"), test_command=command, levels=sorted({V1, failing}))

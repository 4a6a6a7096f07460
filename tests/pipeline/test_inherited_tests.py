"""A cibuildwheel configuration's tests give way if a source distribution cannot pass them."""

import threading
from dataclasses import replace

import pytest
import tomlkit

from allwheel._errors import BuildError
from allwheel._model.settings import load_settings
from allwheel._pipeline.job import run_job
from allwheel._pipeline.local_build import _plan_jobs
from allwheel._runners import choose_runner
from allwheel._source.packing.folder import pack_source
from support.building import V1, V3, build, without_qemu
from support.projects import plain_wheel, script_project

pytestmark = pytest.mark.slow

FINE = {"test_tiny.py": "import tiny\ndef test_level():\n    assert tiny.level()\n"}
FAILS = "python -c 'import tiny; assert not tiny.level()'"


def configured(folder, table):
    return script_project(
        folder / "tiny", files=FINE, toml=tomlkit.dumps({"tool": {"cibuildwheel": table}})
    )


def replacement(report):
    (finding,) = (each for each in report.findings if each.code == "tests-replaced")
    return finding.message


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return plain_wheel(
        script_project(tmp_path_factory.mktemp("published") / "tiny", level='"published"')
    )


def test_a_command_that_fails_on_the_published_wheel_too_gives_way_without_a_second_compile(
    tmp_path, published
):
    built = build(configured(tmp_path, {"test-command": FAILS}), reference=published)
    assert "It fails on the published wheel too" in replacement(built.report)
    assert (built.report.verdict, [level.native.passed for level in built.report.levels]) == (
        "fit",
        [1, 1],
    )
    states = [(event.kind, event.stage, event.level) for event in built.events]
    assert states.count(("started", "compile", V3)) == 1
    assert "failed" not in {kind for kind, *_ in states}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"test-command": "python -m unittest discover -s {project}/tests"}, "test-command exited"),
        pytest.param(
            {"test-command": FAILS, "test-sources": "tests"},
            "test-sources names 'tests'",
            marks=pytest.mark.full,
        ),
        pytest.param(
            {"test-command": FAILS, "before-test": "sh ci/server.sh"},
            "before-test exited",
            marks=pytest.mark.full,
        ),
    ],
)
def test_tests_that_the_source_distribution_left_out_give_way_with_no_published_wheel(
    tmp_path, table, cause
):
    report = build(configured(tmp_path, table), levels=[V1]).report
    assert cause in replacement(report)
    assert report.found_tests.judgement.passed_on_reference == 1


def test_the_users_own_commands_go_without_an_inherited_set_up_that_fails(tmp_path):
    project, command = (
        configured(tmp_path, {"test-requires": "-r ci/tests.txt"}),
        "python -c 'import tiny'",
    )
    report = build(project, levels=[V1], test_command=command, benchmark_command=command).report
    assert "without the test-requires of" in replacement(report)
    assert (report.tests_ran, report.found_tests) == (True, None)


def test_a_failure_that_no_published_wheel_shares_stands(tmp_path):
    with pytest.raises(BuildError) as failure:
        build(configured(tmp_path, {"test-command": FAILS}), levels=[V1])
    assert failure.value.code == "test_command_failed"


def test_a_command_that_passes_on_the_published_wheel_refuses_ours(tmp_path, published):
    project = configured(
        tmp_path, {"test-command": "python -c \"import tiny; assert tiny.level() == 'published'\""}
    )
    with pytest.raises(BuildError, match="--accept test-fails:test-command") as failure:
        build(project, reference=published)
    assert (failure.value.code, failure.value.level) == ("keep_published", V3)


@pytest.mark.parametrize("environment", ["PINS=$(cat ci/pins.txt)", "PIP_CONSTRAINT=ci/pins.txt"])
def test_a_variable_that_needs_a_missing_file_fails_with_its_name(tmp_path, environment):
    with pytest.raises(BuildError, match="environment option") as failure:
        build(configured(tmp_path, {"environment": environment}), levels=[V1])
    assert "ci/pins.txt" in str(failure.value)


def test_a_repository_and_the_users_own_options_stay_strict(tmp_path, published):
    project = configured(tmp_path, {"test-sources": "tests"})
    with pytest.raises(BuildError, match="test-sources names 'tests'"):
        build(project, reference=published, test_sources=["tests"])
    (project / "PKG-INFO").unlink()
    with pytest.raises(BuildError, match="test-sources names 'tests'"):
        build(project)


@pytest.mark.full
def test_a_job_that_only_tests_runs_before_all_once_when_its_tests_give_way(tmp_path, published):
    project = configured(tmp_path, {"test-command": FAILS})
    wheel = build(project, levels=[V1], test_command="", find_tests=False).wheel
    given = {"levels": [V1], "before-all": f"echo ran >>{tmp_path}/runs"}
    settings = load_settings()
    [job] = _plan_jobs(pack_source(str(project), tmp_path).archive, given, settings, True)
    job, runner = replace(job, wheel=wheel, reference=published), choose_runner("host", settings)
    with without_qemu():
        result = run_job(
            job, runner, settings, tmp_path / "work", tmp_path / "out", print, threading.Event()
        )
    assert replacement(result.report)
    assert (tmp_path / "runs").read_text() == "ran\n"

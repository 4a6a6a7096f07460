"""What a release builds, who builds it, and by which settings."""

import platform
import subprocess
import sys

import pytest

from allwheel._errors import InputError
from allwheel._fetch.sources import Fetched
from allwheel._model.settings import BuilderSettings
from allwheel._release.selection import select
from allwheel._release.wheels import plan_job
from support.projects import pyproject, write_files

ARCH = platform.machine()


@pytest.fixture
def selected(tmp_path, monkeypatch):
    def make(toml="", config_file="", only="", **variables):
        write_files(tmp_path / "project", {"pyproject.toml": pyproject(more=toml)})
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return select(tmp_path / "project", "", config_file, only)

    return make


def jobs_of(selection, **given):
    return {
        target.python: plan_job(selection, target, Fetched("", given), given, BuilderSettings())
        for target in selection.ours
    }


def test_each_of_cibuildwheels_targets_is_built_once(selected):
    selection = selected(
        "requires-python = '>=3.13'\n[tool.cibuildwheel]\nskip = 'cp315*'\nenable = ['pypy']",
        CIBW_SKIP="cp313-musl*",
        CIBW_INHERIT="skip",
        CIBW_ARCHS="native s390x",
    )
    command = [sys.executable, "-m", "cibuildwheel", "--print-build-identifiers"]
    expected = subprocess.check_output(command, cwd=selection.root, text=True).split()
    assert [target.python for target in selection.ours] == ["3.13", "3.14", "3.14t"]
    groups = list(selection.theirs)
    built = [target.identifier for target in selection.ours] + sum(groups, [])  # noqa: RUF017
    assert sorted(built) == sorted(expected)
    assert [f"cp314-musllinux_{ARCH}", f"cp314t-musllinux_{ARCH}"] in groups


def test_pypy_is_cibuildwheels(selected):
    selection = selected(only=f"pp311-manylinux_{ARCH}")
    assert (selection.ours, list(selection.theirs)) == ([], [[f"pp311-manylinux_{ARCH}"]])


@pytest.mark.parametrize(("system", "archs"), [("macos", "x86_64 arm64"), ("windows", "AMD64 x86")])
def test_other_systems_are_one_run_of_cibuildwheel(selected, monkeypatch, system, archs):
    selection = selected(CIBW_PLATFORM=system, CIBW_ARCHS=archs, CIBW_BUILD="cp312-*")
    (group,) = selection.theirs
    assert (selection.ours, len(group)) == ([], 2)
    before = repr(selection.inputs_of(group))
    monkeypatch.setenv("CFLAGS", "-O1")
    assert repr(selection.inputs_of(group)) != before


@pytest.mark.parametrize(
    "wrong",
    [
        {"toml": "[tool.cibuildwheel]\nbiuld = '*'"},
        {"config_file": "missing.toml"},
        {"only": f"cp27-manylinux_{ARCH}"},
        {"CIBW_ARCHS": "z80"},
        {"CIBW_ENVIRONMENT": "'"},
        {"CIBW_SKIP": "*"},
        {"CIBW_BUILD": "cp38-* cp312-*"},
        {"CIBW_BUILD": "cp312-* cp313-manylinx*"},
        {"CIBW_FREE_THREADED_SUPPORT": "1"},
        {"CIBW_BEFORE_BUILD": "{pip} install six"},
    ],
)
def test_a_wrong_setting_is_an_input_error(selected, wrong):
    with pytest.raises(InputError, match="cibuildwheel"):
        selected(**wrong)


def test_a_skip_that_matches_nothing_is_a_warning(selected):
    (warning,) = selected(CIBW_SKIP="*-musllinux* *-musl_linux*").warnings
    assert "*-musl_linux*" in warning


def test_another_architectures_image_is_not_ours(selected):
    (job,) = jobs_of(selected(CIBW_BUILD="cp312-*", CIBW_MANYLINUX_S390X_IMAGE="other")).values()
    assert not job.configuration.cibuildwheel_image


def test_our_jobs_follow_the_file_its_overrides_and_the_variables(selected, tmp_path):
    config = """
        [tool.cibuildwheel]
        build = "cp31{1,2,3}-*"
        test-skip = "cp313-*"
        test-command = "pytest {project}"
        test-requires = ["pytest"]
        test-extras = ["a", "b"]
        test-groups = ["more"]
        test-environment = { SLOW = "no thanks" }
        environment = { A = "1 $B" }
        environment-pass = ["SECRET", "SECRET", "UNSET"]
        config-settings = { key = ["x", "y"] }
        [[tool.cibuildwheel.overrides]]
        select = "cp312-*"
        before-build = "make"
    """
    write_files(tmp_path, {"other.toml": config})
    selection = selected(
        "[dependency-groups]\nmore = ['six']\n[tool.cibuildwheel]\nbefore-build = 'unread'",
        config_file="other.toml",
        SECRET="hunter2",
        CIBW_BEFORE_ALL_LINUX="dnf install x",
        **{f"CIBW_MANYLINUX_{ARCH.upper()}_IMAGE": "example/image:1"},
    )
    jobs = jobs_of(selection)
    options = jobs["3.11"].options
    assert [job.options.before_build for job in jobs.values()] == ["", "make", ""]
    assert options.before_all == "dnf install x"
    assert options.test_command == 'export SLOW="no thanks"; pytest {project}'
    assert (options.test_requires, options.test_extras) == (("pytest", "six"), ("a", "b"))
    assert (options.environment, options.config_settings) == ('A="1 $B"', "key=x key=y")
    assert jobs["3.11"].variables == {"SECRET": "hunter2"}
    assert jobs["3.11"].configuration.cibuildwheel_image == "example/image:1"
    assert jobs["3.11"].findings == ()
    skipped = jobs["3.13"].options
    assert (skipped.test_command, skipped.accepted) == ("", ["no-tests"])
    assert jobs_of(selection, **{"before-all": "mine"})["3.11"].options.before_all == "mine"


@pytest.mark.parametrize(
    ("key", "value", "is_finding"),
    [
        ("repair-wheel-command", "auditwheel repair --exclude libx.so {wheel}", True),
        ("repair-wheel-command", "", True),
        ("audit-command", "check {wheel}", True),
        ("dependency-versions", "packages: pip==24", True),
        ("dependency-versions", "latest", False),
        ("build-frontend", "build; args: --no-isolation", True),
        ("build-frontend", "build[uv]", False),
        ("container-engine", "docker; create_args: --gpus all", True),
        ("container-engine", "podman", False),
    ],
)
def test_a_setting_that_we_cannot_follow_is_a_finding(selected, key, value, is_finding):
    variable = f"CIBW_{key.upper().replace('-', '_')}"
    (job,) = jobs_of(selected(CIBW_BUILD="cp312-*", **{variable: value})).values()
    found = [(each.code, each.subject) for each in job.findings]
    assert found == [("setting-not-followed", key)] * is_finding
    assert job.options.exclude_libraries == ("libx.so",) * ("libx" in value)

"""Finding a suite takes only a source and the names in a wheel."""

import re
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from allwheel._driver.verify.found.judging import is_accepted
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.inputs import Job
from allwheel._pipeline.verification import search_for_tests
from allwheel._source.suites.finding import find_suite
from support.projects import write_files

TEST = "import box\ndef test_it(): pass\n"
PACKAGE = {"src/box/__init__.py": "", "src/box/core.c": ""}
INSTALLED = ["box/__init__.py", "box/core.abi3.so"]


@pytest.fixture
def find(tmp_path):
    def find(
        files, *, in_wheel=(), requires=(), package_dir="", package=PACKAGE, installed=INSTALLED
    ):
        write_files(tmp_path / "source" / package_dir, {**package, **files})
        with zipfile.ZipFile(tmp_path / "box.whl", "w") as wheel:
            for name in (*installed, *in_wheel):
                wheel.writestr(name, TEST if "/test_" in name else "")
            declared = "".join(f"Requires-Dist: {each}\n" for each in requires)
            wheel.writestr("box-1.dist-info/METADATA", f"Name: Box\nVersion: 1\n{declared}")
        return find_suite(tmp_path / "source", package_dir, tmp_path / "box.whl")

    return find


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"tests/test_a.py": TEST}, "tests"),
        ({"Test/deep/a_test.py": TEST}, "Test"),
        ({"python/tests/test_a.py": TEST, "examples/tests/test_a.py": TEST}, "python/tests"),
        ({"test_a.py": TEST, "zlib/test/test_zlib.py": "def test_it(): pass"}, "test_a.py"),
        (
            {"tests.py": "import os, box\nclass A(TestCase): pass"},
            "-o 'python_files=test_*.py *_test.py test*.py' tests.py",
        ),
        (
            {
                "a/test_a.py": TEST,
                "tests/test_b.py": TEST,
                "pytest.ini": "[pytest]\ntestpaths = a gone",
            },
            "a",
        ),
        (
            {
                "t/check_a.py": TEST,
                "pyproject.toml": "[tool.pytest]\ntestpaths=['t']\npython_files=['check_*.py']",
            },
            "-o 'python_files=check_*.py' t",
        ),
        (
            {
                "t/a_spec.py": TEST,
                "tox.ini": "[testenv]\ncommands = python -m unittest discover -s t -p '*_spec.py'",
            },
            "-o 'python_files=*_spec.py' t",
        ),
        (
            {
                "tests/quick/test_a.py": TEST,
                "tests/live/test_a.py": TEST,
                "tox.ini": (
                    "[testenv]\ncommands =\n  x: pytest tests/live\n  pytest"
                    " {posargs:{toxinidir}/tests/quick}"
                ),
            },
            "tests/quick",
        ),
        (
            {
                "tests/test_a.py": TEST,
                "setup.cfg": "[tool:pytest]\naddopts = -x -p xdist -n 2\n  -m 'not slow' --cov",
            },
            "-m 'not slow' -o addopts= tests",
        ),
        (
            {
                "tests/reading.py": "import box\nclass A(unittest.TestCase): pass",
                "tests/run.py": "import reading",
            },
            "-o 'python_files=test_*.py *_test.py reading.py' tests",
        ),
        ({"src/tests/test_a.py": TEST, "pytest.ini": "[pytest]\ntestpaths = src"}, "src/tests"),
        ({"test_a.py": TEST, "test_caf\udce9.py": TEST}, "test_a.py"),
        ({"tests/test_a.py": TEST, "tox.ini": "not a tox file", "pytest.toml": "= ="}, "tests"),
        ({"tests/test_a.py": b"\xef\xbb\xbf" + TEST.replace("\n", "\r\n").encode()}, "tests"),
    ],
)
def test_where_tests_are_and_how_they_run(find, files, arguments):
    assert find(files).command == f"python -m pytest {arguments}"


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tests/test_a.py": "import box"},
        {"src/box/testing/test_helpers.py": TEST},
        {"vendor/other/tests/test_a.py": TEST},
    ],
)
def test_what_is_no_suite(find, files):
    assert find(files) is None


def test_tests_that_the_wheel_has_run_there_and_others_are_copied_there(find):
    files = {"src/box/tests/__init__.py": "", "src/box/tests/test_a.py": "def test_it(): pass"}
    shipped = find(files, in_wheel=["box/tests/__init__.py", "box/tests/test_a.py"])
    assert shipped.command == "python -m pytest --pyargs box.tests"
    assert find(files).command.startswith("cp -RT --remove-destination {project}/src/box/tests ")


@pytest.mark.parametrize("tests", ["box/tests", "tests"])
def test_tests_that_only_the_wheel_has(find, tests):
    suite = find({}, in_wheel=[f"{tests}/__init__.py", f"{tests}/test_a.py"])
    assert (suite.command, suite.sources) == (
        f"python -m pytest --pyargs {tests.replace('/', '.')}",
        [],
    )


def test_a_package_that_the_build_renames(find):
    files = {"lib/tests/__init__.py": "", "lib/tests/test_a.py": TEST, "benchmarks/__init__.py": ""}
    suite = find(files, package={"lib/__init__.py": ""})
    assert re.fullmatch(
        r"cp .*/lib/tests .*/box/tests && python -m pytest --pyargs box.tests", suite.command
    )
    assert not suite.sources


def test_a_folder_of_c_sources_with_the_modules_name_is_no_package(find):
    suite = find(
        {"box/tests/test_a.py": TEST}, package={"box/core.c": ""}, installed=["box.abi3.so"]
    )
    assert (suite.command, suite.sources) == ("python -m pytest box/tests", ["box/tests"])


def test_a_namespace_packages_tests_keep_their_whole_name(find):
    names = ["box/a/__init__.py", "box/a/tests/__init__.py", "box/a/tests/test_a.py"]
    suite = find({}, package=dict.fromkeys(names, TEST), installed=names)
    assert (
        suite.command == "python -m pytest -o consider_namespace_packages=true --pyargs box.a.tests"
    )


def test_toxs_folder_and_the_variables_that_tests_read(find):
    variables = ["MODE = a b", "old: OLD = 1", "PLACE = {envdir}", "PYTHONPATH = src", "UNREAD = 1"]
    tox = "\n  ".join(
        ["[testenv]\nchangedir = {toxinidir}/t\ncommands = pytest quick\nsetenv =", *variables]
    )
    suite = find(
        {"t/quick/test_a.py": f"{TEST}'MODE', 'OLD', 'PLACE', 'PYTHONPATH'", "tox.ini": tox}
    )
    assert suite.command == "cd ./t && MODE='a b' python -m pytest quick"


def test_a_search_that_fails_only_says_so(find, tmp_path):
    find({"tests/test_a.py": TEST})
    write_files(
        tmp_path / "source", {"pytest.ini": f"[pytest]\naddopts = -p {'x' * 300}", "setup.py": ""}
    )
    archive = Path(shutil.make_archive(tmp_path / "box-1", "gztar", tmp_path, "source"))
    job = Job(archive, Configuration(Options()), target=None, levels=None)
    attempt = SimpleNamespace(
        job=job, request=SimpleNamespace(workdir=tmp_path), settings=BuilderSettings()
    )
    _, why_none = search_for_tests(attempt, SimpleNamespace(test_command=""), tmp_path / "box.whl")
    assert "the search for tests failed" in why_none


def test_data_that_the_tests_name_goes_along_and_the_package_never_does(find):
    code = f"{TEST}import helper\nopen('samples/a.txt'); open('src/box/core.c'); open('box')"
    files = {
        "tests/test_a.py": code,
        "tests/box/a.txt": "",
        "samples/a.txt": "",
        "helper.py": "",
        "conftest.py": "",
    }
    suite = find({**files, "docs/index.md": "", "box/__init__.py": ""}, package_dir="python")
    assert suite.sources == [
        f"python/{name}" for name in ("conftest.py", "helper.py", "samples", "tests")
    ]
    assert suite.command == "cd ./python && python -m pytest tests"


@pytest.mark.parametrize(
    ("files", "declared", "expected"),
    [
        ({}, ["numpy"], ["pytest"]),
        (
            {
                "pyproject.toml": (
                    "[dependency-groups]\ntest=['a',"
                    " {include-group='b'}]\nb=['pytest<9']\nlint=['c']"
                )
            },
            [],
            ["a", "pytest<9"],
        ),
        (
            {},
            [
                'a; os_name == "nt" and extra == "tests"',
                'box[more]; extra == "tests"',
                'b; extra == "more"',
            ],
            ['a; os_name == "nt"', "b", "pytest"],
        ),
        (
            {
                "requirements/test.txt": (
                    b"\xef\xbb\xbf-r base.txt\r\n-e .\r\npytest-cov\r\na==1 \\\r\n --hash=x:0"
                ),
                "requirements/base.txt": (
                    "b # why\n-r test.txt\n-r /etc/hostname\nc @ https://example.org/c.zip"
                ),
            },
            [],
            ["b", "a==1", "pytest"],
        ),
        (
            {"tox.ini": "[testenv]\ndeps =\n  a\n  old: b\n  !slim: c\nextras = x"},
            ['d; extra == "x"'],
            [*list("acd"), "pytest"],
        ),
        (
            {"dev-requirements.txt": "PyYAML==1\nsphinx\npytest-mock"},
            [],
            ["PyYAML", "pytest-mock", "pytest"],
        ),
    ],
)
def test_what_the_tests_need(find, files, declared, expected):
    suite = find({"tests/test_a.py": f"{TEST}import yaml, undeclared", **files}, requires=declared)
    assert suite.requires == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *(
            (each, True)
            for each in (
                "t/a.py::A::test_b[1]",
                "t/a.py",
                "A",
                "A::test_b",
                "test_b[1]",
                "*/a.py::*",
            )
        ),
        *((each, False) for each in ("test", "test_b[2]", "t/b.py", "B::test_b")),
    ],
)
def test_patterns_of_accept_failure(pattern, expected):
    assert is_accepted("t/a.py::A::test_b[1]", pattern) == expected

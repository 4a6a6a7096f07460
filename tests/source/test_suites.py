"""Finding a suite takes only a source and the names in a wheel."""

import zipfile

import pytest

from allwheel._driver.verify.found.judging import _is_accepted
from allwheel._source.suites.finding import find_suite
from support.projects import write_files

TEST = "import box\ndef test_it(): pass\n"
PACKAGE = {"src/box/__init__.py": "", "src/box/core.c": ""}


@pytest.fixture
def find(tmp_path):
    def find(files, *, in_wheel=(), requires=(), package_dir=""):
        write_files(tmp_path / "source" / package_dir, {**PACKAGE, **files})
        with zipfile.ZipFile(tmp_path / "box.whl", "w") as wheel:
            for name in ("box/__init__.py", "box/core.abi3.so", *in_wheel):
                wheel.writestr(name, "")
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
        ({"a/test_a.py": TEST, "tests/test_b.py": TEST, "pytest.ini": "[pytest]\ntestpaths = a gone"}, "a"),
        (
            {"t/check_a.py": TEST, "pyproject.toml": "[tool.pytest]\ntestpaths=['t']\npython_files=['check_*.py']"},
            "-o 'python_files=check_*.py' t",
        ),
        (
            {"t/a_spec.py": TEST, "tox.ini": "[testenv]\ncommands = python -m unittest discover -s t -p '*_spec.py'"},
            "-o 'python_files=*_spec.py' t",
        ),
        (
            {
                "tests/quick/test_a.py": TEST,
                "tests/live/test_a.py": TEST,
                "tox.ini": "[testenv]\ncommands =\n  x: pytest tests/live\n  pytest {posargs:{toxinidir}/tests/quick}",
            },
            "tests/quick",
        ),
        (
            {"tests/test_a.py": TEST, "setup.cfg": "[tool:pytest]\naddopts = -x -p xdist -n 2\n  -m 'not slow' --cov"},
            "-m 'not slow' -o addopts= tests",
        ),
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


def test_data_that_the_tests_name_goes_along_and_the_package_never_does(find):
    code = f"{TEST}import helper\nopen('samples/a.txt'); open('src/box/core.c'); open('box')"
    files = {"tests/test_a.py": code, "tests/box/a.txt": "", "samples/a.txt": "", "helper.py": "", "conftest.py": ""}
    suite = find({**files, "docs/index.md": "", "box/__init__.py": ""}, package_dir="python")
    assert suite.sources == [f"python/{name}" for name in ("conftest.py", "helper.py", "samples", "tests")]
    assert suite.command == "cd ./python && python -m pytest tests"


@pytest.mark.parametrize(
    ("files", "declared", "expected"),
    [
        ({}, ["numpy"], ["pytest"]),
        (
            {"pyproject.toml": "[dependency-groups]\ntest=['a', {include-group='b'}]\nb=['pytest<9']\nlint=['c']"},
            [],
            ["a", "pytest<9"],
        ),
        (
            {},
            ['a; os_name == "nt" and extra == "tests"', 'box[more]; extra == "tests"', 'b; extra == "more"'],
            ['a; os_name == "nt"', "b", "pytest"],
        ),
        (
            {
                "requirements/test.txt": b"\xef\xbb\xbf-r base.txt\r\n-e .\r\npytest-cov\r\na==1 \\\r\n --hash=x:0",
                "requirements/base.txt": "b # why\n-r test.txt\n-r /etc/hostname\nc @ https://example.org/c.zip",
            },
            [],
            ["b", "a==1", "pytest"],
        ),
        (
            {"tox.ini": "[testenv]\ndeps =\n  a\n  old: b\n  !slim: c\nextras = x"},
            ['d; extra == "x"'],
            [*list("acd"), "pytest"],
        ),
        ({"dev-requirements.txt": "PyYAML==1\nsphinx\npytest-mock"}, [], ["PyYAML", "pytest-mock", "pytest"]),
    ],
)
def test_what_the_tests_need(find, files, declared, expected):
    suite = find({"tests/test_a.py": f"{TEST}import yaml, undeclared", **files}, requires=declared)
    assert suite.requires == expected


@pytest.mark.parametrize(
    ("pattern", "is_accepted"),
    [
        *((each, True) for each in ("t/a.py::A::test_b[1]", "t/a.py", "A", "A::test_b", "test_b[1]", "*/a.py::*")),
        *((each, False) for each in ("test", "test_b[2]", "t/b.py", "B::test_b")),
    ],
)
def test_patterns_of_accept_failure(pattern, is_accepted):
    assert _is_accepted("t/a.py::A::test_b[1]", [pattern]) == is_accepted

"""The one line that an error, the list of builds and a build's page show of a failed command."""

import os
import subprocess
import sys

import pytest

from allwheel._driver.commands import command_failure, run
from allwheel._driver.culprit import Culprit
from allwheel._driver.output import Step
from support.projects import write_files

REAL = "src/a.c:7:1: error: 'x' undeclared"
COMPILING = "gcc -O2 -c src/a.c"
AFTERMATH = "error: command '/usr/bin/gcc' failed with exit code 1"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["conftest.c:1:10: fatal error: ac_nonexistent.h: No such file", REAL, AFTERMATH], REAL),
        (
            [
                "build/try.c:1:1: error: no AVX",
                "checking AVX... no",
                REAL,
                "  7 | x",
                "a.h:2:1: error: y",
            ],
            REAL,
        ),
        (
            [
                "gcc: error: unrecognized option '-mfoo'",
                COMPILING,
                REAL,
                "RuntimeError: the build failed",
            ],
            REAL,
        ),
        ([COMPILING, REAL, COMPILING, "/tmp/tmpab12_xyz.cpp:1:1: error: no"], REAL),
        (
            ["conftest.c:1:1: error: no", "configure: error: zlib is missing"],
            "configure: error: zlib is missing",
        ),
        (
            ["/tmp/tmpab12_xyz/t.c:1:1: error: no", "OSError: zlib is missing", AFTERMATH],
            "OSError: zlib is missing",
        ),
        (
            ["a.c:(.text+0x9): undefined reference to `f'", "collect2: error: ld returned 1"],
            "a.c:(.text+0x9)",
        ),
        (
            ["error[E0425]: no value", " --> a.rs", "10 | x", "", "error[E0308]: types"],
            "error[E0425]",
        ),
        (["meson.build:3:0: ERROR: Dependency lookup failed"], "meson.build"),
        (
            ["FAIL: test_sum (tests.Sums)", "AssertionError: 1 != 2", "FAILED (failures=1)"],
            "FAIL: test_sum",
        ),
        (["FAILED tests/test_a.py::test_b - assert 0"], "FAILED tests/test_a.py::test_b"),
        ([AFTERMATH], AFTERMATH),
    ],
)
def test_the_real_error_is_found(lines, expected):
    assert str(Culprit(lines)).startswith(expected)


def test_output_without_an_error_has_none():
    assert not str(Culprit(["cc -Werror=format -c error.c", "0 errors"]))


def test_a_real_probe_is_passed_over(tmp_path):
    write_files(
        tmp_path, {"try.c": "#include <absent.h>", "a.c": "int a = undeclared;\nint b = also;"}
    )
    script = "cc -c try.c || echo no absent.h; cc -c a.c"
    output = subprocess.run(
        ["sh", "-c", f"({script}) 2>&1"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert str(Culprit(output.splitlines())).startswith("a.c:1:9: error: ")


def test_a_test_with_a_long_diff_is_named(tmp_path):
    write_files(
        tmp_path,
        {"test_it.py": "def test_lists():\n    assert list(range(90)) == list(range(1, 91))"},
    )
    command, step = f"{sys.executable} -m pytest -vv -p no:cacheprovider", Step("verify")
    done = run(step, command, {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, tmp_path)
    cause = command_failure(step, "test-command", command, done, tmp_path, tmp_path).cause
    assert cause.splitlines()[1].startswith("test_lists: ")


@pytest.mark.parametrize(
    ("statement", "error"),
    [("assert json.loads('1') == 2", "AssertionError"), ("json.loads('')", "json.decoder.JSON")],
)
def test_a_plain_scripts_failure_has_its_own_file_and_line(tmp_path, statement, error):
    write_files(tmp_path, {"check.py": f"import json\ndef main():\n    {statement}\nmain()"})
    done = run(Step("verify"), [sys.executable, "check.py"], os.environ, tmp_path)
    assert done.first_error.startswith(f"check.py:3: {error}")

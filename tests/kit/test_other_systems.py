"""What the suite can check for Windows and macOS.

`make test-windows` and `make test-libcxx` run the rest.
"""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
import pytest
from click.testing import CliRunner

import allwheel
from allwheel._cli.main import cli
from allwheel._errors import InputError
from support.needs import missing, need

HEADERS = Path(allwheel.get_include(), "allwheel")
NEEDS_CUDA = "gpu.h"


def test_only_the_headers_with_a_fallback_go_beyond_standard_cpp():
    beyond = re.compile(
        r"__builtin_|__attribute__|__asm__|__restrict|posix_|#pragma"
        r" (?!once)|<(?!pybind11/)[\w/]+\.h>"
    )
    found = {path.name for path in HEADERS.rglob("*.h") if beyond.search(path.read_text())}
    assert found - {NEEDS_CUDA} == {"cpu.h", "simd.h"}


@pytest.mark.slow
@pytest.mark.full
def test_the_headers_compile_with_libcxx():
    folders = (allwheel.get_include(), pybind11.get_include(), sysconfig.get_path("include"))
    flags = [
        "-stdlib=libc++",
        "-std=c++17",
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
    ]

    def errors_in(source):
        command = [
            need("clang++"),
            *flags,
            *(f"-I{folder}" for folder in folders),
            "-x",
            "c++",
            "-",
        ]
        return subprocess.run(
            command, input=source, capture_output=True, text=True, check=False
        ).stderr

    if errors_in("#include <version>\n"):
        missing("libc++-dev is not installed")
    names = sorted({path.name for path in HEADERS.glob("*.h")} - {NEEDS_CUDA})
    assert errors_in("".join(f"#include <allwheel/{name}>\n" for name in names)) == ""


def test_no_module_that_windows_imports_needs_one_of_unix():
    package = Path(allwheel.__file__).parent
    of_unix = re.compile(r"(?m)^(import|from) (fcntl|grp|pty|pwd|resource|termios|tty)\b")
    found = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if of_unix.search(path.read_text())
    }
    assert {name for name in found if not name.startswith("_driver/")} == {"_kit/cache.py"}


@pytest.mark.parametrize(
    ("command", "instead"),
    [
        ("build .", "allwheel submit"),
        ("cpu", "allwheel submit"),
        ("inspect", "the machine that"),
        ("worker", "WSL"),
    ],
)
def test_a_command_that_needs_linux_says_what_to_do(monkeypatch, command, instead):
    import allwheel._installed.inspection
    import allwheel._pipeline.local_build  # noqa: F401 (libraries must see the real platform when they are imported)

    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(InputError, match=f"needs? Linux.*{instead}"):
        CliRunner().invoke(cli, command.split(), catch_exceptions=False)

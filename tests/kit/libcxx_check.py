"""The kit's tests with Clang and libc++, as on macOS.

It compiles all again, so only `make test-libcxx` runs it.
"""

import os
import subprocess
import sys
from pathlib import Path

from kit.builds import SUITES
from support.needs import need


def test_the_kits_tests_pass_with_libcxx(tmp_path):
    need("clang++")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path}",
        *SUITES,
    ]
    subprocess.run(
        command, cwd=Path(__file__).parent, env={**os.environ, "KIT_LIBCXX": "1"}, check=True
    )
    libraries = [path.read_bytes() for path in (tmp_path / "kit").rglob("*.so")]
    assert {(b"libc++.so" in each, b"libstdc++.so" in each) for each in libraries} == {
        (True, False)
    }

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kit.builds import SUITES, Builds
from support.needs import missing, need


@pytest.mark.full
def test_the_kits_tests_pass_under_address_sanitizer(builds, tmp_path):
    compiler = need("g++")
    # The C++ library must be there from the start, or the sanitizer cannot intercept exceptions.
    runtimes = [
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not Path(runtimes[0]).is_absolute():
        missing("GCC's libasan is not installed")
    sanitized = Builds(builds.folder / "sanitized", sanitized=True)
    # The inner run compiles its own modules, and the compiler is slower with the sanitizer
    # preloaded.
    unsanitized_compiler = tmp_path / "g++"
    unsanitized_compiler.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {compiler} "$@"\n')
    unsanitized_compiler.chmod(0o755)
    environment = {
        **os.environ,
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "KIT_SANITIZED_FOLDER": str(sanitized.folder),
        "LD_PRELOAD": " ".join(runtimes),
        # Python leaks at exit by design, and one test asks for more memory than there is.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2",
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "-q",
        "--capture=sys",
        "-p",
        "no:cacheprovider",
        *SUITES,
    ]
    done = subprocess.run(
        [*command, f"--basetemp={tmp_path / 'inner'}"],
        cwd=Path(__file__).parent,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:6000]
    libraries = list(sanitized.folder.rglob("*.so"))
    assert len(libraries) == 2 + len(sanitized.levels)
    assert all(b"__asan_report_load" in library.read_bytes() for library in libraries)

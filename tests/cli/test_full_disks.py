"""Builds on disks that are really full: small tmpfs mounts, in a namespace of the test's own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.building import V1
from support.needs import need
from support.projects import script_project

pytestmark = pytest.mark.slow

# The disk goes with the namespace, so what is left on it is listed from inside.
ON_A_SMALL_DISK = """
mount -t tmpfs -o "size=$SIZE" tmpfs "$DISK" || exit
"$@" >&2
status=$?
find "$DISK" -mindepth 1
exit $status
"""


def build_with_small_disk(folder, disk, size):
    """The disk is one of out, cache and tmp. Standard output lists what was left on it."""
    for name in ("out", "cache", "tmp"):
        (folder / name).mkdir()
    project = script_project(folder / "tiny", files={"ballast.txt": "0" * 200_000})
    build = [
        sys.executable,
        "-m",
        "allwheel",
        "build",
        project,
        "--runner=host",
        f"--levels={V1}",
        "-o",
        "out",
    ]
    variables = {"TMPDIR": str(folder / "tmp"), "ALLWHEEL_CACHE_DIR": str(folder / "cache")}
    variables |= {"DISK": str(folder / disk), "SIZE": size, "ALLWHEEL_EMULATION_SECONDS": "0"}
    command = [need("unshare"), "-Urm", "sh", "-c", ON_A_SMALL_DISK, "sh", *build]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_a_full_output_folder_gets_nothing_and_the_wheel_is_kept(tmp_path):
    done = build_with_small_disk(tmp_path, "out", "8k")
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    kept = Path(re.search(rf"{tmp_path}/tmp/[\w-]+", done.stderr.splitlines()[-1])[0])
    assert sorted(file.suffix for file in kept.iterdir()) == [".json", ".whl"]


@pytest.mark.parametrize(("disk", "size"), [("tmp", "100k"), ("cache", "400k")])
def test_a_full_working_disk_is_named(tmp_path, disk, size):
    done = build_with_small_disk(tmp_path, disk, size)
    assert done.returncode == 3, done.stderr
    assert re.search(rf"{tmp_path / disk} .* 0 MB free", done.stderr)
    assert not list((tmp_path / "out").iterdir())

"""pip and uv read the copy of a requirements file, and take the wheel."""

import subprocess
import sys

import pytest
import uv

from allwheel._lockfiles.entries import Replacement
from allwheel._lockfiles.reading import open_lock_file
from support.projects import write_files

INSTALLERS = {
    "pip": [sys.executable, "-m", "pip", "install"],
    "uv": [uv.find_uv_bin(), "pip", "install", "--no-cache", "--python", sys.executable],
}


def copy_of(path, index_url="https://farm.example/simple/"):
    lock = open_lock_file(path)
    return lock.copy({lock.entries[0]: Replacement("1.0", [], [])}, index_url)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_a_file_is_read_by_its_byte_order_mark(tmp_path, encoding):
    text = "fast>=1 # café\r\n--no-require-hashes\r\nother # café\r\n"
    mark = "\ufeff" if encoding.endswith("be") else ""
    write_files(tmp_path, {"a/r.txt": (mark + text).encode(encoding), "b/r.txt": text.encode()})
    assert copy_of(tmp_path / "a/r.txt") == copy_of(tmp_path / "b/r.txt")


def test_no_binary_keeps_the_other_packages(tmp_path):
    write_files(tmp_path, {"r.txt": "fast\n--no-binary=a,FAST,b # why\n--no-binary c"})
    assert copy_of(tmp_path / "r.txt").splitlines()[3:] == [
        "--no-binary a,b # why",
        "--no-binary c",
        "--only-binary fast",
    ]


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize("names", ["Fast", ":all:"])
def test_the_wheel_is_installed_despite_no_binary_and_spaces(tmp_path, index, installer, names):
    index.add_wheel("fast", tag="py3-none-any")
    write_files(
        tmp_path,
        {"r.txt": f"fast\n--no-binary {names}\n-c 'my pins/c.txt'", "my pins/c.txt": "fast<2"},
    )
    write_files(tmp_path, {"copy.txt": copy_of(tmp_path / "r.txt", index.url)})
    command = [
        *INSTALLERS[installer],
        "--target",
        "site",
        "--index-url",
        index.url,
        "-r",
        "copy.txt",
    ]
    subprocess.run(command, check=True)
    assert (tmp_path / "site/fast.py").exists()

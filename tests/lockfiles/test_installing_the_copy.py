"""pip and uv read the copy of a requirements file, and take the wheel."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from allwheel._api.install_lines import file_lines
from allwheel._lockfiles.entries import LocalWheel, Replacement
from allwheel._lockfiles.reading import open_lock_file
from support.package_index import PackageIndex, sha256_of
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


def write_copy(path, output):
    """Replaces fast by a wheel in `output`, whose module says "ours"."""
    made = PackageIndex(output).add_wheel("fast", tag="1-py3-none-any", files={"fast.py": "ours"})
    ours = LocalWheel(filename=made.name, sha256=sha256_of(made), size=1, path=made)
    lock = open_lock_file(path)
    lock.copy_path.write_text(lock.copy({lock.entries[0]: Replacement("1.0", [ours], [])}, None))
    return lock.copy_path


@pytest.mark.parametrize("installer", INSTALLERS)
def test_moved_options_and_an_odd_output_folder_are_read(tmp_path, index, installer):
    index.add_wheel("other", "2.0", tag="py3-none-any")
    PackageIndex(tmp_path / "more/my wheels").add_wheel("other", tag="py3-none-any")
    included = "--no-index --find-links './my wheels' # offline\nfast \\"
    write_files(tmp_path, {"r.txt": "-r more/r.txt\nother", "more/r.txt": included})
    copy = write_copy(tmp_path / "r.txt", tmp_path / "build #1")
    subprocess.run([*INSTALLERS[installer], "--target", "site", "-r", copy], check=True)
    assert (tmp_path / "site/fast.py").read_text() == "ours"
    assert (tmp_path / "site/other-1.0.dist-info").exists()


@pytest.mark.parametrize(
    ("installer", "original"),
    [("pip", "r.txt"), ("uv", "r.txt"), ("uv", "uv.lock")],
)
def test_the_printed_lines_replace_only_our_wheels_and_roll_back(
    tmp_path, index, installer, original
):
    for name in ("fast", "other"):
        index.add_wheel(name, tag="py3-none-any")
    project = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['fast', 'other']"
    write_files(tmp_path / "my app", {"r.txt": "fast\nother", "pyproject.toml": project})
    venv = tmp_path / "my app/.venv"
    variables = {"UV_DEFAULT_INDEX": index.url, "UV_NO_CACHE": "1", "VIRTUAL_ENV": str(venv)}
    variables |= {"PIP_PYTHON": str(venv)}
    programs = f'pip() {{ {sys.executable} -m pip "$@"; }}; uv() {{ {uv.find_uv_bin()} "$@"; }}; '

    def run(line):
        subprocess.run(programs + line, shell=True, env=os.environ | variables, check=True)

    run(f"uv sync --python {sys.executable} --project 'my app'")
    (site,) = venv.glob("lib/*/site-packages")
    (site / "other.py").write_text("untouched")
    path = Path("my app", original)
    for file, module in ((write_copy(path, tmp_path / "out"), "ours"), (path, "")):
        run(file_lines(file, ["fast"], has_hashes=original == "uv.lock")[installer])
        assert (site / "fast.py").read_text() == module
        assert (site / "other.py").read_text() == "untouched"

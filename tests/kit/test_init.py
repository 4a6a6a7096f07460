import hashlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import allwheel
from allwheel._errors import InputError
from allwheel._kit.starter import refresh_headers, write_starter
from allwheel._source.packing.folder import pack_source
from allwheel._source.project import read_project
from kit.builds import quick_compiler
from support.needs import need
from support.projects import write_files


def init(*arguments, cwd):
    command = [sys.executable, "-m", "allwheel", "init", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def starter(tmp_path):
    write_starter(tmp_path / "fast", "fast")
    return tmp_path / "fast"


@pytest.mark.slow
def test_the_starters_sdist_installs_and_passes_its_test_with_no_allwheel(tmp_path):
    assert "allwheel build my-loop" in init("my-loop", cwd=tmp_path).stdout
    folder, python = tmp_path / "my-loop", str(tmp_path / "clean/bin/python")
    project = read_project(folder, {})
    assert project.name == "my-loop"
    # The optimiser would only slow the test.
    (folder / "setup.py").write_text(
        (folder / "setup.py").read_text().replace("FLAGS = []", "FLAGS = ['-O0']", 1)
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, folder],
        check=True,
    )
    sdist = tmp_path / "my_loop-0.1.0.tar.gz"
    subprocess.run([sys.executable, "-m", "twine", "check", "--strict", sdist], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "clean"], check=True)
    environment = {
        **os.environ,
        "CC": quick_compiler(),
        "CXX": quick_compiler(),
        "CPATH": "",
        "PYTHONPATH": "",
    }
    install = ["--python", python, "install", "--no-cache-dir", "--no-compile", sdist]
    subprocess.run([sys.executable, "-m", "pip", *install], env=environment, check=True)
    assert not list((tmp_path / "clean").rglob("allwheel*"))
    command = project.common_options.test_command.replace("python", python, 1).split()
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    assert ("Ran 0" in said, said.splitlines()[-1]) == (False, "OK")


def test_actionlint_passes_the_workflow(starter):
    done = subprocess.run(
        [need("actionlint"), starter / ".github/workflows/wheels.yml"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("system", "arch", "tag"),
    [("windows", "AMD64,x86", "win_amd64"), ("macos", "arm64", "macosx_arm64")],
)
def test_cibuildwheel_builds_for_64_bits_with_the_gil(starter, system, arch, tag):
    command = [
        sys.executable,
        "-m",
        "cibuildwheel",
        "--print-build-identifiers",
        "--platform",
        system,
        "--archs",
        arch,
    ]
    chosen = subprocess.check_output(command, cwd=starter, text=True).split()
    assert chosen == [f"cp31{minor}-{tag}" for minor in (1, 2, 3, 4)]


def test_the_project_does_not_require_allwheel(starter):
    pyproject = tomllib.loads((starter / "pyproject.toml").read_text())
    assert "allwheel" not in str([pyproject["build-system"], pyproject["project"]])


def make_old(starter):
    """As an earlier Allwheel wrote it: one header differs, one is missing, and one has since been
    dropped.
    """
    copy = write_files(starter / "include/allwheel", {"tensor.h": "old", "detail/dropped.h": "old"})
    (copy / "simd.h").unlink()
    sums = (
        f"{hashlib.sha256(text).hexdigest()}  {path.relative_to(copy)}\n"
        for path, text in contents(copy).items()
    )
    (copy / "SHA256SUMS").write_text("".join(sums))


def test_an_old_copy_of_the_headers_is_noticed_and_refreshed(starter, tmp_path):
    write_files(starter, {"fast.cpp": "mine", "include/allwheel/mine.h": "mine"})
    fresh, said = contents(starter), []
    pack_source(str(starter), tmp_path, say=said.append)
    assert said == []
    (starter / "include/allwheel/mine.h").unlink()
    make_old(starter)
    write_files(starter, {"include/allwheel/mine.h": "mine"})
    pack_source(str(starter), tmp_path, say=said.append)
    assert "allwheel init --refresh" in said[0]
    assert init("--refresh", cwd=starter).stdout == "Headers changed: 3.\n"
    assert contents(starter) == fresh
    ours = Path(allwheel.get_include())
    assert all(
        fresh[starter / "include" / path.relative_to(ours)] == path.read_bytes()
        for path in ours.rglob("*.h")
    )


def test_an_edited_header_stops_a_refresh(starter):
    make_old(starter)
    before = contents(write_files(starter, {"include/allwheel/gemm.h": "mine"}))
    with pytest.raises(InputError, match=r"You have edited include/allwheel/gemm\.h\."):
        refresh_headers(starter)
    assert contents(starter) == before


def test_a_checkout_with_crlf_is_not_an_edit(starter):
    for path, text in contents(starter).items():
        path.write_bytes(text.replace(b"\n", b"\r\n"))
    assert refresh_headers(starter) == 0


def test_a_refresh_needs_a_copy(tmp_path):
    with pytest.raises(InputError, match="no copy of the kit"):
        refresh_headers(tmp_path)


def test_nothing_is_overwritten(tmp_path):
    done = init("--name", "fast", cwd=write_files(tmp_path, {"setup.py": "mine"}))
    assert (done.returncode, "would overwrite setup.py" in done.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("setup.py", "mine")]


@pytest.mark.parametrize("name", ["3d", "class", "math", "a b"])
def test_a_name_that_cannot_be_imported_is_refused(tmp_path, name):
    done = init(name, cwd=tmp_path)
    assert (done.returncode, "--name" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())

"""Sources as they lie in people's folders and archives, through a real build."""

import codecs
import shutil
import sysconfig
import zipfile
from pathlib import Path

import pytest

from allwheel._errors import BuildError
from allwheel._pipeline.source_checks import ready_source
from allwheel._source.archive.unpacking import unpack
from allwheel._source.project import read_project
from support.building import V1, build
from support.checkouts import commit, git
from support.projects import BUILD_TINY, c_module, pyproject, script_project, write_files

STALE = f"tiny{sysconfig.get_config_var('EXT_SUFFIX')}"
ASKS_GIT = {"setup.py": "import versioneer"}


@pytest.mark.slow
def test_an_archives_old_extension_is_built_again_and_its_prebuilt_one_ships(tmp_path):
    files = {
        f"data/{STALE}": "old",
        "data/bought.abi3.so": "bought",
        "data/gone.abi3.so": "",
        "gone.pyx": "",
    }
    folder = script_project(tmp_path / "tiny", f"{BUILD_TINY}; cp data/* out", files)
    (folder / "pyproject.toml").write_bytes(
        codecs.BOM_UTF8 + (folder / "pyproject.toml").read_bytes()
    )
    with (folder / "build.sh").open("a") as script:
        script.write("; test $(head -c1 pyproject.toml) = '['")
    built = build(
        Path(shutil.make_archive(str(folder), "zip", folder)), levels=[V1], accept=["module-lost"]
    )
    with zipfile.ZipFile(built.wheel) as wheel:
        assert (wheel.read(STALE)[:4], wheel.read("bought.abi3.so")) == (b"\x7fELF", b"bought")
    effects = {(each.code, each.subject): each.effect for each in built.report.findings}
    assert effects["module-lost", "data/gone.abi3.so"] == "refuse"
    assert effects["prebuilt-module", "data/bought.abi3.so"] == "hold"


@pytest.mark.slow
def test_a_version_that_setup_py_asks_git_for(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    setup = """
        import setuptools, subprocess
        version = subprocess.getoutput("git describe --tags --dirty").replace("-", "+", 1)
        module = setuptools.Extension("tiny", ["tiny.c"])
        setuptools.setup(name="tiny", version=version, ext_modules=[module])
    """
    commit(tmp_path / "tiny", {"setup.py": setup, "tiny.c": c_module("tiny")}, tag="1.4")
    commit(tmp_path / "tiny", {})
    short = git(tmp_path / "tiny", "rev-parse", "--short", "HEAD").strip()
    assert build(tmp_path / "tiny", levels=[V1]).report.version == f"1.4+1.g{short}"


def check(tmp_path, files, version, given=()):
    wheel = tmp_path / f"fast-{version}-cp311-cp311-linux_x86_64.whl"
    zipfile.ZipFile(wheel, "w").close()
    state = ready_source(read_project(write_files(tmp_path / "fast", files), dict(given)))
    return [each.message for each in state.findings(wheel, "")]


def test_reading_a_source_never_runs_git_on_its_repository(tmp_path, monkeypatch):
    write_files(tmp_path, {"bin/git": f"#!/bin/sh\n: > {tmp_path}/ran"})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    folder = write_files(
        tmp_path / "sent", {**ASKS_GIT, ".git/config": "", ".gitignore": "*", ".gitmodules": ""}
    )
    archive = Path(shutil.make_archive(str(folder), "tar", folder))
    assert ready_source(read_project(unpack(archive, tmp_path / "unpacked"), {})).has_git
    assert not (tmp_path / "ran").exists()


def test_without_history_a_version_from_git_is_refused_or_doubted(tmp_path):
    with pytest.raises(BuildError, match=r"no git history.*set --version 0\+unknown"):
        check(tmp_path, ASKS_GIT, "0+unknown")
    assert check(tmp_path, ASKS_GIT, "0+unknown", {"version": "0+unknown"}) == []
    assert "Check that 0.0.1 is right" in check(tmp_path, ASKS_GIT, "0.0.1")[0]
    assert check(tmp_path, {".git/HEAD": ""}, "0.0.1") == []
    assert "found no tag" in check(tmp_path, {}, "0+untagged")[0]


def test_long_runs_of_one_thing_are_read_at_once(tmp_path):
    """The worker reads these outside the runner, where no time limit holds."""
    blank = "\n" * 10**6
    files = {
        "setup.py": blank,
        "MANIFEST.in": blank,
        "a.py": "Extension" * 10**5,
        "a.c": "MODULE" * 10**5,
    }
    assert check(tmp_path, {**files, "b.abi3.so": ""}, "1") == []


def test_a_failure_names_the_empty_submodules(tmp_path):
    modules = "".join(
        f'[submodule "{name}"]\n\tpath = lib/{name}\n' for name in ("empty", "filled", "absent")
    )
    write_files(
        tmp_path, {"pyproject.toml": pyproject(), ".gitmodules": modules, "lib/filled/a.h": ""}
    )
    (tmp_path / "lib/empty").mkdir()
    state = ready_source(read_project(tmp_path, {}))
    expected = r"(?s)a\.h is missing.*are empty: lib/absent, lib/empty\. .*git submodule update"
    with pytest.raises(BuildError, match=expected), state.explaining_failure():
        raise BuildError("a.h is missing", stage="compile")

"""`allwheel release` on real projects."""

import json
import platform
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from allwheel._model.target import this_python
from support.checkouts import commit
from support.farm import QUICK
from support.farm_projects import quick_project
from support.projects import c_project, pyproject, write_files

ARCH = platform.machine()
FLAGS = ("--json", "--levels", QUICK["levels"][0], "--no-emulated-tests")
SDIST_HOOK = """
def build_sdist(folder, config_settings=None):
    import shutil
    shutil.copytree(".", "../quick-1.0")
    made = shutil.make_archive(os.path.join(folder, "quick-1.0"), "gztar", "..", "quick-1.0")
    return os.path.basename(made)
"""


@pytest.fixture
def allwheel(monkeypatch):
    """In a process of its own, since other programs write to its standard error."""
    monkeypatch.setenv("CIBW_BUILD", f"cp{this_python().replace('.', '')}-manylinux_{ARCH}")

    def run(*arguments):
        command = [sys.executable, "-m", "allwheel", "release", *FLAGS, *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.mark.slow
def test_a_release_passes_twine_and_a_rerun_builds_nothing(allwheel, tmp_path, monkeypatch):
    root = quick_project(
        tmp_path / "project",
        during_build="assert os.environ['SECRET'] == 'hunter2'",
        toml="""
            [tool.cibuildwheel]
            environment-pass = ["SECRET"]
            test-environment = { MODULE = "quick" }
            test-command = 'python -c "import $MODULE"'
            repair-wheel-command = "false"
        """,
        files={".gitignore": ".env", ".env": "private"},
    )
    with (root / "backend.py").open("a") as backend:
        backend.write(SDIST_HOOK)
    commit(root, {})
    monkeypatch.chdir(root)
    monkeypatch.setenv("SECRET", "hunter2")
    arguments = ("--runner=host", "--output=out", "--sdist")
    status, result = allwheel(*arguments)
    assert status == 0
    sdist, wheel = result["files"]
    assert sorted(map(str, Path("out").iterdir())) == sorted([sdist, wheel])
    subprocess.run([sys.executable, "-m", "twine", "check", "--strict", sdist, wheel], check=True)
    with tarfile.open(sdist) as tar:
        assert {"module.c", ".env"} & {Path(name).name for name in tar.getnames()} == {"module.c"}
    (file,) = Path("out-reports").glob("*.json")
    assert "hunter2" not in file.read_text()
    report = json.loads(file.read_text())
    assert (report["verdict"], report["tests_ran"]) == ("held", True)
    assert "setting-not-followed" in [each["code"] for each in report["findings"]]
    assert report["targets_not_built"] == []
    # The report has the seconds that its build took.
    assert allwheel(*arguments) == (0, result)


def test_an_untracked_file_stops_the_sdist_before_any_wheel_is_built(allwheel, tmp_path):
    commit(tmp_path / "project", {"pyproject.toml": pyproject()})
    write_files(tmp_path / "project", {"secret.txt": ""})
    status, result = allwheel("project", "--sdist")
    assert (status, result["failure"]["code"]) == (2, "untracked_files")
    assert list(Path("dist").iterdir()) == []


@pytest.mark.full
@pytest.mark.slow
def test_an_abi3_wheel_is_shared_and_cibuildwheel_builds_the_rest(
    allwheel, tmp_path, monkeypatch, engine, image
):
    c_project(tmp_path / "project", abi3=True)
    variables = {
        "CIBW_BUILD": "cp31{1,2}-*",
        "CIBW_SKIP": "cp312-musl*",
        "CIBW_CONTAINER_ENGINE": engine,
        # It has no musl, so cibuildwheel's wheel keeps a plain tag.
        f"CIBW_MUSLLINUX_{ARCH.upper()}_IMAGE": image,
        "CIBW_REPAIR_WHEEL_COMMAND": "",
        "CIBW_AUDIT_COMMAND": "",
        "ALLWHEEL_IMAGE": image,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    status, result = allwheel("project", "--no-sdist")
    assert status == 0
    ours, theirs = map(Path, result["wheels"])
    assert theirs.name == f"tiny-1.0-cp39-abi3-linux_{ARCH}.whl"
    reports = [(each["python"], each["wheel"]["filename"]) for each in result["reports"]]
    assert reports == [("3.11", ours.name), ("3.12", ours.name)]
    first = theirs.read_bytes()
    assert allwheel("project", "--no-sdist") == (0, result)
    assert theirs.read_bytes() == first

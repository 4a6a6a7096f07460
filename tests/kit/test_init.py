import os
import subprocess
import sys

import pytest

import allwheel
from allwheel._source.project import read_project
from kit.builds import quick_compiler
from support.projects import write_files


def init(*arguments, cwd):
    command = [sys.executable, "-m", "allwheel", "init", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_the_starter_builds_and_passes_its_own_test(tmp_path):
    assert "allwheel build my-loop" in init("my-loop", cwd=tmp_path).stdout
    folder = tmp_path / "my-loop"
    project = read_project(folder, {})
    assert project.name == "my-loop"
    # The optimiser would only slow the test.
    (folder / "setup.py").write_text((folder / "setup.py").read_text().replace("-O3", "-O0"))
    environment = {**os.environ, "CPATH": allwheel.get_include(), "CC": quick_compiler(), "CXX": quick_compiler()}
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, env=environment, check=True)
    command = project.common_options.test_command.replace("python", sys.executable, 1).split()
    assert "Ran 2 tests" in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr


def test_nothing_is_overwritten(tmp_path):
    done = init("--name", "fast", cwd=write_files(tmp_path, {"setup.py": "mine"}))
    assert (done.returncode, "would overwrite setup.py" in done.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("setup.py", "mine")]


@pytest.mark.parametrize("name", ["3d", "class", "math", "a b"])
def test_a_name_that_cannot_be_imported_is_refused(tmp_path, name):
    done = init(name, cwd=tmp_path)
    assert (done.returncode, "--name" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())

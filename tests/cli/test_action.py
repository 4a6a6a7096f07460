import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from allwheel._cli import action
from allwheel._cpu.levels import this_cpu
from allwheel._kit.project_files import TEMPLATES
from allwheel._model.target import Target, this_python
from support.farm import QUICK
from support.farm_projects import quick_project
from support.needs import need
from support.projects import write_files

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def test_actionlint_passes_the_action_its_steps_and_the_manuals_workflow(tmp_path):
    example = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/release.md").read_text())[1]
    # actionlint reads an action's metadata but not its steps, so they go in as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}})
    workflows = {"example.yml": re.sub(r"OWNER/allwheel@\w+", "./", example), "steps.yml": steps}
    write_files(tmp_path / ".github/workflows", workflows)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    done = subprocess.run([need("actionlint")], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manual_has_the_workflow_that_init_writes():
    assert (TEMPLATES / "wheels.yml.in").read_text() in (ROOT / "docs/release.md").read_text()


def variables_for(inputs):
    """Those of the build step, which are the same on every system."""
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    on_windows, elsewhere = ACTION["runs"]["steps"][-2:]
    assert on_windows["env"] == elsewhere["env"]
    return {
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary",
        **{
            name: inputs[re.search(r"inputs\.([\w-]+)", value)[1]]
            for name, value in elsewhere["env"].items()
        },
    }


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, "release --add --output=wheelhouse -- ."),
        (
            {"package-dir": "./python/", "config-file": "c.toml", "only": "id", "output-dir": "d"},
            "release --add --package-dir=python --config-file=c.toml --only=id --output=d -- .",
        ),
        ({"package": "a.tar.gz"}, "release --add --output=wheelhouse -- a.tar.gz"),
        ({"source": "six==1", "output": "old"}, "build --output=old -- six==1"),
        ({"python": "3.11 3.12"}, "build --python=3.11 --python=3.12 --output=wheelhouse -- ."),
        ({"options": "--python 3.11"}, "build --python 3.11 --output=wheelhouse -- ."),
    ],
)
def test_cibuildwheels_inputs_make_a_release_and_ours_a_build(inputs, expected, monkeypatch):
    Path("a.tar.gz").touch()
    for name, value in variables_for(inputs).items():
        monkeypatch.setenv(name, value)
    run = Mock(return_value=Mock(returncode=3, stdout=b""))
    monkeypatch.setattr(subprocess, "run", run)
    assert action.main() == 3
    words = run.call_args.args[0][4:]
    assert " ".join(words).replace(" --runner=container --json", "") == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "inputs",
    [
        {"package-dir": "a project", "only": Target(this_python(), this_cpu().arch).identifier},
        pytest.param({"source": "a project"}, marks=pytest.mark.full),
    ],
)
def test_the_build_step_gives_wheels_and_a_summary(tmp_path, inputs):
    quick_project(tmp_path / "work/a project")
    write_files(tmp_path, {"allwheel/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'})
    (tmp_path / "allwheel/bin/python").chmod(0o755)
    options = (
        f"--levels {QUICK['levels'][0]} \\\n  --no-emulated-tests\n--test-command 'python -c"
        ' "import quick"\''
    )
    more = {"output-dir": "$(touch ran)", "runner": "host", "options": options}
    variables = os.environ | variables_for(inputs | more) | {"RUNNER_TEMP": str(tmp_path)}
    os.chdir("work")
    script = ACTION["runs"]["steps"][-1]["run"]
    subprocess.run([need("bash"), "-eo", "pipefail", "-c", script], env=variables, check=True)
    (wheel,) = json.loads(Path("outputs").read_text().removeprefix("wheels="))
    assert Path(wheel).is_file()
    assert re.search(rf"(?m)^    {QUICK['levels'][0]} .* tested", Path("summary").read_text())
    assert not Path("ran").exists()

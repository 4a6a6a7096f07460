import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


@pytest.mark.slow
def test_the_build_step_gives_wheels_and_a_summary(tmp_path):
    quick_project(tmp_path / "a project")
    write_files(tmp_path, {"allwheel/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'})
    (tmp_path / "allwheel/bin/python").chmod(0o755)
    options = (
        f"--levels {QUICK['levels'][0]} \\\n  --no-emulated-tests\n--test-command 'python -c"
        ' "import quick"\''
    )
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()}
    inputs |= {
        "source": "a project",
        "output": "$(touch ran)",
        "runner": "host",
        "options": options,
    }
    step = ACTION["runs"]["steps"][-1]
    variables = {
        name: inputs[re.search(r"inputs\.(\w+)", value)[1]] for name, value in step["env"].items()
    }
    variables |= {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    subprocess.run(
        [need("bash"), "-eo", "pipefail", "-c", step["run"]], env=os.environ | variables, check=True
    )
    (wheel,) = json.loads(Path("outputs").read_text().removeprefix("wheels="))
    assert Path(wheel).is_file()
    assert re.search(rf"(?m)^    {QUICK['levels'][0]} .* tested", Path("summary").read_text())
    assert not Path("ran").exists()

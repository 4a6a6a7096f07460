"""The manual's workflow in which cibuildwheel keeps the other platforms."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from allwheel._model.target import Target
from support.needs import need
from support.projects import pyproject, write_files

ROOT = Path(__file__).parents[2]
WORKFLOW = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/release.md").read_text())[1]


def test_actionlint_passes_it(tmp_path):
    write_files(
        tmp_path, {".github/workflows/wheels.yml": re.sub(r"OWNER/allwheel@\w+", "./", WORKFLOW)}
    )
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    done = subprocess.run(
        [need("actionlint")], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_cibuildwheel_leaves_out_exactly_our_wheels_and_keeps_the_projects_skip(tmp_path):
    write_files(
        tmp_path, {"pyproject.toml": pyproject(more="[tool.cibuildwheel]\nskip = 'cp39-*'")}
    )
    ours, theirs = (job["steps"][1] for job in yaml.safe_load(WORKFLOW)["jobs"].values())

    def identifiers(variables):
        command = [
            sys.executable,
            "-m",
            "cibuildwheel",
            "--print-build-identifiers",
            "--archs=x86_64",
        ]
        return set(
            subprocess.check_output(
                command, cwd=tmp_path, env=os.environ | variables, text=True
            ).split()
        )

    built = {Target(python, "x86_64").identifier for python in ours["with"]["python"].split()}
    assert identifiers({}) ^ identifiers(theirs["env"]) == built

"""The jobs that a source, its options and the builders' defaults give."""

import shutil
from pathlib import Path

from allwheel._model.settings import SourceLimits
from allwheel._source.planner import Capabilities, plan_build
from support.projects import pyproject, write_files

BUILDERS = Capabilities(["3.12", "3.9", "3.10"], ["x86_64"], SourceLimits())


def planned(tmp_path, table, given):
    toml = pyproject(more=f"requires-python = '>=3.10'\n[tool.allwheel]\n{table}")
    folder = write_files(tmp_path / "tiny", {"pyproject.toml": toml})
    with plan_build(Path(shutil.make_archive(folder, "tar", folder)), given, BUILDERS) as plan:
        assert (plan.project.root / "pyproject.toml").is_file()
    assert not plan.project.root.exists()
    return [(target.arch, target.python) for target in plan.jobs]


def test_the_builders_defaults_apply_as_far_as_the_project_allows_them(tmp_path):
    assert planned(tmp_path, "", {}) == [("x86_64", "3.10"), ("x86_64", "3.12")]


def test_given_options_beat_the_projects_and_those_beat_the_defaults(tmp_path):
    table = "python = ['3.13']\narchs = ['aarch64']"
    assert planned(tmp_path, table, {}) == [("aarch64", "3.13")]
    given = {"archs": ["x86_64", "aarch64", "x86_64"]}
    assert planned(tmp_path, table, given) == [("x86_64", "3.13"), ("aarch64", "3.13")]

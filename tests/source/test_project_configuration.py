"""Which of a project's configuration holds, and which of its targets a build leaves out."""

from pathlib import Path

import pytest
from cibuildwheel.frontend import parse_config_settings
from cibuildwheel.options import OptionsReader, ShlexTableFormat
from cibuildwheel.util.helpers import prepare_command

from allwheel._driver.protocol import Workspace
from allwheel._model.target import Target
from allwheel._source.project import read_project
from support.building import allwheel
from support.projects import pyproject, write_files

TARGET = Target("3.12", "x86_64")
TESTS = "[tool.allwheel]\ntest-command = 'root'\nbefore-test = 'root'\n"
NAMING = f"{TESTS}package-dir = 'python/'\n"
UNREAD = ("the root's [tool.allwheel]",)


@pytest.mark.parametrize(
    ("at_root", "given", "test_command", "unread"),
    [
        (NAMING, {}, "root", ()),
        (NAMING, {"package-dir": "./python"}, "root", ()),
        (NAMING, {"test-command": "given"}, "given", ()),
        (TESTS, {"package-dir": "python"}, "root", ()),
        (
            f"{NAMING}[tool.cibuildwheel]\nskip = 'pp*'",
            {},
            "root",
            ("the root's [tool.cibuildwheel]",),
        ),
        (f"{TESTS}package-dir = 'other'", {"package-dir": "python"}, "", UNREAD),
        (pyproject("outer", more=TESTS), {"package-dir": "python"}, "", UNREAD),
        ("{{ a template }}", {"package-dir": "python"}, "", ()),
    ],
)
def test_the_roots_table_holds_for_its_package_or_is_named(
    tmp_path, at_root, given, test_command, unread
):
    own = pyproject(more="[tool.allwheel]\nbefore-test = 'own'")
    project = read_project(
        write_files(tmp_path, {"pyproject.toml": at_root, "python/pyproject.toml": own}), given
    )
    options = project.configuration(TARGET).options
    assert (options.test_command, options.before_test, project.unread_tables) == (
        test_command,
        "own",
        unread,
    )


@pytest.mark.parametrize("rule", ["append", "prepend", "none"])
def test_config_settings_are_inherited_as_in_cibuildwheel(tmp_path, rule):
    config = f"""
        [tool.cibuildwheel]
        config-settings = {{ type = "Debug", args = ["-a", "-b c"], kept = "x y" }}
        [[tool.cibuildwheel.overrides]]
        select = "cp312-*"
        inherit.config-settings = "{rule}"
        config-settings = "type=Release args=-d added"
    """
    write_files(tmp_path, {"pyproject.toml": pyproject(more=config)})
    reader = OptionsReader(tmp_path / "pyproject.toml", platform="linux", env={})
    with reader.identifier(TARGET.identifier):
        theirs = reader.get("config-settings", option_format=ShlexTableFormat(default_value=""))
    ours = read_project(tmp_path, {}).configuration(TARGET).options.config_settings
    assert parse_config_settings(ours) == parse_config_settings(theirs)
    assert parse_config_settings(ours)["type"] == ("Debug" if rule == "prepend" else "Release")


def test_a_hash_escapes_a_placeholder_as_in_cibuildwheel():
    workspace = Workspace.__new__(Workspace)
    vars(workspace).update(package_dir="python")
    text = "#{project} {project} ##{package} {package} #{wheel} #{other}"
    expected = "{project} /p #{package} /p/python #{wheel} #{other}"
    assert (
        workspace.expand(text, Path("/p"))
        == prepare_command(text, project="/p", package="/p/python")
        == expected
    )


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", []),
        ("[tool.cibuildwheel]\nbuild = 'cp312-many*'", []),
        (
            (
                "[tool.cibuildwheel]\nbuild = 'cp3{10,12,13}-*'\nskip ="
                " ['cp313-musl*']\n[tool.cibuildwheel.macos]"
            ),
            ["cp313-manylinux_x86_64", "cp312-musllinux_x86_64", "macos"],
        ),
        (
            (
                "[tool.cibuildwheel]\nbuild = '?p311-many*'\nenable = ['pypy',"
                " 'retired']\nlinux.archs = ['aarch64']"
            ),
            ["cp311-manylinux_aarch64", "pp311-manylinux_aarch64"],
        ),
        ("[tool.cibuildwheel]\nbuild = 1\narchs = {}\nenable = true", []),
    ],
)
def test_the_targets_that_were_not_built(tmp_path, config, expected):
    write_files(
        tmp_path, {"pyproject.toml": pyproject(more=f"requires-python = '>=3.11'\n{config}")}
    )
    assert read_project(tmp_path, {}).targets_not_built([TARGET]) == expected


def test_submit_names_cibuildwheels_variables_itself(monkeypatch):
    monkeypatch.setenv("CIBW_BEFORE_ALL", "a-secret")
    monkeypatch.setenv("ALLWHEEL_URL", "no farm")
    said = allwheel("submit", ".").stderr
    assert "Ignored CIBW_BEFORE_ALL" in said
    assert "a-secret" not in said

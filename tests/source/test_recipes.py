"""Which recipe a source gets, and how its options meet the others."""

import re
from pathlib import Path

import pytest

from allwheel._errors import InputError
from allwheel._model.options import Configuration
from allwheel._model.target import Target
from allwheel._source.config.recipes import OURS, check_recipes
from allwheel._source.project import read_project
from support.projects import pyproject, write_files

TARGET = Target("3.12", "x86_64")
RECIPE = """\
reason = "It needs a switch."
versions = ">=2"
environment = { FAST = "1" }
test-command = "recipe"
accept-loss = ["libx.so"]

[[overrides]]
versions = ">=3"
reason = "And a second."
environment = { FASTER = "1" }
"""
CIBUILDWHEEL = (
    "[tool.cibuildwheel]\nenvironment = 'OWN=1'\ntest-command = 'own'\ntest-requires = ['pytest']\n"
)


@pytest.fixture
def configured(tmp_path):
    def configure(
        given=(), *, recipe=RECIPE, name="fast-codec", version="2.0", more=CIBUILDWHEEL, files=()
    ):
        source = write_files(
            tmp_path / "source",
            {"pyproject.toml": pyproject(name, version, more=more), **dict(files)},
        )
        recipes = write_files(tmp_path / "recipes", {"Fast_Codec.toml": recipe})
        return read_project(source, dict(given), recipes).configuration(TARGET)

    return configure


def test_a_recipe_beats_cibuildwheel_but_adds_to_its_variables(configured):
    configuration = configured()
    options = configuration.options
    assert (options.test_command, options.test_requires) == ("recipe", ("pytest",))
    assert options.environment == 'OWN=1 FAST="1"'
    assert (configuration.applied_recipe.file, configuration.applied_recipe.origin) == (
        "Fast_Codec.toml",
        "operator",
    )
    assert Configuration.from_json(configuration.to_json()) == configuration


def test_given_options_beat_a_recipe_without_turning_its_switch_off(configured):
    configuration = configured(
        {"environment": "X=1", "accept-loss": []}, more="[tool.allwheel]\ntest-command = 'mine'"
    )
    options = configuration.options
    assert (options.environment, options.accept_loss, options.test_command) == (
        'FAST="1" X=1',
        ("libx.so",),
        "mine",
    )
    assert configuration.applied_recipe.replaced == ["test-command"]


def test_in_a_rebuild_the_project_cannot_let_its_own_findings_pass(configured):
    table = (
        "[tool.allwheel]\naccept = ['slower']\naccept-failure = ['*']\nfrom-source ="
        " true\nfind-tests = false"
    )
    rebuild = {"name": "fast-codec", "version": "2.0", "must-contain": ["a.so"]}
    configuration = configured(rebuild, more=table)
    assert (configuration.options.accepted, configuration.options.from_source) == (
        ["missing-file:libx.so"],
        False,
    )
    assert len(configuration.not_followed) == 4
    assert configured(more=table).options.from_source


def test_versions_and_the_switch_decide_what_applies(configured):
    assert configured(version="1.9").applied_recipe is None
    assert configured({"recipe": False}).options.environment == "OWN=1"
    assert configured(more="[tool.allwheel]\nrecipe = false").applied_recipe is None
    newer = configured(version="3.1rc1", more="")
    assert newer.options.environment == 'FAST="1" FASTER="1"'
    assert newer.applied_recipe.reason == "It needs a switch. And a second."


def test_a_range_needs_a_known_version(tmp_path):
    write_files(tmp_path, {"setup.py": "", "recipes/fast.toml": RECIPE})
    with pytest.raises(InputError, match="Give the option version"):
        read_project(tmp_path, {"name": "fast"}, tmp_path / "recipes")


def test_a_file_saved_on_windows_is_the_same_recipe(configured):
    assert configured(recipe=RECIPE.replace("\n", "\r\n").encode("utf-8-sig")) == configured()


def test_ours_are_for_releases_from_an_index_and_the_operators_replace_them(configured, tmp_path):
    release = {"name": "fonttools", "version": "4.60"}
    assert configured(release, **release).applied_recipe is None
    assert configured(**release, files={"PKG-INFO": ""}).applied_recipe is None
    assert configured(release, **release).applied_recipe.origin == "allwheel"
    write_files(tmp_path / "recipes", {"fonttools.toml": "reason = 'We build it as it is.'"})
    assert configured(release, **release).options.environment == "OWN=1"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.toml": "pgo = true"}, "no reason in the recipe a.toml"),
        ({"a.toml": "reason = "}, "The recipe a.toml is not valid TOML"),
        ({"a.toml": "reason = 'x'".encode("utf-16")}, "Save it as UTF-8"),
        (
            {"a.toml": "reason = 'x'\nenviroment = 'A=1'"},
            "in the recipe a.toml. Did you mean 'environment'",
        ),
        ({"a.toml": "reason = 'x'\nversion = '>=1'"}, "Did you mean 'versions'"),
        ({"a.toml": "reason = 'x'\nversions = '2.0'"}, "Write a range"),
        ({"a.toml": "reason = 'x'\nversions = 2.0"}, "Put them in quotes"),
        ({"a.toml": "reason = 'x'\n[environment]\nA = '1'\nversions = '>1'"}, "Move it above"),
        ({"a.toml": "reason = 'x'\n[overrides]\nversions = '>1'"}, "[[overrides]]"),
        ({"a-b.toml": "", "A_b.toml": ""}, "for the same project"),
        ({"a (1).toml": ""}, "not named after a project"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        check_recipes(write_files(tmp_path, files))


def test_our_recipes_are_valid_and_the_manual_has_one(tmp_path):
    check_recipes(OURS)
    manual = (Path(__file__).parents[2] / "docs/building.md").read_text()
    check_recipes(
        write_files(tmp_path, {"fast-codec.toml": re.search(r"(?s)```toml\n(.*?)```", manual)[1]})
    )


def test_the_metadata_that_stands_in_for_git_makes_no_release(tmp_path):
    toml = "[project]\nname = 'numpy'\n[tool.setuptools_scm]"
    metadata = "Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n"
    for more, is_sdist in (("", False), ("Summary: A release.\n", True)):
        root = write_files(tmp_path, {"pyproject.toml": toml, "PKG-INFO": metadata + more})
        project = read_project(root, {"name": "numpy", "version": "1.0"})
        assert (
            project.is_sdist,
            bool(project.configuration(Target("3.12", "x86_64")).applied_recipe),
        ) == (is_sdist,) * 2


def test_a_recipes_settings_add_to_the_projects(tmp_path):
    recipes = write_files(
        tmp_path / "recipes", {"tiny.toml": "reason = 'A switch.'\nconfig-settings = 'b=2'"}
    )
    root = write_files(
        tmp_path / "tiny",
        {"pyproject.toml": pyproject(more="[tool.cibuildwheel]\nconfig-settings = 'a=1'")},
    )
    assert (
        read_project(root, {}, recipes)
        .configuration(Target("3.12", "x86_64"))
        .options.config_settings
        == "a=1 b=2"
    )

"""The operator's recipes on a farm."""

from contextlib import closing

import pytest

from allwheel._errors import InputError
from allwheel_service.settings import load_service_settings
from support.farm_rig import Rig
from support.projects import write_files


def test_a_recipe_is_part_of_what_makes_two_uploads_the_same(tmp_path):
    recipes = write_files(tmp_path / "recipes", {"other.toml": "reason = 'Another project.'"})
    with closing(Rig(tmp_path / "data", recipes=recipes)) as rig:
        builds = [rig.submit()["id"]]
        for value in ("1", "2", "1"):
            write_files(
                recipes, {"tiny.toml": f"reason = 'A switch.'\nenvironment = 'FAST={value}'"}
            )
            builds.append(rig.submit()["id"])
    assert builds == ["1", "2", "3", "2"]


def test_the_service_does_not_start_with_a_bad_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_RECIPES", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="ALLWHEEL_RECIPES is not valid"):
        load_service_settings()
    monkeypatch.setenv(
        "ALLWHEEL_RECIPES", str(write_files(tmp_path, {"tiny.toml": "reason = 'x'\npgo = 1"}))
    )
    with pytest.raises(InputError, match=r"'pgo' in the recipe tiny\.toml"):
        load_service_settings()

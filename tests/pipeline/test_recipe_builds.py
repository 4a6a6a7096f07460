"""A recipe in a real build."""

import pytest

from allwheel._model.remarks import remarks
from allwheel._pipeline.local_build import build_locally
from support.building import V1, Installed
from support.needs import need_level
from support.projects import BUILD_TINY, script_project, write_files


@pytest.mark.slow
def test_a_changed_recipe_changes_the_wheel_and_its_build_tag(tmp_path, monkeypatch, no_qemu):
    need_level(V1)
    project = script_project(
        tmp_path / "tiny", f"{BUILD_TINY} -DWORD='\"'$FIRST$SECOND'\"'", level="WORD"
    )
    monkeypatch.setenv("ALLWHEEL_RECIPES", str(tmp_path / "recipes"))
    given, wheels = {"levels": [V1], "environment": "SECOND=b", "emulated-tests": False}, {}
    for value in ("a", "c"):
        write_files(
            tmp_path / "recipes",
            {"tiny.toml": f"reason = 'A switch.'\nenvironment = 'FIRST={value}'"},
        )
        (report,) = build_locally(
            str(project), given, "host", tmp_path / "out", lambda event: None, reuse=True
        )
        wheel = tmp_path / "out" / report.wheel.filename
        wheels[wheel] = Installed(wheel).run("import tiny; print(tiny.level())")
    assert list(wheels.values()) == ["ab", "cb"]
    assert any(
        "the operator's recipe tiny.toml" in remark and "A switch." in remark
        for remark in remarks(report)
    )

"""A rerun repeats nothing that is finished, and keeps nothing that is stale."""

import os
from contextlib import closing, suppress
from pathlib import Path

import pytest

from allwheel._errors import InputError
from allwheel._release.folder import ReleaseFolder, source_digest
from support.checkouts import commit, git
from support.projects import c_project, write_files


def run(steps, source="one", output="out", *, add=False, rebuild=False):
    """`steps` has each wheel's name, with its settings. None fails. Returns those it built."""
    folder, built = ReleaseFolder(Path(output), source, add=add, rebuild=rebuild), []

    def step(name, settings):
        def make(made):
            write_files(
                made, {f"{name}.whl": source + str(settings), f"{name}.whl.report.json": ""}
            )
            if settings is None:
                raise RuntimeError
            built.append(name)

        folder.step(lambda: [name, settings], make)

    with suppress(RuntimeError), closing(folder):
        for name, settings in steps.items():
            step(name, settings)
    reused = {file.stem for file in folder.reused if file.suffix == ".whl"}
    assert reused == {name for name in steps if steps[name]} - set(built)
    return built


def held():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def test_a_rerun_goes_on_from_the_failure():
    assert run({"a": 1, "b": None}) == ["a"]
    assert held() == {"a.whl": "one1"}
    assert run({"a": 1, "b": 1}) == ["b"]
    assert run({"a": 1, "b": 1}) == []
    assert run({"a": 1, "b": 1}, rebuild=True) == ["a", "b"]


def test_nothing_stale_outlives_even_a_failed_run():
    run({"a": 1, "b": 1, "c": 1})
    assert run({"a": 1, "b": 2}) == ["b"]
    assert held() == {"a.whl": "one1", "b.whl": "one2"}
    assert run({"a": 1, "b": None}, source="two") == ["a"]
    assert held() == {"a.whl": "two1"}
    assert [path.name for path in Path("out-reports").glob("[!.]*")] == ["a.whl.report.json"]


@pytest.mark.parametrize("name", ["a.whl", "old-0.9.tar.gz"])
def test_a_file_that_is_not_ours_stops_the_release_and_stays(name):
    run({"a": 1, "b": 1})
    Path("out", name).write_text("the user's")
    before = held()
    with pytest.raises(InputError, match=name):
        run({"a": 1})
    assert held() == before


def test_git_sees_no_new_file_while_later_steps_run(tmp_path):
    commit(tmp_path, {})
    folder = ReleaseFolder(Path("out"), "one", add=False, rebuild=False)
    folder.step(list, lambda made: write_files(made, {"a.whl": "", "a.whl.report.json": ""}))
    assert git(tmp_path, "status", "--porcelain") == ""


def test_add_keeps_the_wheels_of_an_earlier_step():
    write_files(Path("out"), {"theirs.tar.gz": ""})
    run({"a": 1}, add=True)
    run({"b": 1}, source="two", add=True)
    assert held().keys() == {"a.whl", "b.whl", "theirs.tar.gz"}


def test_the_source_counts_by_its_contents_and_not_by_the_releases_own_files(tmp_path):
    root = c_project(tmp_path / "project", files={".gitignore": "*.a", "libs/x.a": "1"})
    git(root, "init")
    first = source_digest(root, {})
    run({"a": 1}, output=root / "any/name")
    os.utime(root / "tiny.c", (5, 5))
    assert source_digest(root, {}) == first
    digests = {first}
    for name in ("tiny.c", "new.h", "libs/x.a"):
        (root / name).write_text("changed")
        digests.add(source_digest(root, {}))
    assert len(digests) == 4

"""The copy that a source distribution is made from."""

import pytest

from allwheel._release.sdist import copy_project
from allwheel._source.packing.contents import Purpose, choose_contents
from support.checkouts import commit, git
from support.projects import write_files

SCM = "[project]\nname = 'tiny'\ndynamic = ['version']\n[tool.setuptools_scm]\n"


def copied(root, tmp_path):
    contents = choose_contents(root, Purpose.UPLOAD, workloads=[root / "workload"])
    return copy_project(contents, tmp_path / "copy")


@pytest.mark.parametrize("folder", ["", "python/"])
def test_git_answers_as_in_the_checkout_and_no_file_is_added(tmp_path, folder):
    top = tmp_path / "checkout"
    files = {f"{folder}pyproject.toml": SCM, f"{folder}.gitignore": ".env", f"{folder}.env": ""}
    commit(top, {**files, "workload/data": ""}, tag="v1.2.3")
    git(top, "checkout", "--detach")
    copy = copied(top / folder, tmp_path)
    names = {path.name for path in copy.iterdir()}
    assert names - {".git"} == {"pyproject.toml", ".gitignore"}
    assert git(copy, "describe", "--tags", "--dirty").strip() == "v1.2.3"


def test_changes_and_submodules_are_copied(tmp_path):
    commit(tmp_path / "library", {"a.h": ""})
    commit(root := tmp_path / "checkout", {"a.c": "old"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "library")
    write_files(root, {"a.c": "new"})
    copy = copied(root, tmp_path)
    assert (copy / "a.c").read_text() == "new"
    assert (copy / "library/a.h").is_file()
    for question in (("ls-files", "--recurse-submodules"), ("status", "--porcelain")):
        assert git(copy, *question) == git(root, *question)

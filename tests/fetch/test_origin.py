"""What a report says of the checkout that a source was packed from."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allwheel._fetch.sources import fetch_source
from allwheel._model.origin import Origin
from allwheel._source.packing.contents import Purpose, choose_contents
from allwheel._source.packing.folder import pack_source
from support.checkouts import commit, git

PROJECT = {"pyproject.toml": "[project]\nname = 'fast'\nversion = '1'\n"}


def shown(remote):
    return Origin(repository=remote, commit="0" * 40).repository


def origin_of(folder):
    return pack_source(str(folder), folder.parent).contents.origin()


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://example.org/a/b.git", "https://example.org/a/b.git"),
        ("https://gitlab-ci-token:secret@example.org:8443/a/b", "https://example.org:8443/a/b"),
        ("git+https://secret@example.org/a/b?private_token=secret", "https://example.org/a/b"),
        ("ssh://me:secret@example.org/a/b", "ssh://example.org/a/b"),
        ("git@example.org:a/b.git", "ssh://example.org/a/b.git"),
        ("https://me:12/secret@example.org/a/b", None),
        ("me:secret@example.org/a/b", None),
        ("ext::ssh -i secret example.org", None),
        ("/home/me/secret", None),
        ("file:///home/me/secret", None),
        ("C:/secret", None),
        ("javascript:alert(1)", None),
    ],
)
def test_a_remote_is_shown_without_credentials_or_not_at_all(remote, expected):
    assert shown(remote) == shown(expected) == expected


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["secret", "1", *"@:/?#%; \n"])).map("".join))
def test_no_password_gets_through(password):
    for remote in (f"https://me:{password}@example.org/a", f"me:{password}@example.org:a"):
        assert shown(remote) in (None, "https://example.org/a", "ssh://example.org/a")


def test_a_checkout_gives_its_commit_and_says_when_the_files_differ(tmp_path):
    folder = tmp_path / "fast"
    head = commit(folder, PROJECT, tag="v1")
    git(folder, "remote", "add", "origin", "https://me:secret@example.org/fast.git")
    (folder / "wheelhouse").mkdir()
    (folder / "wheelhouse/left-out.whl").touch()
    clean = Origin(repository="https://example.org/fast.git", commit=head, tag="v1")
    assert origin_of(folder) == clean

    (folder / "untracked.c").touch()
    assert origin_of(folder).modified
    head = commit(folder, {})
    assert origin_of(folder) == clean.model_copy(update={"commit": head, "tag": None})
    (folder / "untracked.c").write_text("int changed;")
    assert origin_of(folder).modified


def test_an_ignored_file_is_a_change_once_it_is_sent(tmp_path):
    folder = tmp_path / "fast"
    commit(folder, {**PROJECT, ".gitignore": "made.c\n", "src/kept.c": ""})
    (folder / "src/made.c").touch()
    for include in ([], ["src/made.c"]):
        assert choose_contents(folder, Purpose.UPLOAD, include).origin().modified == bool(include)


def test_a_folder_that_git_does_not_track_has_no_origin(tmp_path):
    commit(tmp_path, {".gitignore": "fast\n", **{f"fast/{k}": v for k, v in PROJECT.items()}})
    assert origin_of(tmp_path / "fast") is None


def test_a_git_url_gives_the_commit_that_was_fetched(tmp_path):
    tagged = commit(tmp_path / "fast", PROJECT, tag="v1")
    commit(tmp_path / "fast", {"later.c": ""})
    got = fetch_source(f"git+file://{tmp_path}/fast@v1", {}, tmp_path / "scratch", [], print)
    assert got.origin == Origin(commit=tagged, tag="v1")

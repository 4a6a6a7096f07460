"""What is packed from a working folder, and what the user is told."""

import os

import pytest

from allwheel._errors import InputError
from allwheel._source.project import read_project
from support.checkouts import commit, files_in, git, packed, uploaded
from support.projects import write_files

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----"
WHEEL = "out/fast-1-cp311-cp311-linux_x86_64.whl"
OUR_OUTPUTS = [
    *(
        f"{WHEEL}{ending}"
        for ending in ("", ".report.json", ".python3.12.report.json", ".symbols.tar.gz")
    ),
    *(
        "out/.unfinished-0a1b2c_d/a.whl",
        "out/links-0123456789ab/index.html",
        "wheelhouse/other.whl",
    ),
    *(
        "requirements.allwheel.txt",
        "uv.allwheel.txt",
        "pylock.allwheel.toml",
        "pylock.dev-allwheel.toml",
    ),
]


def empty(*names):
    return dict.fromkeys(names, "")


def refusal(folder, given=None):
    with pytest.raises(InputError) as raised:
        uploaded(folder, given)
    assert raised.value.code == "untracked_files"
    return str(raised.value)


def test_an_upload_has_the_tracked_files_as_they_are_now(tmp_path):
    folder = tmp_path / "fast"
    tracked = empty(
        "setup.py",
        "tests/server.key",
        "tests/.env",
        "dist/kept.c",
        "données/é\n.c",
        os.fsdecode(b"\xff.c"),
    )
    commit(folder, {**tracked, "deleted.c": ""})
    (folder / "deleted.c").unlink()
    (folder / "alias.c").symlink_to("dist/kept.c")
    write_files(
        folder, {"staged.c": "", "setup.py": "changed", ".git/info/exclude": "*.yaml\n/pkg\n/data"}
    )
    git(folder, "add", "staged.c", "alias.c")
    (folder / "data").symlink_to(tmp_path)
    write_files(
        folder, empty("prod.yaml", "tests/a.yaml", "pkg/generated.c", "dist/a.tar.gz", *OUR_OUTPUTS)
    )
    write_files(folder, empty("env/pyvenv.cfg", "tests/__pycache__/a.pyc"))
    said = []
    assert uploaded(folder, say=said.append) == {*tracked, "staged.c", "alias.c"}
    assert "Left out (ignored by git): data, pkg/, prod.yaml, tests/a.yaml." in said


def test_an_untracked_file_stops_an_upload_until_it_is_added_ignored_or_included(tmp_path):
    folder = tmp_path / "fast"
    commit(folder, {"setup.py": ""})
    write_files(folder, empty(".env", "id_rsa", "src/new.c", "src/table.bin", "other.whl"))
    commit(folder / "cloned", {"a.h": ""})
    assert ".env, cloned/, id_rsa, other.whl, src/." in refusal(folder)
    git(folder, "add", "src/new.c")
    write_files(folder, {".git/info/exclude": ".env\nid_rsa\n*.whl"})
    assert "these: cloned/a.h." in refusal(folder, {"include": ["*.bin"]})
    assert uploaded(folder, {"include": ["*.bin", "./cloned/"]}) == {
        "setup.py",
        "src/new.c",
        "src/table.bin",
        "cloned/a.h",
    }


def test_a_file_in_the_place_of_a_tracked_folder_is_not_tracked(tmp_path):
    folder = tmp_path / "fast"
    commit(folder, empty("setup.py", "config/defaults", "data/sample"))
    for name in ("config", "data"):
        (folder / name).rename(tmp_path / name)
    write_files(folder, {"config": "a password"})
    (folder / "data").symlink_to(tmp_path / "data")
    assert "these: config, data." in refusal(folder)
    write_files(folder, {".git/info/exclude": "config\ndata"})
    assert uploaded(folder) == {"setup.py"}


def test_include_names_ignored_files_and_enters_a_tools_folder_only_by_name(tmp_path):
    folder = tmp_path / "fast"
    tracked = {
        "pyproject.toml": "[tool.allwheel]\ninclude = ['*.c', 'dist/*.h', 'typo']",
        ".gitignore": "gen\n*.[ch]",
    }
    commit(folder, tracked)
    write_files(
        folder, empty("gen/deep/a.c", "gen/[b].txt", "dist/a.h", "env/pyvenv.cfg", "env/numpy.c")
    )
    said = []
    assert uploaded(folder, say=said.append) == {*tracked, "gen/deep/a.c", "dist/a.h"}
    assert said[-1].endswith(": typo.")
    assert uploaded(folder, {"include": ["gen/[b].txt", ".git"]}) == {*tracked, "gen/[b].txt"}


def test_a_submodule_and_a_worktree_follow_the_same_rules(tmp_path):
    folder = tmp_path / "fast"
    commit(tmp_path / "library", {".gitignore": ".env", "a.h": ""})
    commit(folder, {"setup.py": ""})
    git(folder, "submodule", "add", tmp_path / "library", "deps/vendor")
    commit(folder, {})
    write_files(folder, {"deps/vendor/.env": ""})
    assert uploaded(folder) == {
        "setup.py",
        ".gitmodules",
        "deps/vendor/.gitignore",
        "deps/vendor/a.h",
    }
    write_files(folder, {"deps/vendor/id_rsa": ""})
    assert "deps/vendor/id_rsa" in refusal(folder)

    # Its submodule is not initialised.
    git(folder, "worktree", "add", "--detach", tmp_path / "worktree")
    assert uploaded(tmp_path / "worktree") == {"setup.py", ".gitmodules"}
    write_files(tmp_path / "worktree", {"notes": ""})
    assert "notes" in refusal(tmp_path / "worktree")


def test_a_project_inside_a_repository(tmp_path, monkeypatch):
    commit(tmp_path, {".gitignore": "*.yaml\n/unpacked", "tracked/setup.py": ""})
    for name in ("tracked", "new", "unpacked"):
        write_files(tmp_path / name, empty("setup.py", "prod.yaml"))
    # As in a hook.
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    assert uploaded(tmp_path / "tracked") == {"setup.py"}
    assert "these: setup.py." in refusal(tmp_path / "new")
    assert uploaded(tmp_path / "unpacked") == {"setup.py", "prod.yaml"}


def test_outside_a_checkout_hidden_files_and_private_keys_stay(tmp_path):
    sent = {
        "setup.py": "",
        "id_rsa.pub": "",
        "parse.c": KEY,
        "pkg/authorities.pem": "-----BEGIN CERTIFICATE-----",
    }
    private = {**empty(".env", "pkg/.aws/config", "id_ed25519", "ci/signing.p12"), "notes.txt": KEY}
    folder = write_files(
        tmp_path / "fast", {**sent, **private, **empty(".cargo/config.toml", *OUR_OUTPUTS)}
    )
    assert uploaded(folder) == sent.keys()
    assert uploaded(folder, {"include": [".cargo", "notes.txt"]}) == {
        *sent,
        ".cargo/config.toml",
        "notes.txt",
    }


@pytest.mark.parametrize("trouble", ["missing", "refusing"])
def test_without_gits_answer_a_checkout_is_built_here_but_not_uploaded(
    tmp_path, monkeypatch, trouble
):
    commit(tmp_path / "repository", {"fast/setup.py": ""})
    folder = tmp_path / "repository/fast"
    if trouble == "missing":
        monkeypatch.setenv("PATH", str(tmp_path))
    else:
        write_files(tmp_path / "repository", {".git/index": "damaged"})
    with pytest.raises(InputError, match="Nothing was sent"):
        uploaded(folder)
    assert files_in(packed(folder)) == {"setup.py"}


def test_a_local_build_takes_everything_but_earlier_builds(tmp_path, allwheel):
    folder = tmp_path / "fast"
    tracked = {"setup.py": "", "bought.a": "", ".gitignore": "*.o\n.env\n/data\n/build"}
    commit(folder, tracked)
    taken = empty(".env", "id_rsa", "new.c", "build/config.h")
    write_files(
        folder,
        {**taken, **empty("a.o", "pkg/old.abi3.so", "build/temp.linux-x86_64/a.d", *OUR_OUTPUTS)},
    )
    (folder / "data").symlink_to(tmp_path)
    assert files_in(packed(folder)) == {*tracked, *taken}

    status, listing, _ = allwheel("build", folder, "--list-files", "--include", "a.o")
    assert status == 0
    assert {"packed    .env", "packed    a.o", "left out  out/  (made by an earlier build)"} <= {
        *listing.splitlines()
    }
    status, listing, _ = allwheel("submit", folder, "--list-files")
    assert status == 0
    assert {"packed    setup.py", "left out  .env  (ignored by git)"} <= {*listing.splitlines()}
    assert "left out  id_rsa  (not tracked by git" in listing


def test_a_tracked_extension_is_kept_only_if_nothing_can_build_it(tmp_path):
    sources = {
        "setup.py": "setup(package_data={'pkg': ['*.so']})",
        "src/a.c": "PyInit_old(void)",
        "pkg/bought.h": "",
    }
    commit(tmp_path / "fast", {**sources, "pkg/old.abi3.so": "", "pkg/bought.abi3.so": ""})
    assert files_in(packed(tmp_path / "fast")) == {*sources, "pkg/bought.abi3.so"}


def test_a_vendored_checkouts_own_scheme_does_not_stop_the_outer_project(tmp_path):
    commit(tmp_path / "fast", {"pyproject.toml": "[project]\nname = 'fast'\nversion = '2'"})
    commit(
        tmp_path / "fast/vendor",
        {"setup.py": "setup(use_scm_version={'version_scheme': own})"},
        tag="v1",
    )
    commit(tmp_path / "fast/vendor", {})
    assert files_in(packed(tmp_path / "fast")) == {"pyproject.toml", "vendor/setup.py"}


def test_a_pyproject_in_utf16_is_named(tmp_path):
    write_files(tmp_path / "fast", {"pyproject.toml": "[project]\nname = 'fast'".encode("utf-16")})
    with pytest.raises(InputError, match=r"pyproject\.toml is in UTF-16"):
        read_project(packed(tmp_path / "fast"), {})

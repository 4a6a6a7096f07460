"""git gives the same answers in the packed source as in the checkout."""

import subprocess

import pytest

from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.folder import pack, pack_source
from allwheel._source.packing.git_versions import may_ask_git
from support.checkouts import commit, git, packed
from support.projects import write_files

ASKS_GIT = {"setup.py": "setup(version=check_output(['git', 'describe']))"}
QUESTIONS = [
    "describe --tags --dirty --always --long --match v*",
    "describe",
    "describe --exact-match --tags",
    "rev-parse --short HEAD",
    "rev-list --count v1.0..HEAD",
    "rev-parse v1.0^{commit}",
    (
        "log --format=%H%P%at%d --decorate-refs-exclude=refs/heads"
        " --decorate-refs-exclude=refs/remotes"
    ),
    "for-each-ref --merged=HEAD --format=%(refname)%(*objectname)%(creatordate) refs/tags",
    "tag --points-at HEAD",
    "rev-list --count HEAD",
    "rev-parse --abbrev-ref HEAD",
    "rev-parse --is-shallow-repository",
    "show -s --format=%H%ci HEAD",
    "log -1 --format=%H -- VERSION",
    "tag --sort=-creatordate --merged",
    "status --porcelain",
    "diff --stat",
    "diff --quiet HEAD",
    "diff-index --name-only HEAD",
    "ls-files",
]


def answers(folder):
    """Of a list of changes, tools ask only whether it is empty."""
    for question in QUESTIONS:
        done = subprocess.run(
            ["git", *question.split()], cwd=folder, capture_output=True, text=True, check=False
        )
        yield (
            question,
            done.returncode,
            bool(done.stdout) if question.startswith(("diff", "status")) else done.stdout,
        )


def history(checkout, inside=""):
    commit(checkout, {"outside.txt": "", "gone.txt": "an old password\n" * 9, ".gitignore": "*.o"})
    commit(
        checkout,
        {
            f"{inside}{name}": text
            for name, text in {**ASKS_GIT, "VERSION": "1", "dist/a": ""}.items()
        },
    )
    git(checkout, "tag", "-a", "v1.0", "-m", "First")
    (checkout / "gone.txt").unlink()
    commit(checkout, {}, tag="nightly")
    commit(checkout, {f"{inside}a.c": ""})
    return checkout / inside


@pytest.mark.parametrize("inside", ["", "python/"])
@pytest.mark.parametrize("change", ["nothing", "VERSION", "outside", "new.c", "deleted"])
def test_the_packed_history_answers_as_the_checkout_does(tmp_path, inside, change):
    folder = history(tmp_path / "fast", inside)
    if change == "deleted":
        (folder / "VERSION").unlink()
    elif change != "nothing":
        (tmp_path / "fast/outside.txt" if change == "outside" else folder / change).write_text(
            "changed"
        )
    expected = list(answers(folder))
    root = packed(folder).rename(tmp_path / "elsewhere")
    assert list(answers(root)) == expected


def test_a_shallow_clone_a_worktree_and_a_submodule(tmp_path):
    folder = history(tmp_path / "fast")
    commit(tmp_path / "library", {"a.h": ""}, tag="v7")
    git(folder, "submodule", "add", "../library", "vendor")
    commit(folder, {})
    git(tmp_path, "clone", "--depth=3", folder.as_uri(), "shallow/fast")
    git(folder, "worktree", "add", "--detach", tmp_path / "worktree/fast", "v1.0")
    for checkout in (tmp_path / "shallow/fast", tmp_path / "worktree/fast", folder):
        root = packed(checkout)
        assert list(answers(root)) == list(answers(checkout))
    git(root, "submodule", "update", "--init", "--recursive")
    assert git(root / "vendor", "describe", "--tags", "--dirty") == "v7\n"


def test_no_contents_settings_or_hooks_are_packed_and_the_bytes_are_steady(tmp_path):
    folder = history(tmp_path / "fast")
    git(folder, "remote", "add", "origin", "https://me:hunter2@example.org/fast")
    write_files(folder, {".git/hooks/post-checkout": "hunter2"})
    root = packed(folder)
    assert {path.name for path in (root / ".git").iterdir()} == {
        "HEAD",
        "config",
        "index",
        "objects",
        "packed-refs",
        "refs",
    }
    assert not any(b"hunter2" in path.read_bytes() for path in root.rglob("*") if path.is_file())
    objects = git(root, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert git(folder, "rev-parse", "v1.0:gone.txt").strip() not in objects
    git(folder, "gc")
    pack(folder, tmp_path / "again.tar.gz")
    assert (tmp_path / "again.tar.gz").read_bytes() == (tmp_path / "fast.tar.gz").read_bytes()


def test_no_author_or_message_is_packed(tmp_path):
    folder = history(tmp_path / "fast")
    person = ("-c", "user.name=Private Person", "-c", "user.email=private@example.org")
    git(folder, "switch", "-c", "side", "HEAD~1")
    git(
        folder,
        *person,
        "commit",
        "--allow-empty",
        "--author=Private <private@example.org>",
        "-m",
        "Private\n\ntag private",
    )
    git(folder, *person, "merge", "--no-ff", "-m", "Private merge", "@{-1}")
    git(folder, *person, "tag", "-a", "v2.0", "-m", "Private release", "HEAD~1")
    root = packed(folder)
    assert list(answers(root)) == list(answers(folder))
    assert (
        "private"
        not in git(
            root, "--no-replace-objects", "cat-file", "--batch-all-objects", "--batch"
        ).lower()
    )
    assert set(git(root, "log", "--format=%an|%ae|%cn|%ce|%B").split()) == {"unknown||unknown||"}


def test_a_history_that_cannot_be_read_is_left_out_with_a_note(tmp_path):
    folder, said = history(tmp_path / "fast"), []
    lost = git(folder, "rev-parse", "HEAD~2").strip()
    (folder / ".git/objects" / lost[:2] / lost[2:]).unlink()
    root = unpack(
        pack_source(str(folder), tmp_path, say=said.append).archive, tmp_path / "unpacked"
    )
    assert not (root / ".git").exists()
    assert "history was left out" in said[-1]


def test_a_stated_version_or_somebody_elses_repository_brings_no_history(tmp_path):
    commit(tmp_path / "a/fast", {**ASKS_GIT, "pyproject.toml": "[project]\nversion = '1'"})
    commit(tmp_path / "b", {"README": ""}, tag="v9")
    for folder in (tmp_path / "a/fast", write_files(tmp_path / "b/fast", ASKS_GIT)):
        assert not (packed(folder) / ".git").exists()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "pyproject.toml",
            "[build-system]\nrequires = [\n 'wheel', # why\n 'any-dynamic-versioning[x]>=1',\n]",
            True,
        ),
        ("pyproject.toml", "[tool.backend.version]\nsource = 'scm'", True),
        ("setup.cfg", "[options]\nsetup_requires =\n  wheel\n  some-git-plugin", True),
        ("setup.py", "import versioneer", True),
        ("tools/helper.py", "os.popen('git rev-list --count HEAD')", True),
        ("CMakeLists.txt", "execute_process(COMMAND ${GIT_EXECUTABLE} describe)", True),
        ("docs/conf.py", "os.popen('git describe')", False),
        (
            "setup.py",
            "setup(url='https://example.org/a.git', setup_requires=['cffi'], version=read('tags'))",
            False,
        ),
        (
            "pyproject.toml",
            "[build-system]\nrequires = [\"tomli; python_version < '3.11'\"]\n[a]\nb = ['version']",
            False,
        ),
    ],
)
def test_signs_that_a_build_asks_git(tmp_path, name, text, expected):
    folder = write_files(tmp_path / "fast", {name: text})
    assert may_ask_git(folder, [folder / name]) == expected

"""uv.lock, as uv writes it, and poetry.lock, in the shape that Poetry 2 writes."""

import re
import subprocess
import sys

import pytest
import uv

from allwheel._errors import InputError
from allwheel._lockfiles.reading import open_lock_file
from allwheel._model.target import Target
from support.package_index import PackageIndex, sha256_of
from support.projects import write_files

A = "a" * 64
PROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["fast", "win ; sys_platform == 'win32'"]
optional-dependencies.more = ["extra"]
[dependency-groups]
dev = ["tool"]
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


def uv_lock(folder, *flags):
    subprocess.run(
        [uv.find_uv_bin(), "lock", "--no-cache", "--python", sys.executable, *flags],
        cwd=folder,
        check=True,
    )
    return folder / "uv.lock"


def wanted(lock):
    return [
        each.name
        for each in lock.entries
        if not each.left_out and each.applies(Target("3.11", "x86_64"))
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_uv_lock_is_read_without_running_or_changing_the_project(tmp_path, index, monkeypatch):
    wheels = {
        name: index.add_wheel(name, tag="py3-none-any") for name in ("fast", "win", "extra", "tool")
    }
    app = write_files(
        tmp_path / "app", {"pyproject.toml": PROJECT, "backend.py": "open('ran', 'w')"}
    )
    path = uv_lock(app, "--default-index", index.url)
    # Now only the backend could tell the version, and the lock is out of date.
    write_files(app, {"pyproject.toml": PROJECT.replace('version = "1"', 'dynamic = ["version"]')})
    monkeypatch.setenv("UV_LOCKED", "1")
    before = contents(app)
    lock = open_lock_file(path)
    assert contents(app) == before
    assert wanted(lock) == ["fast", "tool"]
    reasons = {each.name: each.left_out for each in lock.entries}
    assert reasons["app"].endswith(f"pip install --no-deps -e {app}")
    assert "optional extra" in reasons["extra"]
    assert lock.copy_path == app / "uv.allwheel.txt"
    assert lock.copy({}, None).splitlines()[2:5] == [
        f"--index-url {index.url}",
        "fast==1.0 \\",
        f"    --hash=sha256:{sha256_of(wheels['fast'])}",
    ]
    monkeypatch.setenv("UV_NO_DEV", "1")
    assert wanted(open_lock_file(path)) == ["fast"]


def test_a_uv_lock_is_not_mistaken_for_that_of_the_project_above(tmp_path, index):
    for name in ("fast", "other", "win", "extra", "tool"):
        index.add_wheel(name, tag="py3-none-any")
    app = write_files(tmp_path / "app", {"pyproject.toml": PROJECT.replace("fast", "other")})
    write_files(
        app, {"saved/uv.lock": "\ufeff" + uv_lock(app, "--default-index", index.url).read_text()}
    )
    write_files(app, {"pyproject.toml": PROJECT})
    uv_lock(app, "--default-index", index.url)
    assert "other" in wanted(open_lock_file(app / "saved/uv.lock"))


def test_a_hash_that_a_uv_lock_lacks_is_found(tmp_path, index):
    wheels = [
        index.add_wheel(name, tag="py3-none-any") for name in ("fast", "win", "extra", "tool")
    ]
    app = write_files(tmp_path / "app", {"pyproject.toml": PROJECT})
    path = uv_lock(app, "--default-index", index.url)
    text, stated = path.read_text(), f"sha256:{sha256_of(wheels[0])}"
    path.write_text(text.replace(f', hash = "{stated}"', ""))
    assert stated not in path.read_text()
    assert open_lock_file(path).entries[0].hashes == {stated}

    path.write_text(text.replace(stated, f"md5:{A[:32]}"))
    with pytest.raises(InputError, match="no SHA-256 for a file of fast"):
        open_lock_file(path)

    path.write_text(re.sub(r"revision = \d+", "revision = 2", text))
    (app / "pyproject.toml").unlink()
    with pytest.raises(InputError, match=r"There is no \S+pyproject.toml"):
        open_lock_file(path)


def test_a_uv_locks_local_files_are_found(tmp_path):
    app = write_files(tmp_path / "app", {"pyproject.toml": PROJECT})
    folder = PackageIndex(app / "my wheels")
    for name in ("fast", "win", "extra", "tool"):
        folder.add_wheel(name, tag="py3-none-any")
    lock = open_lock_file(uv_lock(app, "--no-index", "--find-links", "my wheels"))
    assert lock.copy({}, None).splitlines()[2:4] == [
        f"--find-links {(app / 'my wheels').as_uri()}",
        "fast==1.0 \\",
    ]


def package(name, more="", groups='"main"', files=f'{{ file = "any.whl", hash = "sha256:{A}" }}'):
    return (
        f'[[package]]\nname = "{name}"\nversion = "1.0"\ngroups = [{groups}]\nfiles ='
        f" [{files}]\n{more}\n"
    )


POETRY = "".join(
    [
        package("Fast_One", """markers = { dev = 'os_name == "nt"' }""", '"main", "dev"'),
        package(
            "either",
            """markers = { main = 'os_name == "nt"', dev = 'os_name == "posix"' }""",
            '"main", "dev"',
        ),
        package("win", """markers = 'sys_platform == "win32"'"""),
        package(
            "private",
            'source = { type = "legacy", url = "https://index.example/simple", reference = "own" }',
        ),
        package("extra", """optional = true\nmarkers = 'extra == "more"'"""),
        package("cpu", """optional = true\nmarkers = 'extra != "gpu"'"""),
        package("writer", groups='"docs"'),
        package("lib", 'develop = true\nsource = { type = "directory", url = "lib" }', files=""),
        package(
            "fork",
            'source = { type = "git", url = "git@git.example:a/b.git", resolved_reference = "1f" }',
            files="",
        ),
        package("linked", 'source = { type = "url", url = "https://files.example/any.whl" }'),
        '[metadata]\nlock-version = "2.1"\n',
    ]
)


@pytest.mark.parametrize(
    "saved", [POETRY, f"\ufeff{POETRY}".replace("\n", "\r\n")], ids=["clean", "windows"]
)
def test_a_poetry_lock_gives_what_poetry_would_install(tmp_path, saved):
    project = 'project.name = "app"\ntool.poetry.group.docs.optional = true'
    write_files(tmp_path, {"poetry.lock": saved.encode(), "pyproject.toml": project})
    lock = open_lock_file(tmp_path / "poetry.lock")
    assert wanted(lock) == ["fast-one", "either", "private", "cpu", "linked"]
    assert [each.name for each in lock.entries if each.left_out] == [
        "extra",
        "writer",
        "lib",
        "fork",
        "app",
    ]
    assert all(each.hashes == {f"sha256:{A}"} for each in lock.entries if not each.left_out)
    assert lock.index_settings.extra_index_urls == ("https://index.example/simple/",)
    copy = lock.copy({}, None)
    assert f"--no-deps -e {tmp_path / 'lib'}\n" in copy
    assert "--no-deps 'fork @ git+ssh://git@git.example/a/b.git@1f'\n" in copy
    assert "\nlinked @ https://files.example/any.whl \\\n" in copy
    assert f"--no-deps -e {tmp_path}\n" in copy
    assert lock.copy_path.name == "poetry.allwheel.txt"
    write_files(tmp_path, {"pyproject.toml": f"{project}\ntool.poetry.package-mode = false"})
    assert "app" not in [each.name for each in open_lock_file(tmp_path / "poetry.lock").entries]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("poetry.lock", POETRY.replace('groups = ["main"]', ""), "Run 'poetry lock' with Poetry 2"),
        ("poetry.lock", POETRY.replace('"2.1"', '"3.0"'), "lock-version"),
        ("poetry.lock", POETRY.replace("sha256:", "md5:"), "no SHA-256 for a file of Fast_One"),
        ("poetry.lock", POETRY.replace("sys_platform", "system"), "poetry.lock, at win==1.0"),
        ("poetry.lock", "<<<<<<< HEAD", "not valid TOML"),
        ("uv.lock", "<<<<<<< HEAD", "not valid TOML"),
        ("uv.lock", "version = 99", "uv cannot export"),
        ("uv.lock", "", "uv cannot export"),
    ],
    ids=range(8),
)
def test_an_unusable_lock_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        open_lock_file(write_files(tmp_path, {name: text}) / name)

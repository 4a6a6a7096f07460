import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from allwheel._errors import InputError
from allwheel._fetch.git import GitUrl, parse_git_url
from allwheel._fetch.sources import fetch_source
from allwheel._source.archive.unpacking import unpack
from allwheel._source.project import read_project
from support.checkouts import commit, git, packed
from support.projects import write_files

SCM_PROJECT = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "fast"
dynamic = ["version"]
"""


def fetch(url, scratch):
    got = fetch_source(url, {}, scratch, [], print)
    return (
        unpack(
            Path(got.archive), scratch / "unpacked", package_dir=got.options.get("package-dir", "")
        ),
        got.options,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "git+https://example.org/a/b.git@v1#subdirectory=c/d",
            GitUrl("https://example.org/a/b.git", "v1", "c/d"),
        ),
        ("https://me:pass@example.org/b", GitUrl("https://me:pass@example.org/b")),
        (
            "git+ssh://git@example.org:22/b.git@fix/it#egg=b",
            GitUrl("ssh://git@example.org:22/b.git", "fix/it"),
        ),
        ("git@example.org:a/b.git@main", GitUrl("git@example.org:a/b.git", "main")),
        ("b@https://example.org/b", None),
        ("--upload-pack=x@y:z", None),
        ("hnswlib==0.8.0", None),
    ],
)
def test_urls_are_read_as_pip_and_git_write_them(text, expected):
    assert parse_git_url(text) == expected


def test_a_ref_is_a_branch_a_tag_a_commit_or_a_full_name(tmp_path):
    repository = tmp_path / "repository"
    first = commit(repository, {"which": "first", "setup.py": ""}, tag="v1")
    git(repository, "checkout", "-b", "fix/it")
    commit(repository, {"which": "branch"})
    git(repository, "checkout", "--detach")
    git(repository, "update-ref", "refs/pull/1/head", commit(repository, {"which": "pull"}))
    git(repository, "checkout", "main")
    commit(repository, {"which": "main"})
    url = f"git+{repository.as_uri()}"
    refs = {
        "": "main",
        "@v1": "first",
        f"@{first[:10]}": "first",
        "@fix/it": "branch",
        "@refs/pull/1/head": "pull",
    }
    for number, (ref, content) in enumerate(refs.items()):
        assert (fetch(url + ref, tmp_path / str(number))[0] / "which").read_text() == content
    assert (tmp_path / "1/repository.tar.gz").read_bytes() == (
        tmp_path / "2/repository.tar.gz"
    ).read_bytes()
    with pytest.raises(InputError, match=r"has no 'v9'\. Name a branch"):
        fetch(f"{url}@v9", tmp_path / "absent")


def test_a_subdirectory_comes_with_submodules_and_its_version(tmp_path):
    commit(tmp_path / "library", {"library.h": "int f();"})
    repository = tmp_path / "repository"
    commit(
        repository, {"python/pyproject.toml": f"{SCM_PROJECT}[tool.setuptools_scm]\nroot = '..'"}
    )
    git(repository, "submodule", "add", "../library", "vendor")
    commit(repository, {}, tag="v2.5")
    root, options = fetch(
        f"fast @ git+{repository.as_uri()}#subdirectory=python", tmp_path / "scratch"
    )
    assert (root / "vendor/library.h").read_text() == "int f();"
    assert not list(root.rglob(".git"))
    project = read_project(root, options)
    assert (project.package_dir, project.name, project.version) == ("python", "fast", "2.5")


def test_a_failed_clone_shows_no_password(index, tmp_path):
    with pytest.raises(InputError, match="Cannot clone") as refusal:
        fetch(f"git+{index.origin.replace('//', '//me:secret@')}/absent.git", tmp_path / "scratch")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        (
            {
                "pyproject.toml": (
                    f"{SCM_PROJECT}[tool.setuptools_scm]\nlocal_scheme = 'no-local-version'"
                )
            },
            "1.3.dev1",
        ),
        (
            {
                "setup.py": (
                    "setup(use_scm_version={'version_scheme': 'only-version', 'write_to': path})"
                )
            },
            "1.2+g",
        ),
        ({"setup.py": "setup(name='fast', use_scm_version=True)"}, "1.3.dev1+g"),
        (
            {"pyproject.toml": "[project]\nname = 'fast'\n[tool.hatch.version]\nsource = 'vcs'"},
            "1.3.dev1+g",
        ),
        (
            {
                "pyproject.toml": (
                    "[tool.setuptools_scm]\ngit_describe_command = 'git describe --tags --long'"
                )
            },
            "1.3.dev1",
        ),
        ({"pyproject.toml": "[project]\nname = 'fast'\nversion = '7'\n[tool.setuptools_scm]"}, "7"),
        ({"pyproject.toml": "[tool.setuptools_scm]", "PKG-INFO": "Name: fast\nVersion: 8\n"}, "8"),
        ({"setup.py": "setup(version=read())"}, "None"),
    ],
)
def test_a_packed_folder_keeps_its_version(tmp_path, files, version):
    commit(tmp_path / "fast", files, tag="v1.2")
    commit(tmp_path / "fast", {})
    assert str(read_project(packed(tmp_path / "fast"), {}).version).startswith(version)
    assert not git(tmp_path / "fast", "status", "--porcelain")


@pytest.mark.parametrize(
    "setting", ["git_describe_command = 'touch ran'", "version_scheme = 'scheme:own'"]
)
def test_a_version_that_needs_the_projects_code_is_refused(tmp_path, monkeypatch, setting):
    folder = tmp_path / "fast"
    commit(
        folder,
        {"pyproject.toml": f"[tool.setuptools_scm]\n{setting}", "scheme.py": "open('ran', 'w')"},
        tag="v1",
    )
    commit(folder, {})
    monkeypatch.syspath_prepend(folder)
    with pytest.raises(InputError, match="SETUPTOOLS_SCM_PRETEND_VERSION"):
        packed(folder)
    assert not list(tmp_path.rglob("ran"))
    monkeypatch.setenv("SETUPTOOLS_SCM_PRETEND_VERSION", "4.5")
    assert read_project(packed(folder), {}).version == "4.5"


def test_setuptools_scm_itself_finds_the_version_and_the_data_without_git(tmp_path):
    files = {
        "pyproject.toml": f"{SCM_PROJECT}[tool.setuptools_scm]",
        "MANIFEST.in": "exclude src/fast/left-out.txt",
        **dict.fromkeys(
            ["src/fast/__init__.py", "src/fast/a table [1].txt", "src/fast/left-out.txt"], ""
        ),
    }
    commit(tmp_path / "fast", files, tag="v3.1")
    root = packed(tmp_path / "fast")
    build = "from setuptools import build_meta; build_meta.build_wheel('out')"
    subprocess.run([sys.executable, "-c", build], cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(root / "out/fast-3.1-py3-none-any.whl") as wheel:
        assert {name for name in wheel.namelist() if name.startswith("fast/")} == {
            "fast/__init__.py",
            "fast/a table [1].txt",
        }


def test_stale_products_are_not_packed(tmp_path):
    kept = {"setup.py": "", "build/helper.py": "", "vendor/libblob.a": "", ".gitignore": "*.o\n"}
    commit(tmp_path / "fast", kept)
    stale = [
        "a.o",
        "env/pyvenv.cfg",
        "dist/a.whl",
        "build/lib.linux-x86_64/a.py",
        "a.cpython-311-x86_64-linux-gnu.so",
    ]
    root = packed(write_files(tmp_path / "fast", dict.fromkeys(stale, "")))
    assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == set(kept)

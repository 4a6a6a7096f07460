"""Fixtures of a user's machine with no settings of its own. A folder's conftest imports them."""

import os
import sys

import pytest

from allwheel._cli.main import main
from support.building import without_qemu
from support.package_index import PackageIndex


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """None of this machine's index, git or farm settings apply."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "GIT_", "SETUPTOOLS_SCM_")) or name in (
            "ALLWHEEL_URL",
            "ALLWHEEL_TOKEN",
        ):
            monkeypatch.delenv(name)
    settings = {
        "PIP_CONFIG_FILE": os.devnull,
        "UV_NO_CONFIG": "1",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "XDG_STATE_HOME": str(tmp_path / "state"),
        "ALLWHEEL_CACHE_DIR": str(tmp_path / "cache"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "gitconfig").write_text(
        '[user]\nname = Test\nemail = test@example.org\n[protocol "file"]\nallow = always\n'
        "[init]\ndefaultBranch = main\n"
    )
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def index(tmp_path, monkeypatch):
    with PackageIndex(tmp_path / "index") as served:
        monkeypatch.setenv("PIP_INDEX_URL", served.url)
        yield served


@pytest.fixture
def allwheel(monkeypatch, capsys):
    """Runs the command in this process. Returns its exit status, its output and its errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["allwheel", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def no_qemu():
    with without_qemu():
        yield

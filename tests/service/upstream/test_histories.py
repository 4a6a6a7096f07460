"""Over seeded histories, real pip and uv install what the farm says that they do.

`make histories` runs 200. HISTORY names the seed of the first.
"""

import os
import sys
from collections import Counter
from contextlib import closing

import pytest
import uv

from allwheel._model.target import this_python
from support.farm_rig import Rig
from support.forked_pip import forked_pip
from support.index_history import History
from support.installers import run
from support.package_index import MACHINE
from support.upstream_index import UpstreamIndex

FIRST = int(os.environ.get("HISTORY", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("HISTORIES", "3")))
PROJECT = """
[project]
name = "app"
version = "1"
requires-python = "=={python}.*"
dependencies = ["{name}"]
[tool.uv]
required-environments = ["sys_platform == 'linux' and platform_machine == '{machine}'"]
"""


class Installers:
    """Runs pip and uv with the farm as their only index, and tells which file they took."""

    def __init__(self, rig, upstream, pip, cache):
        self.rig, self.upstream, self._pip = rig, upstream, pip
        self.worker = rig.worker(arch=MACHINE)
        self.codes = Counter()
        # The cache spares uv a start of Python, and with --refresh it still asks for each file.
        self._uv_flags = ["--cache-dir", cache, "--refresh", "--python", sys.executable]
        self._index = ["--index-url", f"{rig.url}/simple/"]

    def said(self, history, installer, version=None, before=None):
        query = {"installer": installer, "version": version, "uploaded_before": before}
        reply = self.rig.http.get(
            f"/api/v1/projects/{history.name}/choices", params={k: v for k, v in query.items() if v}
        )
        (choice,) = reply.raise_for_status().json()["items"]
        self.codes[choice["code"]] += 1
        return choice["filename"]

    def install(self, history, folder, installer, version=None, before=None):
        self.upstream.requests.clear()
        wanted = f"{history.name}=={version}" if version else history.name
        arguments = ["install", *self._index, "--target", folder, wanted]
        if installer == "uv":
            self._uv(folder.parent, "pip", *arguments, *["--exclude-newer", before] * bool(before))
        else:
            quick = ["--no-cache-dir", "--disable-pip-version-check", "--no-compile", "-qqq"]
            self._pip(*arguments, *quick, *["--uploaded-prior-to", before] * bool(before))
        return self._taken(history, folder)

    def sync(self, history, folder, *flags):
        self.upstream.requests.clear()
        if self._uv(folder, "sync", "--reinstall", *self._index, *flags):
            return self._taken(history, folder / "nothing")
        return self._taken(history, folder / ".venv")

    def _uv(self, folder, *arguments):
        done = run([uv.find_uv_bin(), *arguments, *self._uv_flags], folder)
        self.last_run = f"uv {arguments}\n{done.stderr}"
        return done.returncode

    def _taken(self, history, folder):
        """The played sources do not build, so their download shows that one was chosen."""
        wheels = [history.by_origin[path.read_text()] for path in folder.glob("**/origin")]
        asked = (path.rpartition("/")[2] for path, _ in self.upstream.requests)
        return next(iter(wheels or [name for name in asked if name.endswith(".tar.gz")]), None)


@pytest.fixture(scope="module")
def installers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histories")
    settings = {"upstream_cache_seconds": 0, "upstream_timeout_seconds": 400, "lease_seconds": 9999}
    with (
        forked_pip() as pip,
        UpstreamIndex() as upstream,
        closing(
            Rig(folder, pythons=(this_python(),), upstream_url=upstream.url, **settings)
        ) as rig,
    ):
        installers = Installers(rig, upstream, pip, folder / "uv")
        yield installers
        print(f"\nThe farm's answers: {dict(installers.codes)}")


def check_rules(history, filename, *, is_pinned, before):
    """What must hold whatever the farm says."""
    file = history.files[filename]
    if file.entry and not file.was_restored:
        assert history.is_listed(file.entry), "it was withdrawn"
        assert not history.is_private, "it is a stranger's"
    assert is_pinned or not file.is_yanked
    good = [
        name
        for name, other in history.files.items()
        if not (other.is_ours or history.is_private or "cp38" in name or "macosx" in name)
        and other.version == file.version
        and history.is_listed(other.entry)
        and not other.entry.get("yanked")
        and other.entry["requires-python"] == ">=3.8"
        and other.entry["upload-time"] < (before or "9999")
    ]
    assert not (file.is_yanked and good)
    # A held wheel is still better than a compile on the installer's machine.
    assert not (file.is_held and any(name.endswith(".whl") for name in good))


@pytest.mark.parametrize("seed", SEEDS)
def test_installers_get_what_the_farm_says(installers, tmp_path, seed):
    history = History(seed, installers.rig, installers.upstream, installers.worker)
    project = PROJECT.format(python=this_python(), name=history.name, machine=MACHINE)
    (tmp_path / "pyproject.toml").write_text(project)

    def check(taken, installer, version=None, before=None):
        story = "\n".join(map(str, [*history.log, installer, version, before, installers.last_run]))
        assert taken == installers.said(history, installer, version, before), story
        if taken:
            check_rules(history, taken, is_pinned=bool(version), before=before)
        return taken

    history.go_on(history.random.randint(1, 4))
    locked = check(installers.sync(history, tmp_path), "uv")
    history.go_on(history.random.randint(2, 6))

    if locked and history.files[locked].is_ours:
        taken = installers.sync(history, tmp_path, "--frozen")
        wheels = installers.rig.http.get(f"/api/v1/projects/{history.name}/wheels").json()["items"]
        state = next(each["index_state"] for each in wheels if each["filename"] == locked)
        assert taken == (None if state == "recalled" else locked), history.log
    check(installers.sync(history, tmp_path, "--upgrade"), "uv")

    pin = history.random.choice([file.version for file in history.files.values() if file.is_ours])
    for version in (None, pin):
        before = history.random.choice(
            [None] * 4 + ["2021-01-01T00:00:00Z", "2024-06-01T00:00:00Z"]
        )
        for installer in ("pip", "uv"):
            folder = tmp_path / f"{installer}-{version}"
            taken = installers.install(history, folder, installer, version, before)
            check(taken, installer, version, before)

"""The total limit on cache folders. test_engine_disk.py has volumes and images."""

import os
import shutil
import threading

import pytest

from allwheel._errors import CancelledError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.disk.caches import Folders
from allwheel._runners.disk.manager import CacheManager
from allwheel._runners.host import HostRunner
from support.farm import LiveFarm
from support.farm_projects import quick_project
from support.farm_servers import eventually
from support.projects import write_files

MIB = 2**20


class Cache:
    def __init__(self, folder):
        self.folder, self.folders, self.manager = (
            folder,
            Folders(folder),
            CacheManager(BuilderSettings(cache_dir=folder)),
        )

    def using(self, project, check=lambda: None):
        return self.manager.using(self.folders, project, check)

    def fill(self, *projects, mebibytes=1):
        for project in projects:
            with self.using(project):
                (self.folders.make(project) / "builds").write_bytes(os.urandom(mebibytes * MIB))

    def left_at(self, mebibytes, **settings):
        limited = BuilderSettings(
            cache_dir=self.folder, total_cache_limit=int(mebibytes * MIB), **settings
        )
        self.log = "\n".join(HostRunner(limited).trim_caches())
        return sorted(path.name for path in self.folder.glob("projects/*"))


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


def test_the_least_recently_used_go_until_the_rest_fit(cache):
    cache.fill("a", "b", "c", "a")
    assert (cache.left_at(3.5), cache.log) == (["a", "b", "c"], "")
    assert (cache.left_at(2.5), cache.log) == (["a", "c"], "Removed the cache folder b, of 1.0MiB")
    cache.fill("a", mebibytes=2)
    assert cache.left_at(2.5) == ["a"]
    assert cache.left_at(0) == []
    assert not list(cache.folder.glob("allwheel-ledger/*"))


def test_an_overfull_cache_goes_first_and_even_under_the_total(cache):
    cache.fill("old")
    cache.fill("overfull", mebibytes=3)
    assert cache.left_at(100, cache_limit=MIB // 2) == ["old"]


def test_what_a_job_uses_stays_and_still_counts(cache):
    cache.fill("used", "idle")
    cache.left_at(10)
    with cache.using("used"):
        cache.fill("idle")
        assert cache.left_at(1.5) == ["used"]
        assert cache.left_at(0) == ["used"]
        assert "in use" in cache.log
    assert cache.left_at(0) == []


def test_a_job_waits_for_a_removal_and_can_be_cancelled_meanwhile(cache, monkeypatch):
    def cancel():
        raise CancelledError("Cancelled.")

    cache.fill("a")
    began, may_end, remove = threading.Event(), threading.Event(), Folders.remove
    monkeypatch.setattr(
        Folders, "remove", lambda *what: (began.set(), may_end.wait(120), remove(*what))[-1]
    )
    remover = threading.Thread(target=cache.left_at, args=[0])
    remover.start()
    assert began.wait(120)
    with pytest.raises(CancelledError), cache.using("a", cancel):
        pass
    with cache.using("a", may_end.set):
        remover.join()
        cache.folders.make("a")
        assert cache.left_at(0) == ["a"]


def test_what_another_worker_has_just_removed_is_not_measured(cache, monkeypatch):
    measured = []

    def size(_folders, name):
        measured.append(name)
        cache.manager.remove(cache.folders, "b" if name == "a" else "a")
        return 0

    cache.fill("a", "b")
    monkeypatch.setattr(Folders, "size", size)
    assert cache.left_at(10) == measured


def test_only_folders_of_ours_go(cache, tmp_path):
    write_files(
        tmp_path / "projects", {"own/setup.py": "", "unused/ccache/x": "", "earlier/ccache/x": ""}
    )
    (tmp_path / "projects/link").symlink_to(write_files(tmp_path / "elsewhere", {"ccache/x": ""}))
    write_files(tmp_path, {"load/module.so": ""})
    cache.fill("own", "earlier", "link")
    assert cache.left_at(0) == ["link", "own", "unused"]
    assert all(
        (tmp_path / path).exists()
        for path in ("projects/own/setup.py", "load/module.so", "elsewhere/ccache/x")
    )


def test_a_damaged_or_lost_ledger_and_a_folder_removed_by_hand_do_no_harm(cache):
    cache.fill("a", "b", "c")
    cache.left_at(10)
    shutil.rmtree(cache.folder / "projects/c")
    assert (cache.left_at(2.5), cache.log) == (["a", "b"], "")
    for entry in cache.folder.glob("allwheel-ledger/*.json"):
        entry.write_text("{")
    assert len(cache.left_at(1.5)) == 1
    shutil.rmtree(cache.folder / "allwheel-ledger")
    assert cache.left_at(0) == []


def test_a_job_goes_on_without_a_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file")
    with cache.using("a"):
        assert not cache.folders.make("a").exists()


@pytest.mark.slow
@pytest.mark.full
def test_a_worker_names_the_disk_limit_then_builds_on_and_trims_after_each_job(tmp_path):
    writes = (
        f"pathlib.Path('large').write_bytes(os.urandom({30 * MIB})); import time; time.sleep(120)\n"
    )
    with LiveFarm(tmp_path / "farm", disk_limit="20MiB", total_cache_limit=0) as farm:
        failed = farm.wait(
            farm.submit(quick_project(tmp_path / "large", "large", during_build=writes)), "failed"
        )
        assert ("ALLWHEEL_DISK_LIMIT" in failed.failure.cause, failed.jobs[0].attempts) == (True, 1)
        cached = farm.folder / "cache/projects/small/object"
        fills_cache = f"pathlib.Path({str(cached)!r}).write_bytes(bytes(5000))\n"
        farm.wait(farm.submit(quick_project(tmp_path / "small", "small", during_build=fills_cache)))
        eventually(lambda: "Removed the cache folder small" in farm.log(), "the trim")
        assert not list(farm.folder.glob("cache/projects/*"))

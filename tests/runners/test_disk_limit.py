"""A job's limit on disk, on the host. Each project's writing is bounded, in case it fails."""

import os
import subprocess
import sys
import tempfile
import threading
from types import NoneType

import pytest

from allwheel._driver.protocol import MARKER
from allwheel._errors import BuildError, UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners import host
from allwheel._runners.disk.disk_limit import DiskUse
from allwheel._runners.disk.disk_usage import bytes_deleted_but_open, bytes_in
from allwheel._runners.monitor import Monitor
from support.building import V1, build
from support.projects import BUILD_TINY, script_project

MIB = 2**20
PAST_THE_LIMIT = r"past its limit of 20\.0MiB on disk.*ALLWHEEL_DISK_LIMIT"


def test_a_file_counts_once_and_by_what_it_takes(tmp_path):
    (tmp_path / "job/left-out").mkdir(parents=True)
    for name in ("job/file", "job/left-out/file", "elsewhere"):
        (tmp_path / name).write_bytes(os.urandom(MIB))
    (tmp_path / "job/same").hardlink_to(tmp_path / "job/file")
    (tmp_path / "job/link").symlink_to(tmp_path)
    with (tmp_path / "job/sparse").open("wb") as file:
        file.truncate(100 * MIB)
    assert bytes_in(tmp_path / "job") // MIB == 2
    assert bytes_in(tmp_path / "job", tmp_path / "absent", leaving_out="left") // MIB == 1

    with tempfile.TemporaryFile(dir=tmp_path / "job", buffering=0) as file:
        file.write(os.urandom(3 * MIB))
        assert [bytes_deleted_but_open(tmp_path / name) // MIB for name in ("job", "jo")] == [3, 0]


def drive(folder, measure, events=None, **settings):
    listener = (events if events is not None else []).append
    monitor = Monitor(listener, BuilderSettings(**settings), threading.Event(), "x86_64")
    monitor.limit_disk(measure)
    monitor.drive(
        [sys.executable, "-S", "-c", f"print({MARKER!r} + '{{}}')"],
        NoneType,
        variables={},
        folder=folder,
    )


def test_a_job_too_short_to_reach_the_limit_is_not_measured(tmp_path):
    drive(tmp_path, lambda: pytest.fail("It was measured."))


def test_only_what_overfills_the_projects_cache_counts(tmp_path):
    drive(tmp_path, lambda: DiskUse(60, 440, "there"), disk_limit=100, cache_limit=100)
    with pytest.raises(BuildError, match="it uses 101B, of which 41B overfill there"):
        drive(tmp_path, lambda: DiskUse(60, 441, "there"), disk_limit=100, cache_limit=100)


def test_a_job_that_cannot_be_measured_goes_on_and_says_so(tmp_path):
    def measure():
        raise UnavailableError("The engine is busy.")

    drive(tmp_path, measure, events := [], disk_limit=100)
    assert ["could not be measured" in event.text for event in events] == [True]


def test_a_job_whose_cache_cannot_be_measured_is_still_held_to_the_limit(tmp_path):
    events = []
    with pytest.raises(BuildError, match="it uses 101B"):
        drive(tmp_path, lambda: DiskUse(101, cache_error="There is no du."), events, disk_limit=100)
    assert ["cache could not be measured" in event.text for event in events] == [True]


def test_a_worker_removes_the_temporary_folder_of_a_killed_job_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (tmp_path / "allwheel-other").mkdir()
    job = (
        "import os; from allwheel._runners import host\nwith host._temporary_folder():"
        " os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", job], check=False)
    with host._temporary_folder() as running:
        assert len(list(tmp_path.glob("allwheel-*"))) == 3
        host.HostRunner(BuilderSettings(cache_dir=tmp_path / "cache")).remove_leftovers()
        assert set(tmp_path.glob("allwheel-*")) == {running, tmp_path / "allwheel-other"}


@pytest.mark.slow
def test_a_job_that_writes_past_the_limit_fails_and_the_next_build_works(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ALLWHEEL_DISK_LIMIT", "20MiB")
    monkeypatch.setenv("ALLWHEEL_CACHE_LIMIT", "1MiB")
    cache, fill = tmp_path / "cache/projects/tiny", f"head -c {30 * MIB} /dev/urandom"

    def fails(name, **options):
        with pytest.raises(BuildError, match=PAST_THE_LIMIT) as failure:
            build(script_project(tmp_path / name), levels=[V1], **options)
        return failure.value.cause

    # Only the two together are past it.
    half = f"head -c {12 * MIB} /dev/urandom"
    in_tree = f"mkdir locked; {half} > locked/large; chmod 500 locked"
    fails(
        "own",
        before_all=f"echo $TMPDIR > {tmp_path}/where; {in_tree}; {half} > $(mktemp); sleep 120",
    )
    assert not (cache / "work-0").exists()
    assert not os.path.lexists((tmp_path / "where").read_text().strip())
    assert f"overfill the cache in {cache}" in fails(
        "cached", before_all=f"{fill} > {cache}/large; sleep 120"
    )
    assert not cache.exists()
    assert build(script_project(tmp_path / "good", BUILD_TINY), levels=[V1]).wheel.exists()

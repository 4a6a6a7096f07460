"""A file's name never gets a second content whatever is lost or restored."""

import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest
from packaging.utils import parse_wheel_filename

from allwheel_service.scheduling import jobs
from support.farm_rig import Rig, sha256


@pytest.fixture
def start(tmp_path):
    """Starts the service again on the same data folder, as `allwheel serve` does."""
    with ExitStack() as stack:

        def start(**settings):
            return stack.enter_context(closing(Rig(tmp_path / "data", **settings)))

        yield start


def back_up(rig, copy):
    with closing(sqlite3.connect(rig.farm.settings.data_dir / "allwheel.db")) as live:
        live.execute("VACUUM INTO ?", [str(copy)])
    return f"sqlite:///{copy}"


def test_a_farm_that_is_restored_whole_gives_no_name_again(start, tmp_path):
    rig = start()
    rig.worker()
    queued = rig.submit()
    backups = [back_up(rig, tmp_path / f"{number}.db") for number in range(2)]
    shutil.copytree(tmp_path / "data" / "store", tmp_path / "store")

    def go_on(rig):
        """Finishes the build that was waiting, and makes one more."""
        rig.worker().claim(queued["jobs"][0]).succeed()
        wheels = [*rig.get(queued)["wheels"], rig.publish()]
        assert [sha256(rig.http.get(each["url"]).content) for each in wheels] == [
            each["sha256"] for each in wheels
        ]
        return [parse_wheel_filename(each["filename"])[2] for each in wheels]

    tags = go_on(rig)
    for backup in backups:
        shutil.rmtree(tmp_path / "data" / "store")
        shutil.copytree(tmp_path / "store", tmp_path / "data" / "store")
        tags += go_on(start(database_url=backup))
    assert len(set(tags)) == 6
    assert [number for number, _ in tags] == [1, 2] * 3


def test_a_result_that_is_sent_again_after_a_crash_keeps_its_name(start, monkeypatch):
    def crash(*_):
        monkeypatch.undo()
        raise OSError("the service ends here")

    rig = start()
    worker = rig.worker()
    build = rig.submit()
    monkeypatch.setattr(jobs, "succeed", crash)
    lease = worker.claim(build["jobs"][0])
    reply = lease.succeed()
    assert reply.status_code == 500
    rig = start()
    lease.post(
        "outcome", {"Content-Type": "application/json"}, content=reply.request.content
    ).raise_for_status()
    assert rig.get(build)["wheels"][0]["filename"].startswith(
        f"tiny-1.0-{lease.assignment['build_tag']}-"
    )

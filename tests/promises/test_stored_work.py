"""Today's worker finishes the release's unfinished builds, and `check` reads its wheel."""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from allwheel._api.workers import LEASE_HEADER
from allwheel._model.report import Report
from promises.stored import FINISHED, INTERRUPTED, QUEUED, Backup, stored_farm, stored_file
from promises.surface import RELEASED, broken, document_facts
from support.farm import ALLWHEEL
from support.farm_rig import PlayedLease
from support.needs import need, need_level

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
@pytest.mark.full
def test_a_worker_finishes_the_unfinished_builds(tmp_path, database):
    need_level("x86_64_v3")
    need("python3.11")
    need("qemu-x86_64-static")
    # The lease is short, since the interrupted job is only taken back after one has passed.
    with stored_farm(tmp_path, Backup.of_aebc4de(database), lease_seconds=15) as farm:
        farm.add_worker()
        interrupted, queued = (
            farm.wait(farm.client.build(build_id)) for build_id in (INTERRUPTED, QUEUED)
        )
        paths = [
            farm.client.download(build.wheels[0], tmp_path / "wheels")
            for build in (interrupted, queued)
        ]
        (job,) = interrupted.jobs
        assert job.attempts > 1
        assert [event.id for event in farm.client.events(job.id)] == list(
            range(1, job.last_event_id + 1)
        )

    report, timed = (
        json.loads(path.with_name(f"{path.name}.report.json").read_text()) for path in paths
    )
    runs = [
        (level["name"], level["proof"], level["native"]["passed"]) for level in report["levels"]
    ]
    assert runs == [("x86_64_v1", "emulated", 1), ("x86_64_v3", "emulated", 1)]
    # This build has the options of the finished one, whose documents were recorded.
    assert broken("report", document_facts("report", report)) == []
    with zipfile.ZipFile(paths[0]) as wheel:
        manifest = json.loads(wheel.read("interrupted-1.0.dist-info/allwheel.json"))
    assert broken("manifest", document_facts("manifest", manifest)) == []
    assert (report["schema_version"], manifest["schema_version"]) == (1, 1)

    # Its benchmark-command is `true`, which measures nothing, so no gain is claimed.
    assert [level["gain"] for level in timed["levels"]] == [None, None]
    assert any("benchmark-command never loaded" in warning for warning in timed["warnings"])
    gain = Report.model_json_schema()["$defs"]["Gain"]["properties"]
    assert gain.keys() >= {"ratio", "low", "high", "rounds"}


def test_the_releases_worker_hands_in_the_job_that_ran_across_the_upgrade(tmp_path):
    with stored_farm(tmp_path, Backup.of_aebc4de("sqlite"), lease_seconds=3600) as farm:
        with closing(sqlite3.connect(farm.data / "allwheel.db")) as database:
            query = "SELECT id, lease, python, arch FROM jobs WHERE state = 'running'"
            [(job_id, lease, python, arch)] = database.execute(query)
        source = farm.recorded(INTERRUPTED)["source_sha256"]
        fetched = farm.http.get(
            f"/internal/jobs/{job_id}/files/{source}", headers={LEASE_HEADER: lease}
        )
        assert fetched.status_code == 200
        # Both releases gave a job its build's number as the build tag.
        assignment = {"project": "interrupted", "build_tag": INTERRUPTED}
        assignment |= {"python": python, "arch": arch, "wheel": None, "reference": None}
        PlayedLease(farm.http, job_id, lease, assignment).succeed().raise_for_status()
        build = farm.client.build(INTERRUPTED)
    assert (build.state, build.failure, build.jobs[0].attempts) == ("succeeded", None, 1)


def test_check_reads_the_released_wheel(tmp_path):
    need_level("x86_64_v1")
    need("qemu-x86_64-static")
    (wheel,) = json.loads((RELEASED / "sqlite.json").read_text())["replies"][
        f"/api/v1/builds/{FINISHED}"
    ]["wheels"]
    path = shutil.copy(stored_file(wheel["sha256"]), tmp_path / wheel["filename"])
    test = "python -c 'import finished; finished.level()'"
    command = [*ALLWHEEL, "check", path, "--json", "--runner=host", "--test-command", test]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    verdict = json.loads(result.stdout)
    assert verdict["verdict"] == "portable"
    # Without the manifest, the x86_64_v3 variant would be held to the baseline too.
    assert [each["file"] for each in verdict["audit"] if "x86_64_v3" in each["file"]] == []
    assert broken("check", document_facts("check", verdict)) == []

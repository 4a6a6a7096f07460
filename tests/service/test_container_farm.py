"""The farm with the container runner, as in production."""

import subprocess

import pytest

from support.farm import LiveFarm
from support.farm_projects import quick_project
from support.farm_servers import eventually

PYTHONS = ["3.11", "3.12", "3.14", "3.9"]


@pytest.mark.full
def test_one_upload_gives_a_tested_wheel_for_each_python(image, tmp_path):
    with LiveFarm(tmp_path / "farm", runner="container", image=image) as farm:
        farm.add_worker(runner="container")
        test = "python -c 'import four; print(four.level())'"
        build = farm.wait(
            farm.submit(
                quick_project(tmp_path / "project", "four"), python=PYTHONS, test_command=test
            )
        )
        reports = [farm.http.get(wheel.report_url).json() for wheel in build.wheels]
    assert [(report["python"], report["runner"], report["tests_ran"]) for report in reports] == [
        (python, "container", True) for python in PYTHONS
    ]
    assert [wheel.filename.split("-")[3] for wheel in build.wheels] == [
        "cp311",
        "cp312",
        "cp314",
        "cp39",
    ]


def test_an_abi3_wheel_is_tested_on_each_python_and_a_cancel_removes_the_container(
    engine, image, tmp_path
):
    with LiveFarm(tmp_path / "farm", runner="container", image=image) as farm:
        test = "python -c 'import stable, sys; print(\"ran on\", *sys.version_info[:2])'"
        project = quick_project(tmp_path / "project", "stable", abi3=True)
        build = farm.wait(farm.submit(project, python=["3.11", "3.14"], test_command=test))
        assert len(build.wheels) == 1
        events = list(farm.client.events(build.jobs[1].id))
        assert "ran on 3 14" in [event.text for event in events]
        assert "compile" not in {event.stage for event in events}

        owner = farm.http.get("/api/v1/workers").json()["items"][0]["id"]

        def containers():
            listed = subprocess.check_output(
                [engine, "ps", "--all", "--format", "{{.Labels}}"], text=True
            )
            return listed.count(owner)

        stuck = farm.submit(project, before_all="echo asleep; sleep 300")
        eventually(
            lambda: "asleep" in [event.text for event in farm.client.events(stuck.jobs[0].id)]
        )
        assert containers()
        farm.client.cancel(stuck.id)
        eventually(lambda: not containers(), "the container to go", timeout=15)

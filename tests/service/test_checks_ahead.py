"""On a farm too, the first job finds what would stop a later one."""

import pytest

from support.farm import LiveFarm
from support.farm_projects import quick_project


@pytest.mark.full
def test_a_python_that_the_image_lacks_fails_the_first_job_before_it_compiles(image, tmp_path):
    with LiveFarm(tmp_path / "farm", runner="container", image=image) as farm:
        build = farm.submit(quick_project(tmp_path / "project", "early"), python=["3.11", "3.15t"])
        build = farm.wait(build, "failed")
        first = build.jobs[0]
        assert "has no Python 3.15t" in first.failure.cause
        assert "compile" not in {event.stage for event in farm.client.events(first.id)}

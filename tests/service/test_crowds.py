"""More requests at once than a service has threads or connections to the database."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from support.farm_rig import source

CROWD = 100


@pytest.mark.parametrize("path", ["/api/v1/builds/1", "/projects/tiny", "/builds/2"])
def test_no_request_of_a_crowd_waits_for_ever_for_anothers_connection(rig, path):
    rig.publish()
    lease = rig.worker().claim(rig.submit(source("broken"))["jobs"][0])
    lease.beat({"kind": "started"}, {"text": "a.c:1:1: error: no"}).raise_for_status()
    lease.fail(stage="compile")
    # A slow database makes them pile up.
    event.listen(rig.farm.database.engine, "checkout", lambda *_: time.sleep(0.05))
    with ThreadPoolExecutor(CROWD) as pool:
        assert {reply.status_code for reply in pool.map(rig.anonymous.get, [path] * CROWD)} == {200}

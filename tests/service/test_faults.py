"""Builds go on while every part of the farm is killed, frozen or emptied.

`make faults` runs the long version.
"""

import itertools
import random
import time
from contextlib import ExitStack, suppress

import pytest

from allwheel import UnavailableError
from allwheel._api.workers import EMBEDDED_BROKER
from support.farm import LiveFarm
from support.farm_projects import Gate, quick_project
from support.farm_servers import Postgres, Redis, eventually
from support.faults import BUILDS, LEASE_SECONDS, SEED, Faults, listed_files

pytestmark = pytest.mark.slow


def submit(farm, folder, number, during_build):
    project = quick_project(
        folder / str(number), f"project-{number % 5}", f"1.{number}", during_build=during_build
    )

    def accepted():
        with suppress(UnavailableError):
            return farm.submit(project)

    return eventually(accepted, "the upload to be accepted")


@pytest.mark.filterwarnings(
    "ignore:The ``noload`` loader strategy"
)  # kombu's, in its SQLite transport
@pytest.mark.parametrize("stack", ["production", pytest.param("embedded", marks=pytest.mark.full)])
def test_every_accepted_build_succeeds_exactly_once(stack, tmp_path):
    chance = random.Random(SEED)
    with ExitStack() as servers:
        redis, postgres = (
            map(servers.enter_context, (Redis(), Postgres()))
            if stack == "production"
            else (None, None)
        )
        settings = {"broker_url": redis.url, "database_url": postgres.url} if redis else {}
        # The limit on attempts has its own test. Here one job may be hit many times.
        farm = LiveFarm(
            tmp_path / "farm", runner=None, lease_seconds=LEASE_SECONDS, max_attempts=30, **settings
        )
        servers.enter_context(farm)
        faults = Faults(
            farm, redis.url if redis else f"{EMBEDDED_BROKER}{farm.data}/broker.db", redis, postgres
        )
        farm.wait_for_workers(3)

        rounds = (chance.sample(faults.all, len(faults.all)) for _ in itertools.count())
        accepted, done = [], []
        for fault in itertools.islice(
            itertools.chain.from_iterable(rounds), max(BUILDS, len(faults.all))
        ):
            # The first of each fault is sure to meet a job that has not finished. Later ones fall
            # where they may.
            gate = Gate(tmp_path / f"gate-{len(accepted)}")
            accepted.append(
                submit(farm, tmp_path, len(accepted), "" if fault.__name__ in done else gate.code)
            )
            time.sleep(chance.uniform(0, 1))
            fault()
            gate.open()
            done.append(fault.__name__)
            # Faults should meet builds at every stage, and not one long queue.
            if len(accepted) > 6:
                farm.wait(accepted[-7])

        builds = [farm.wait(build) for build in accepted]
        assert sorted(build.id for build in farm.client.builds()) == sorted(
            build.id for build in builds
        )
        assert all(len(build.wheels) == 1 for build in builds)
        assert listed_files(farm) == {
            build.wheels[0].filename: build.wheels[0].sha256 for build in builds
        }
        repeated = sum(build.jobs[0].attempts - 1 for build in builds)
        assert repeated, "no fault hit a running job"
        counts = ", ".join(f"{name} {done.count(name)}" for name in sorted(set(done)))
        print(
            f"\n{stack}, seed {SEED}: {len(builds)} builds succeeded once, after {repeated} lost"
            f" attempts. {counts}"
        )

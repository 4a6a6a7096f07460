"""Builds go on while either of two services is killed and their bucket is away.

`make faults` runs the long version.
"""

import itertools
import json
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from allwheel import UnavailableError
from allwheel._api.builds import UNFINISHED
from support.farm_projects import quick_project
from support.farm_rig import source
from support.farm_servers import Postgres, Redis, eventually
from support.faults import BUILDS, LEASE_SECONDS, SEED, Faults, listed_files
from support.several_services import SeveralServices
from support.webhook_receiver import WebhookReceiver

pytestmark = pytest.mark.slow

BUILDS_PER_FAULT = 8 if BUILDS else 2
# The others' compilation is scripted, as no fault here depends on it.
ONE_REAL_BUILD_IN = 20


class FaultsOfSeveral(Faults):
    def __init__(self, farm, redis, postgres, store, chance):
        super().__init__(farm, redis.url, redis, postgres, workers="abc" if BUILDS else "a")
        self._store, self._chance = store, chance
        of_one = [fault for fault in self.all if fault != self.kill_the_service]
        self.all = [self.kill_the_first_service, self.kill_the_store]
        if BUILDS:
            self.all += [
                self.kill_the_second_service,
                self.freeze_the_store,
                self.freeze_a_service,
                *of_one,
            ]

    def kill_the_first_service(self):
        self._do_without(self._farm.services[0])

    def kill_the_second_service(self):
        self._do_without(self._farm.services[1])

    def _do_without(self, victim):
        victim.service.kill()
        # The other must finish every build by itself.
        for build in [
            build for state in UNFINISHED for build in self._farm.client.builds(state=state)
        ]:
            self._farm.wait(build)
        victim.start()

    def kill_the_store(self):
        self._store.stop()
        time.sleep(LEASE_SECONDS)
        self._store.start()

    def freeze_the_store(self):
        freeze(self._store.process)

    def freeze_a_service(self):
        freeze(self._chance.choice(self._farm.services).service)


def freeze(process):
    """For longer than a lease, the wait for the store, and the life of a silent service's lock."""
    process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(17)
    finally:
        process.send_signal(signal.SIGCONT)


def submit(farm, folder, number, pause):
    name, version = f"project{number % 5}", f"1.{number}"
    if number % ONE_REAL_BUILD_IN == ONE_REAL_BUILD_IN - 1:
        project = quick_project(folder / str(number), name, version)
    else:
        project = folder / f"scripted-{number}.tar"
        project.write_bytes(source(name, version))
    time.sleep(pause)

    def accepted():
        with suppress(UnavailableError):
            return farm.submit(project)

    return eventually(accepted, "the upload to be accepted", timeout=600)


def reported(receiver):
    """The signatures of a long run are too old to check, and a killed service can leave a message
    unfinished.
    """
    whole = [
        body for headers, body in receiver.requests if len(body) == int(headers["Content-Length"])
    ]
    return {json.loads(body)["build"]["id"] for body in whole}


@pytest.mark.full
def test_every_accepted_build_is_published_exactly_once(tmp_path, object_store):
    chance = random.Random(SEED)
    with ExitStack() as stack:
        redis, postgres, receiver = map(
            stack.enter_context, (Redis(), Postgres(), WebhookReceiver())
        )
        shared = {
            "broker_url": redis.url,
            "database_url": postgres.url,
            "store_url": object_store.new_url(),
        }
        settings = {
            **shared,
            **receiver.settings,
            "lease_seconds": LEASE_SECONDS,
            "max_attempts": 30,
        }
        farm = stack.enter_context(
            SeveralServices(tmp_path / "farm", variables=object_store.environment, **settings)
        )
        faults = FaultsOfSeveral(farm, redis, postgres, object_store, chance)
        farm.wait_for_workers(len(farm.workers))
        uploaders = stack.enter_context(ThreadPoolExecutor(BUILDS_PER_FAULT))

        rounds = itertools.chain.from_iterable(
            chance.sample(faults.all, len(faults.all)) for _ in itertools.count()
        )
        accepted, builds, done = [], [], Counter()
        for fault in itertools.islice(rounds, max(BUILDS // BUILDS_PER_FAULT, len(faults.all))):
            # One job is under way when the fault comes. The other uploads fall before, into and
            # after it.
            first = submit(farm, tmp_path, len(accepted), 0)
            eventually(
                lambda build=first: farm.client.build(build.id).state != "queued",
                "the job",
                timeout=600,
            )
            numbers = range(len(accepted) + 1, len(accepted) + BUILDS_PER_FAULT)
            others = [
                uploaders.submit(submit, farm, tmp_path, number, chance.uniform(0, 1))
                for number in numbers
            ]
            time.sleep(chance.uniform(0, 1))
            fault()
            done[fault.__name__] += 1
            accepted += [first, *(each.result() for each in others)]
            builds += [farm.wait(build) for build in accepted[len(builds) : -BUILDS_PER_FAULT]]
            print(f"{len(accepted)} builds, after {fault.__name__}", flush=True)
        builds += [farm.wait(build) for build in accepted[len(builds) :]]

        ids = sorted(build.id for build in builds)
        assert sorted(build.id for build in farm.client.builds()) == ids == sorted(set(ids))
        assert all(len(build.wheels) == 1 for build in builds)
        # These hashes were noted as the builds ended, and no two attempts of a scripted job give
        # the same bytes.
        published = {build.wheels[0].filename: build.wheels[0].sha256 for build in builds}
        assert all(listed_files(each) == published for each in farm.services)
        eventually(lambda: reported(receiver) == set(ids), "the webhook")
        assert "Traceback" not in farm.log(), farm.log()
        repeated = sum(build.jobs[0].attempts - 1 for build in builds)
        print(
            f"\nseveral, seed {SEED}: {len(builds)} builds succeeded once, after {repeated} lost"
            f" attempts, with {len(receiver.requests)} webhook messages."
            f" {', '.join(f'{name} {done[name]}' for name in sorted(done))}"
        )

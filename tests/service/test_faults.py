"""Builds go on while every part of the farm is killed, frozen or emptied. `make faults` runs the long version."""

import hashlib
import itertools
import os
import random
import signal
import time
from contextlib import ExitStack, closing, suppress
from urllib.parse import urljoin

import pytest

from allwheel import UnavailableError
from allwheel._client.worker_protocol import EMBEDDED_BROKER, queue_name
from allwheel_service.broker import Broker
from support.farm import QUICK, LiveFarm
from support.farm_projects import Gate, quick_project
from support.farm_servers import Postgres, Redis, eventually

pytestmark = pytest.mark.slow

BUILDS = int(os.environ.get("FAULT_BUILDS", "0"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
LEASE_SECONDS = 4
JSON = {"Accept": "application/vnd.pypi.simple.v1+json"}


class Faults:
    """Each public method is one fault, with the repair that a supervisor would make."""

    def __init__(self, farm, broker_url, redis, postgres):
        self._farm, self._broker_url, self._redis, self._postgres = farm, broker_url, redis, postgres
        self._token = farm.new_token("worker")
        self._workers = {name: self._start_worker(name) for name in "abc"}
        self.all = [self.kill_a_worker, self.kill_the_service, self.freeze_a_worker, self.double_messages]
        self.all += [self.empty_redis, self.restart_redis, self.restart_postgres] if redis else []

    def _start_worker(self, name):
        return self._farm.add_worker(token=self._token, worker_name=name, work_dir=self._farm.folder / name)

    def _unfinished_jobs(self):
        return [job for build in self._farm.client.builds() if not build.finished for job in build.jobs]

    def _running_job(self):
        """The newest job, once it runs. None if there is no work left."""
        while jobs := self._unfinished_jobs():
            if jobs[0].state == "running":
                return jobs[0]
            time.sleep(0.1)
        return None

    def kill_a_worker(self):
        if job := self._running_job():
            self._workers[job.worker].kill()
            self._workers[job.worker].wait()
            self._workers[job.worker] = self._start_worker(job.worker)

    def freeze_a_worker(self):
        if job := self._running_job():
            self._workers[job.worker].send_signal(signal.SIGSTOP)
            eventually(lambda: (job.id, job.worker) not in {(j.id, j.worker) for j in self._unfinished_jobs()})
            self._workers[job.worker].send_signal(signal.SIGCONT)

    def kill_the_service(self):
        self._farm.service.kill()
        self._farm.start()

    def double_messages(self):
        broker = Broker(self._broker_url)
        for job in [job for build in self._farm.client.builds() for job in build.jobs] * 2:
            broker.send(int(job.id), queue_name(QUICK["levels"][0], emulated=False))
        broker.disconnect()

    def empty_redis(self):
        with closing(self._redis.client()) as client:
            client.flushall()

    def restart_redis(self):
        self._redis.stop()
        self._redis.start()

    def restart_postgres(self):
        self._postgres.stop()
        self._postgres.start()


def submit(farm, folder, number, during_build):
    project = quick_project(folder / str(number), f"project-{number % 5}", f"1.{number}", during_build=during_build)

    def accepted():
        with suppress(UnavailableError):
            return farm.submit(project)

    return eventually(accepted, "the upload to be accepted")


@pytest.mark.filterwarnings("ignore:The ``noload`` loader strategy")  # kombu's, in its SQLite transport
@pytest.mark.parametrize("stack", ["production", "embedded"])
def test_every_accepted_build_succeeds_exactly_once(stack, tmp_path):
    chance = random.Random(SEED)
    with ExitStack() as servers:
        redis, postgres = map(servers.enter_context, (Redis(), Postgres())) if stack == "production" else (None, None)
        settings = {"broker_url": redis.url, "database_url": postgres.url} if redis else {}
        # The limit on attempts has its own test. Here one job may be hit many times.
        farm = LiveFarm(tmp_path / "farm", runner=None, lease_seconds=LEASE_SECONDS, max_attempts=30, **settings)
        servers.enter_context(farm)
        faults = Faults(farm, redis.url if redis else f"{EMBEDDED_BROKER}{farm.data}/broker.db", redis, postgres)
        farm.wait_for_workers(3)

        rounds = (chance.sample(faults.all, len(faults.all)) for _ in itertools.count())
        accepted, done = [], []
        for fault in itertools.islice(itertools.chain.from_iterable(rounds), max(BUILDS, len(faults.all))):
            # The first of each fault is sure to meet a job that has not finished. Later ones fall where they may.
            gate = Gate(tmp_path / f"gate-{len(accepted)}")
            accepted.append(submit(farm, tmp_path, len(accepted), "" if fault.__name__ in done else gate.code))
            time.sleep(chance.uniform(0, 1))
            fault()
            gate.open()
            done.append(fault.__name__)
            # Faults should meet builds at every stage, and not one long queue.
            if len(accepted) > 6:
                farm.wait(accepted[-7])

        builds = [farm.wait(build) for build in accepted]
        assert sorted(build.id for build in farm.client.builds()) == sorted(build.id for build in builds)
        assert all(len(build.wheels) == 1 for build in builds)
        assert listed_files(farm) == {build.wheels[0].filename: build.wheels[0].sha256 for build in builds}
        repeated = sum(build.jobs[0].attempts - 1 for build in builds)
        assert repeated, "no fault hit a running job"
        counts = ", ".join(f"{name} {done.count(name)}" for name in sorted(set(done)))
        print(f"\n{stack}, seed {SEED}: {len(builds)} builds succeeded once, after {repeated} lost attempts. {counts}")


def listed_files(farm):
    """The hash of each file's real bytes, which must be the one that the index gives."""
    found = {}
    for project in farm.http.get("/simple/", headers=JSON).json()["projects"]:
        page = farm.http.get(f"/simple/{project['name']}/", headers=JSON)
        for file in page.json()["files"]:
            content = farm.http.get(urljoin(str(page.url), file["url"])).content
            found[file["filename"]] = hashlib.sha256(content).hexdigest()
            assert found[file["filename"]] == file["hashes"]["sha256"]
    return found

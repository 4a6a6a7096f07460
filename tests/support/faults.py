"""What can go wrong in a live farm, and what must hold afterwards."""

import hashlib
import os
import signal
import time
from contextlib import closing
from urllib.parse import urljoin

from allwheel._api.builds import UNFINISHED
from allwheel._api.workers import queue_name
from allwheel_service.scheduling.broker import Broker
from support.farm import QUICK
from support.farm_servers import eventually

BUILDS = int(os.environ.get("FAULT_BUILDS", "0"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
LEASE_SECONDS = 4
JSON = {"Accept": "application/vnd.pypi.simple.v1+json"}


class Faults:
    """Each public method is one fault, with the repair that a supervisor would make."""

    def __init__(self, farm, broker_url, redis, postgres, workers="abc"):
        self._farm, self._broker_url, self._redis, self._postgres = (
            farm,
            broker_url,
            redis,
            postgres,
        )
        self._token = farm.new_token("worker")
        self._workers = {name: self._start_worker(name) for name in workers}
        self.all = [
            self.kill_a_worker,
            self.kill_the_service,
            self.freeze_a_worker,
            self.double_messages,
        ]
        self.all += [self.empty_redis, self.restart_redis, self.restart_postgres] if redis else []

    def _start_worker(self, name):
        return self._farm.add_worker(
            token=self._token, worker_name=name, work_dir=self._farm.folder / name
        )

    def _unfinished_jobs(self):
        """Newest first."""
        builds = [build for state in UNFINISHED for build in self._farm.client.builds(state=state)]
        return sorted((job for build in builds for job in build.jobs), key=lambda job: -int(job.id))

    def _running_job(self):
        """The newest job, once it runs. None if there is no work left."""
        while jobs := self._unfinished_jobs():
            if jobs[0].state == "running":
                return jobs[0]
            time.sleep(0.2)
        return None

    def kill_a_worker(self):
        if job := self._running_job():
            self._workers[job.worker].kill()
            self._workers[job.worker].wait()
            self._workers[job.worker] = self._start_worker(job.worker)

    def freeze_a_worker(self):
        if job := self._running_job():
            self._workers[job.worker].send_signal(signal.SIGSTOP)
            eventually(
                lambda: (
                    (job.id, job.worker) not in {(j.id, j.worker) for j in self._unfinished_jobs()}
                )
            )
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

"""How many builds a farm can take in, hand out and publish: python -m benchmarks.throughput

The services, nginx, PostgreSQL, Redis and the S3 server are real. The workers are scripted, and
build nothing. Each arrangement's result is kept in build/, and a run with 200 workers rewrites the
manual's table from them.
"""

import argparse
import base64
import copy
import http.client
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

import psutil
import psycopg
import redis
from benchmarks.speed.page import replace_section, table

from allwheel._api.workers import LEASE_HEADER, queue_name
from allwheel._cpu.levels import this_cpu

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.farm import ADMIN_TOKEN
from support.farm_rig import PlayedLease, PlayedWorker, bearer, played_wheel, sha256, source
from support.farm_servers import Postgres, Redis
from support.object_store import ObjectStore
from support.several_services import SeveralServices

IN_THE_MANUAL = ("Builds ", "Heartbeats ")
RESULTS = Path("build/throughput")
WORKERS, BUILDS = 200, 10_000
# Each has its heading, its number of services, and whether the store is a bucket.
ARRANGEMENTS = {
    "one": ("One service, on its disk", 1, False),
    "one-s3": ("One service, on S3", 1, True),
    "two": ("Two services, on S3", 2, True),
}
PROJECTS = 500
UPLOADERS = 8
LEVEL = this_cpu().levels[0]
PRESENCE_SECONDS, PRESENCE_THREADS = 5, 8
HEARTBEAT_SECONDS = 5
MOST_REPEATS = 30
# A scripted worker sends one heartbeat, however long its other requests wait.
LEASE_SECONDS = STALL_SECONDS = 600
JSON = {"Accept": "application/vnd.pypi.simple.v1+json"}
# The lock that every write takes is the only one whose key fits in 32 bits.
WRITE_LOCK = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = 0"


class Reply(NamedTuple):
    status: int
    content: bytes

    def raise_for_status(self):
        return self

    def json(self):
        return json.loads(self.content)


class Http:
    """As much of an httpx2 client as a played worker needs, for a fraction of the CPU time.

    Like a real worker, it repeats a request that the farm could not serve. Any refusal is an error.
    """

    repeated: ClassVar[list[str]] = []

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=300)
        self.get, self.put, self.post = (
            partial(self._ask, method) for method in ("GET", "PUT", "POST")
        )

    def _ask(self, method, path, headers=(), content=None, **body):
        headers = {**bearer(ADMIN_TOKEN), **dict(headers)}
        if body:
            content, headers["Content-Type"] = json.dumps(body["json"]).encode(), "application/json"
        for repeats in range(MOST_REPEATS):
            self._connection.request(method, path, content, headers)
            response = self._connection.getresponse()
            reply = Reply(response.status, response.read())
            if reply.status not in (502, 503, 504):
                break
            self.repeated.append(path)
            print(f"{method} {path} failed, time {repeats + 1}: {reply}", flush=True)
            time.sleep(1)
        assert reply.status < 300, f"{method} {path}: {reply}"
        return reply


class Run:
    """Queues every build, and then lets the workers loose."""

    def __init__(self, farm, broker_url, workers, builds):
        self.farm, self.builds = farm, builds
        self.broker = redis.Redis.from_url(
            broker_url, max_connections=workers + 1, socket_timeout=None
        )
        self.workers = [
            PlayedWorker(Http(farm.url), [LEVEL.name], LEVEL.arch) for _ in range(workers)
        ]
        self.uploaded = {}
        self.made = []
        self.claim_seconds = []
        self.finished_at = []
        self.done = threading.Event()

    def stay_known(self, workers):
        """As often as real workers do."""
        workers, connection = list(map(copy.copy, workers)), Http(self.farm.url)
        while not self.done.is_set():
            for worker in workers:
                worker.http = connection
                started = time.monotonic()
                worker.announce("running").raise_for_status()
                if self.done.wait(started + PRESENCE_SECONDS / len(workers) - time.monotonic()):
                    return

    def upload(self, numbers):
        connection, headers = (
            Http(self.farm.url),
            {"Content-Type": "multipart/form-data; boundary=-end-"},
        )
        form = (
            b'---end-\r\nContent-Disposition: form-data; name="source";'
            b' filename="a.tar"\r\n\r\n%b\r\n---end---\r\n'
        )
        for number in numbers:
            version = f"1.{number}"
            content = form % source(f"project-{number % PROJECTS}", version)
            self.uploaded[connection.post("/api/v1/builds", headers, content).json()["id"]] = (
                version
            )

    def work(self, worker, until):
        while len(self.finished_at) < until and not self.done.is_set():
            if message := self.broker.brpop(queue_name(LEVEL.name, emulated=False), timeout=1):
                (job_id,), *_ = json.loads(base64.b64decode(json.loads(message[1])["body"]))
                self.do_job(worker, job_id)

    def do_job(self, worker, job_id):
        started = time.monotonic()
        lease = worker.claim({"id": job_id})
        self.claim_seconds.append(time.monotonic() - started)
        if not lease:
            return
        job = lease.assignment
        build_id = job["build_tag"].partition("r")[0]
        name, version = job["project"], self.uploaded[build_id]
        path = f"/internal/jobs/{job_id}/files/{job['source_sha256']}"
        assert (
            sha256(worker.http.get(path, headers={LEASE_HEADER: lease.secret}).content)
            == job["source_sha256"]
        )
        lease.beat(*[{"text": f"line {number}"} for number in range(20)]).raise_for_status()
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel = played_wheel(f"{name.replace('-', '_')}-{version}", metadata)
        lease.succeed(version=version, content=wheel).raise_for_status()
        self.made.append((build_id, sha256(wheel)))
        self.finished_at.append(time.monotonic())

    def heartbeats_a_second(self, pool):
        """With every worker sending log lines. All writes take one lock, so one job will do."""
        self.upload([self.builds])
        (job,) = self.farm.http.get("/api/v1/builds", params={"limit": 1}).json()["items"][0][
            "jobs"
        ]
        held, started = self.workers[0].claim(job), time.monotonic()

        def beat(worker):
            lease, count = PlayedLease(worker.http, held.job_id, held.secret, held.assignment), 0
            while time.monotonic() < started + HEARTBEAT_SECONDS:
                lease.beat({"text": "a line"}, sent_before=10**9)
                count += 1
            return count

        return sum(pool.map(beat, self.workers)) / (time.monotonic() - started)

    def check(self):
        """Each build ran once, and the index lists exactly the wheels that the workers made."""
        assert len(self.uploaded) == self.builds
        assert sorted(tag for tag, _ in self.made) == sorted(self.uploaded)
        projects = self.farm.http.get("/simple/", headers=JSON).json()["projects"]
        pages = (
            self.farm.http.get(f"/simple/{each['name']}/", headers=JSON).json() for each in projects
        )
        listed = [
            (file["filename"].split("-")[2], file["hashes"]["sha256"])
            for page in pages
            for file in page["files"]
        ]
        assert sorted(listed) == sorted(self.made)


def cpu_seconds(parts):
    def of(pid):
        process = psutil.Process(pid)
        total = sum(process.cpu_times()[:4])
        for child in process.children(recursive=True) if pid != os.getpid() else ():
            with suppress(psutil.NoSuchProcess):
                total += sum(child.cpu_times()[:4])
        return total

    return Counter({name: sum(map(of, pids)) for name, pids in parts.items()})


def watch(run, tasks, database_url):
    """Waits for the last build. Returns the part of the time for which the write lock was held."""
    samples, started = [], time.monotonic()
    with psycopg.connect(database_url, autocommit=True) as database:
        while len(run.finished_at) < run.builds:
            samples.append(database.execute(WRITE_LOCK).fetchone()[0])
            for task in tasks if len(samples) % 10 == 0 else ():
                if task.done():
                    task.result()
            assert time.monotonic() - max([started, *run.finished_at[-1:]]) < STALL_SECONDS, (
                "builds were lost"
            )
            if len(samples) % 600 == 0:
                print(f"{len(run.finished_at)} builds finished", flush=True)
            time.sleep(0.1)
    return statistics.mean(samples)


@contextmanager
def production(folder, services, has_bucket):
    """Yields the farm, its shared settings, and the processes of each of its parts."""
    with ExitStack() as stack:
        broker, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres())
        store = stack.enter_context(ObjectStore()) if has_bucket else None
        settings = {
            "broker_url": broker.url,
            "database_url": postgres.url,
            "max_queued_builds": 10**6,
        }
        settings["lease_seconds"] = LEASE_SECONDS
        settings |= {"store_url": store.new_url(), "variables": store.environment} if store else {}
        # The workers' connections are idle while the builds are uploaded.
        farm = SeveralServices(folder, services, nginx_settings="keepalive_timeout 1h;", **settings)
        stack.enter_context(farm)
        parts = {
            "the services": [each.service.pid for each in farm.services],
            "PostgreSQL": [postgres.process.pid],
            "the S3 server": [store.process.pid] if store else [],
            "nginx and Redis": [farm.service.pid, broker.process.pid],
            "the scripted workers and uploaders": [os.getpid()],
        }
        try:
            yield farm, settings, parts
        except BaseException:
            print(farm.log()[-5000:], file=sys.stderr)
            raise


def milliseconds(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"{cuts[49] * 1000:,.0f} ms, {cuts[98] * 1000:,.0f} ms"


def measure(folder, arrangement, workers, builds):
    _, services, has_bucket = ARRANGEMENTS[arrangement]
    Http.repeated.clear()
    with (
        production(folder, services, has_bucket) as (farm, settings, parts),
        ThreadPoolExecutor(workers + PRESENCE_THREADS + UPLOADERS) as pool,
    ):
        run = Run(farm, settings["broker_url"], workers, builds)
        try:
            cpu_before, started = cpu_seconds(parts), time.monotonic()
            list(pool.map(run.upload, [range(n, builds, UPLOADERS) for n in range(UPLOADERS)]))
            upload_seconds = time.monotonic() - started
            print(f"{arrangement}: {builds} builds queued in {upload_seconds:.0f} s", flush=True)

            run.work(run.workers[0], until=builds // 100 + 2)
            alone, run.claim_seconds = run.claim_seconds, []
            cpu_at_loose, loose_at, before = (
                cpu_seconds(parts),
                time.monotonic(),
                len(run.finished_at),
            )
            tasks = [
                pool.submit(run.stay_known, run.workers[n::PRESENCE_THREADS])
                for n in range(PRESENCE_THREADS)
            ]
            tasks += [pool.submit(run.work, worker, builds) for worker in run.workers]
            locked = watch(run, tasks, settings["database_url"])
            ended, cpu_after = time.monotonic(), cpu_seconds(parts)
        finally:
            run.done.set()
        for task in tasks:
            task.result()
        run.check()
        heartbeats = run.heartbeats_a_second(pool)
    ends, cpu, busy = run.finished_at[before:], cpu_after - cpu_before, cpu_after - cpu_at_loose
    tenth = len(ends) // 10
    loads = {
        "the machine's cores": busy.total() / (ended - loose_at) / os.cpu_count(),
        "a service's one core": busy["the services"] / (ended - loose_at) / services,
        "the database's write lock": locked,
    }
    return {
        "Builds lost or doubled": str(abs(len(run.made) - builds)),
        "Requests that had to be repeated": str(len(Http.repeated)),
        "Builds a second, from the first upload to the last wheel": (
            f"{builds / (ended - started):.1f}"
        ),
        "Uploads a second": f"{builds / upload_seconds:.0f}",
        "Jobs a second, with a long queue and with a short one": ", ".join(
            f"{tenth / (ends[(n + 1) * tenth] - ends[n * tenth]):.0f}" for n in (1, 8)
        ),
        "Heartbeats a second, with nothing else to do": f"{heartbeats:.0f}",
        "A claim while one worker works: median, 99th percentile": milliseconds(alone),
        "A claim while all work": milliseconds(run.claim_seconds),
        **{f"In use while all work: {name}": f"{load:.0%}" for name, load in loads.items()},
        "The fullest of these": max(loads, key=loads.get),
        **{
            f"CPU time for a build: {name}": (
                f"{cpu[name] / builds * 1000:.1f} ms ({cpu[name] / cpu.total():.0%})"
            )
            for name in parts
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "arrangements", nargs="*", help=f"{', '.join(ARRANGEMENTS)}; else those not yet run"
    )
    parser.add_argument("--workers", type=int, default=WORKERS, help=f"at least {PRESENCE_THREADS}")
    parser.add_argument("--builds", type=int, default=BUILDS, help="at least 50")
    arguments = parser.parse_args()
    if unknown := set(arguments.arrangements) - set(ARRANGEMENTS):
        parser.error(f"there is no arrangement {unknown.pop()!r}")
    workers, builds = arguments.workers, arguments.builds
    RESULTS.mkdir(parents=True, exist_ok=True)
    files = {name: RESULTS / f"{name}-{workers}-{builds}.json" for name in ARRANGEMENTS}
    if not (
        names := arguments.arrangements
        or [name for name, file in files.items() if not file.exists()]
    ):
        parser.error(
            f"each arrangement has a result in {RESULTS}. Name those to run again, or delete that"
            " folder"
        )
    for name in names:
        with tempfile.TemporaryDirectory(prefix="allwheel-benchmark-") as folder:
            files[name].write_text(json.dumps(measure(Path(folder), name, workers, builds)))
        show(
            {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()},
            workers,
            builds,
        )


def show(results, workers, builds):
    rows = [
        [what, *(result[what] for result in results.values())]
        for what in next(iter(results.values()))
    ]
    head = ["", *(ARRANGEMENTS[name][0] for name in results)]
    setup = (
        f"{workers} workers and {builds:,} builds, with everything on {os.cpu_count()} cores of one"
        f" {this_cpu().model}:"
    )
    print(setup, table(head, rows), sep="\n\n", flush=True)
    if workers == WORKERS:
        shown = [row for row in rows if row[0].startswith(IN_THE_MANUAL)]
        replace_section("throughput", f"{setup}\n\n{table(head, shown)}")


if __name__ == "__main__":
    main()

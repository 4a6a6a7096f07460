"""Measures a real farm on loopback.

    python benchmarks/farm.py [overhead|scaling|database|memory|memory_s3|recovery]...

It needs redis-server, PostgreSQL and, for memory_s3, SeaweedFS, and uses the host runner.
"""

import argparse
import os
import statistics
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import insert, select, text

from allwheel._cpu.levels import this_cpu
from allwheel_service.db.database import Database
from allwheel_service.db.models import BuildRow, JobRow, ProjectRow, WheelRow

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.farm import QUICK, LiveFarm
from support.farm_projects import Gate, quick_project
from support.farm_servers import Postgres, Redis, eventually
from support.object_store import ObjectStore

MB = 2**20


@contextmanager
def production(folder, workers, **settings):
    with (
        Redis() as redis,
        Postgres() as postgres,
        LiveFarm(
            folder, runner=None, broker_url=redis.url, database_url=postgres.url, **settings
        ) as farm,
    ):
        for _ in range(workers):
            farm.add_worker()
        farm.wait_for_workers(workers)
        yield farm


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def overhead(folder):
    """Both commands get a source that no cache has seen, and end with the wheel in a folder."""
    flags = ["--levels", QUICK["levels"][0], "--no-emulated-tests", "-o", folder / "out"]
    with production(folder / "farm", workers=1) as farm:

        def run(command, number):
            project = quick_project(
                folder / f"{command[0]}{number}", command[0], f"1.{number}", code=f"int n{number};"
            )
            farm.cli(*command, project, *flags).check_returncode()

        pairs = [
            (seconds(run, ["build", "--runner", "host"], n), seconds(run, ["submit"], n))
            for n in range(10)
        ][1:]
    local, added = (
        statistics.median(values) for values in zip(*((a, b - a) for a, b in pairs), strict=True)
    )
    print(
        f"overhead: the farm adds {added:+.2f} s to a build of {local:.2f} s (median of 9 pairs;"
        " target: under 2 s)"
    )


def scaling(folder, sleep=120, builds=8):
    """The two farms run at the same time, so they share the machine's noise."""
    sleeps = f"time.sleep({sleep})"

    def batch(farm):
        projects = [
            quick_project(farm.folder / str(n), version=f"1.{n}", during_build=sleeps)
            for n in range(builds)
        ]
        return seconds(
            lambda: [farm.wait(build) for build in [farm.submit(project) for project in projects]]
        )

    with (
        production(folder / "one", 1) as slow,
        production(folder / "eight", 8) as fast,
        ThreadPoolExecutor() as pool,
    ):
        one, eight = pool.map(batch, (slow, fast))
    print(
        f"scaling: {builds} builds that sleep {sleep} s take {one:.0f} s on one worker and"
        f" {eight:.0f} s on eight, {one / eight:.2f} times as fast (target: 7)"
    )


def fill(farm, count):
    """Copies the one real build's rows, twenty builds to a project."""
    database = Database(
        farm.environment["ALLWHEEL_DATABASE_URL"] or f"sqlite:///{farm.data}/allwheel.db"
    )
    with database.writing() as session:
        tables = [row.__table__ for row in (BuildRow, JobRow, WheelRow)]
        build, job, wheel = (
            dict(session.execute(select(table)).mappings().one()) for table in tables
        )
        names = {number: f"project-{number % (count // 20)}" for number in range(2, count + 1)}
        rows = (
            [
                build | {"id": n, "project": name, "fingerprint": str(n)}
                for n, name in names.items()
            ],
            [job | {"id": n, "build_id": n} for n in names],
            [
                wheel | {"build_id": n, "project": name, "filename": f"{name}-1.0-{n}.whl"}
                for n, name in names.items()
            ],
        )
        for table, values in zip(tables, rows, strict=True):
            session.execute(insert(table), values)
        session.execute(insert(ProjectRow), [{"name": name} for name in set(names.values())])
        if database.engine.name == "postgresql":
            # Its autovacuum would do this within a minute.
            session.execute(text("ANALYZE"))
    database.engine.dispose()


def database(folder):
    pages = {
        "build list": "/api/v1/builds",
        "a project's builds": "/api/v1/builds?project=project-7&state=succeeded",
        "status": "/api/v1/builds/500",
        "index page": "/simple/project-7/",
    }
    with Postgres() as postgres:
        for kind in ("SQLite", "PostgreSQL"):
            with ExitStack() as stack:
                farms = []
                for count in (1000, 100_000):
                    url = postgres.new_database() if kind == "PostgreSQL" else ""
                    farm = stack.enter_context(
                        LiveFarm(folder / f"{kind}{count}", database_url=url)
                    )
                    farm.wait(farm.submit(quick_project(farm.folder / "project")))
                    fill(farm, count)
                    farms.append(farm)
                for name, path in pages.items():
                    assert all(farm.http.get(path).is_success for farm in farms)
                    rounds = [[seconds(farm.http.get, path) for farm in farms] for _ in range(100)]
                    small, large = map(statistics.median, zip(*rounds, strict=True))
                    print(
                        f"database, {kind}, {name}: {small * 1000:.1f} ms at 1,000 builds,"
                        f" {large * 1000:.1f} ms at 100,000, {large / small:.2f} times (target: 2)"
                    )


def memory(folder, **settings):
    project = quick_project(folder / "project", files={"data": os.urandom(400 * MB)})
    with tarfile.open(folder / "large.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(project, "project")

    def upload(_):
        with (folder / "large.tar.gz").open("rb") as file:
            form = {"files": {"source": file}, "data": {"options": '{"rebuild": true}'}}
            return (
                farm.http.post("/api/v1/builds", **form, timeout=None)
                .raise_for_status()
                .json()["id"]
            )

    with production(folder / "farm", workers=0, **settings) as farm, ThreadPoolExecutor(10) as pool:
        assert len(set(pool.map(upload, range(10)))) == 10
        peak = int(
            Path(f"/proc/{farm.service.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        )
    print(
        f"memory: the service peaks at {peak / 1024:.0f} MB with ten 400 MB uploads at once"
        " (target: under 300)"
    )


def memory_s3(folder):
    with ObjectStore() as server, pytest.MonkeyPatch.context() as patch:
        memory(folder, store_url=server.new_url_for(patch))


def recovery(folder):
    gate = Gate(folder / "gate")
    with production(folder / "farm", workers=1) as farm:
        build = farm.submit(quick_project(folder / "project", during_build=gate.code))
        eventually(gate.arrivals)
        farm.add_worker()
        farm.wait_for_workers(2)
        farm.workers[0].kill()
        took = seconds(eventually, lambda: farm.client.build(build.id).jobs[0].attempts == 2)
        gate.open()
        farm.wait(build)
    print(
        f"recovery: with default settings, a killed worker's job restarts after {took:.0f} s"
        " (target: 90)"
    )


def main():
    measures = {
        measure.__name__: measure
        for measure in (overhead, scaling, database, memory, memory_s3, recovery)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help="by default, all")
    names = parser.parse_args().names or measures
    if unknown := set(names) - measures.keys():
        parser.error(f"there is no measure {unknown.pop()!r}")
    print(f"{this_cpu().model}, {os.cpu_count()} cores")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="allwheel-benchmark-") as folder:
            measures[name](Path(folder))


if __name__ == "__main__":
    main()

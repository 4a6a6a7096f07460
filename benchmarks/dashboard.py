"""What 100 open log streams cost the other requests: `python benchmarks/dashboard.py [ROUNDS]`.

A real service on SQLite takes 500 log lines a second from played workers throughout. Spells with no
stream and with 100 streams alternate, and each figure is the median of the rounds. It needs the dev
dependencies.

`dashboard.py log [ROUNDS]` times the first view of a failed build's page instead.
"""

import html
import itertools
import multiprocessing
import random
import re
import selectors
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import psutil
from speed.page import table

from allwheel._cpu.levels import this_cpu

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.dashboard_scenes import COMPILER_OUTPUT, X86, Job, read_events
from support.farm import LiveFarm
from support.farm_rig import PlayedWorker, source

STREAMS = 100
BATCHES_PER_SECOND, LINES_PER_BATCH = 20, 25
SPELL_SECONDS = 6
# A project of about 1 MB.
FILES = {f"src/{number}.c": random.Random(number).randbytes(10_000).hex() for number in range(50)}
LOG_LINE = (
    "g++ -O3 -fPIC -Wall -Iinclude -Ithird_party/include -DNDEBUG -c src/algorithms/space.cpp -o"
    " build/space.o"
)
_STAMP = re.compile(rb"written at (\d+\.\d+) ")


def upload(farm, archive):
    return (
        farm.http.post("/api/v1/builds", files={"source": ("a.tar.gz", archive)})
        .raise_for_status()
        .json()
    )


@contextmanager
def logging(jobs):
    stop = threading.Event()

    def write():
        for job in itertools.cycle(jobs):
            due = time.monotonic() + 1 / BATCHES_PER_SECOND
            job.print(
                [f"written at {time.time():.3f} cc -O2 -fPIC -c src/module.c"] * LINES_PER_BATCH,
                X86[0],
            )
            if stop.wait(due - time.monotonic()):
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def watch(port, paths, pipe):
    """Holds the streams in its own process, and sends back how late each batch of lines came."""
    selector = selectors.DefaultSelector()
    for path in paths:
        stream = socket.create_connection(("127.0.0.1", port))
        stream.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: text/event-stream\r\n\r\n".encode()
        )
        selector.register(stream, selectors.EVENT_READ)
    without_page, delays, since = {key.fileobj for key in selector.get_map().values()}, [], None
    while not pipe.poll():
        for key, _ in selector.select(0.1):
            data = key.fileobj.recv(2**20)
            assert data, "the service closed a stream"
            if b"event: page" in data:
                without_page.discard(key.fileobj)
            if since:
                delays += [
                    time.time() - at for at in map(float, set(_STAMP.findall(data))) if at > since
                ]
        if not since and not without_page:
            since = time.time()
            pipe.send("open")
    pipe.send(delays)


@contextmanager
def watching(farm, builds, delays):
    """As a build's page opens its stream: from 2,000 lines before the end."""
    newest = {build: farm.client.build(build).jobs[0].last_event_id for build in builds}
    paths = [
        f"/builds/{build}?line={max(newest[build] - 2000, 0)}"
        for build in builds * (STREAMS // len(builds))
    ]
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=watch, args=(farm.http.base_url.port, paths, theirs), daemon=True
    )
    process.start()
    theirs.close()
    ours.recv()
    yield
    ours.send("close")
    delays += ours.recv()
    process.join()


def spell(farm, versions):
    service = psutil.Process(farm.service.pid)
    service.cpu_percent()
    statuses, uploads = [], []
    end = time.monotonic() + SPELL_SECONDS
    while time.monotonic() < end:
        archive = source(
            files={**FILES, "pyproject.toml": f"[project]\nname='a'\nversion='{next(versions)}'"}
        )
        uploads.append(timed(upload, farm, archive))
        for _ in range(10):
            # Unevenly, so as not to keep step with the streams' rounds.
            time.sleep(random.uniform(0, 0.06))
            statuses.append(timed(farm.client.build, "1"))
    return {
        "status request, median (ms)": statistics.median(statuses),
        "status request, 95th percentile (ms)": statistics.quantiles(
            statuses, n=20, method="inclusive"
        )[-1],
        "upload of 1 MB, median (ms)": statistics.median(uploads),
        "the service's CPU (% of a core)": service.cpu_percent(),
    }


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - start)


def compare(farm, jobs, rounds, versions):
    figures, delays = defaultdict(list), []
    with logging(jobs.values()):
        for _ in range(rounds):
            without = spell(farm, versions)
            with watching(farm, list(jobs), delays):
                with_streams = spell(farm, versions)
            for name in without:
                figures[name].append(
                    (without[name], with_streams[name], with_streams[name] / without[name])
                )
    print(
        f"\n{f'{STREAMS} streams on {len(jobs)} running builds':40}{'none':>8}{'open':>8}   ratio"
        " (least to most)"
    )
    for name, rows in figures.items():
        closed, opened, ratios = zip(*rows, strict=True)
        medians = (
            f"{statistics.median(closed):8.1f}{statistics.median(opened):8.1f}  "
            f" {statistics.median(ratios):.2f}"
        )
        print(f"{name:40}{medians} ({min(ratios):.2f} to {max(ratios):.2f})")
    print(
        f"A line reaches its streams in {statistics.median(delays):.2f} s (median),"
        f" {max(delays):.2f} s at most."
    )


def failed_with_log(farm, worker, name, mebibytes):
    build = upload(farm, source(name))
    job = Job(worker, build["jobs"][0])
    job.stage("compile", X86[:1], ending=None)
    for _ in range(mebibytes * 2**20 // (1000 * len(LOG_LINE))):
        job.print([LOG_LINE] * 1000, X86[0])
    job.print(COMPILER_OUTPUT, X86[0])
    job.lease.fail(stage="compile", level=X86[0]).raise_for_status()
    return f"/builds/{build['id']}"


def view(farm, path):
    """As a browser does: the page, then its stream until the log's last lines have come."""
    page = farm.http.get(path).raise_for_status().text
    assert "The first error" in page
    query = html.unescape(re.search('data-stream="(.*?)"', page)[1])
    with farm.http.stream("GET", path + query, headers={"Accept": "text/event-stream"}) as stream:
        assert any(name == "log" for name, *_ in read_events(stream))


def long_logs(farm, worker, rounds):
    view(farm, failed_with_log(farm, worker, "warm-up", 0))
    times = {5: [], 50: []}
    for number in range(rounds):
        for size, taken in times.items():
            taken.append(
                timed(view, farm, failed_with_log(farm, worker, f"log{size}-{number}", size))
            )
    short, long = map(statistics.median, times.values())
    row = ("First view", f"{short:.0f} ms", f"{long:.0f} ms", f"{long / short:.2f}")
    figures = table(
        [f"Median of {rounds} on {this_cpu().model}", "5 MiB log", "50 MiB log", "Ratio"], [row]
    )
    print(figures)


def main(arguments):
    only_logs = arguments[:1] == ["log"]
    rounds = int((arguments[only_logs:] or [5])[0])
    print(
        f"{this_cpu().model}, {psutil.cpu_count()} cores, load average {psutil.getloadavg()[0]:.1f}"
    )
    settings = {"runner": None, "lease_seconds": 3600, "max_queued_builds": 100_000}
    if only_logs:
        with tempfile.TemporaryDirectory() as folder, LiveFarm(Path(folder), **settings) as farm:
            long_logs(farm, PlayedWorker(farm.http, X86, "x86_64"), rounds)
        return
    with tempfile.TemporaryDirectory() as folder, LiveFarm(Path(folder), **settings) as farm:
        worker = PlayedWorker(farm.http, X86, "x86_64")
        builds = [upload(farm, source(f"project{number}")) for number in range(STREAMS)]
        jobs = {build["id"]: Job(worker, build["jobs"][0]) for build in builds}
        for job in jobs.values():
            job.stage("compile", X86, ending=None)
        versions = itertools.count(1)
        for count in (4, STREAMS):
            compare(farm, dict(itertools.islice(jobs.items(), count)), rounds, versions)


if __name__ == "__main__":
    main(sys.argv[1:])

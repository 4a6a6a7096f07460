"""Builds in every state, made by played workers, and the steps that the browser tests share."""

import html
import json
import os
import re
import time
from dataclasses import replace

from allwheel._api.workers import BATCH_EVENTS
from allwheel._cpu.levels import levels_of
from allwheel._driver.protocol import FlagChange, Gain, Run
from allwheel._model.findings import Weighed
from allwheel._model.report import LevelReport
from support.farm_rig import source

PATIENCE_MILLISECONDS = int(os.environ.get("DASHBOARD_PATIENCE", 240_000))
X86 = [level.name for level in levels_of("x86_64")]
ARM = [level.name for level in levels_of("aarch64")]
MARKUP = "<img src=x onerror=alert(1)>"
COMPILER_OUTPUT = [
    "building 'hnsw' extension",
    "g++ -O3 -fPIC -Isrc -c src/space.cpp -o build/space.o",
    "src/space.cpp: In function 'float distance(const float*, const float*)':",
    (
        "src/space.cpp:41:18: error: '_mm256_dp_pd' was not declared in this scope; did you mean"
        " '_mm256_dp_ps'?"
    ),
    "   41 |   __m256d sum = _mm256_dp_pd(a, b, 0xff);",
    "      |                 ^~~~~~~~~~~~",
    "error: command '/usr/bin/g++' failed with exit code 1",
]


class Job:
    """A claimed job that numbers its own events."""

    def __init__(self, worker, job):
        self.id = job["id"]
        self.lease = worker.claim(job)
        self._sent = 0

    def send(self, *events):
        for start in range(0, len(events), BATCH_EVENTS):
            batch = events[start : start + BATCH_EVENTS]
            self.lease.beat(*batch, sent_before=self._sent).raise_for_status()
            self._sent += len(batch)

    def print(self, lines, level=None, stage="compile"):
        self.send(*({"text": line, "level": level, "stage": stage} for line in lines))

    def stage(self, stage, levels=(None,), ending="passed", seconds=12):
        now = time.time()
        for level in levels:
            step = {"stage": stage, "level": level}
            self.send(
                {**step, "kind": "started", "time": now - seconds},
                *[{**step, "kind": ending}] * bool(ending),
            )


def running_job(rig, name="tiny", **upload):
    worker = rig.worker()
    return Job(worker, rig.submit(source(name), **upload)["jobs"][0])


def sign_in(page, url, token="admin"):
    page.goto(f"{url}/sign-in")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def text_of(rig, path):
    """A page's words, without its markup."""
    return " ".join(
        html.unescape(re.sub("<[^>]*>", " ", rig.http.get(path).raise_for_status().text)).split()
    )


def read_events(response):
    """Yields the name, id and data of each event of a stream."""
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line:
            if "event" in fields:
                yield (
                    fields["event"],
                    fields.get("id"),
                    fields["data"] != "end" and json.loads(fields["data"]),
                )
            fields = {}


def _level(name, speed, proof, size=96_000):
    tested = Run(outcome="tested", passed=212, skipped=3)
    not_run = Run(outcome="not run", note="QEMU has no CPU with this level")
    files = {"files": ["src/index.cpp", "src/space.cpp"], "count": 2}
    added = [f"-march={name}", "-ffp-contract=off"]
    return LevelReport(
        name=name,
        proof=proof,
        native=(
            Run(outcome="not run", note="no machine here has this level")
            if proof == "not run"
            else tested
        ),
        emulated=replace(tested, cpu="Haswell") if proof == "emulated" else not_run,
        size=size,
        differs_from_below=bool(size),
        gain=speed and _gain(speed),
        flags=[
            FlagChange(action="replaced", flag="-march=native", **files),
            *(FlagChange(action="added", flag=flag, **files) for flag in added),
        ],
    )


def _gain(speed):
    spread = 0.06 * (speed != 1)
    return Gain(ratio=speed, low=speed * (1 - spread), high=speed * (1 + spread), rounds=9)


def _succeed(job, levels, /, symbols=None, **report):
    job.stage("prepare")
    for stage in ("compile", "verify"):
        job.stage(stage, levels)
    job.print(COMPILER_OUTPUT[:2], levels[0])
    seconds = {
        "prepare": 8.2,
        "compile": 131,
        "benchmark": 44,
        "assemble": 0.4,
        "verify": 37,
        "emulate": 78,
    }
    report = {
        "tests_ran": True,
        "cpu": "Played CPU",
        "seconds": seconds,
        "compilers": ["g++ 14.2"],
        **report,
    }
    job.lease.succeed(platform="manylinux_2_28", symbols=symbols, **report).raise_for_status()


def fill_farm(rig):
    """Build 1 has succeeded on two architectures, 2 failed, 3 was cancelled, 4 runs and 5 waits.

    A group comes last.
    """
    worker = rig.worker(emulates=ARM)
    build = rig.submit(
        source("fastdist", "2.1.0"),
        {"archs": ["aarch64", "x86_64"]},
        filename="fastdist-2.1.0.tar.gz",
    )
    arm, x86 = sorted(build["jobs"], key=lambda job: job["arch"])
    _succeed(
        Job(worker, x86),
        X86,
        symbols=b"symbols",
        levels=[
            _level(X86[0], 1, "emulated"),
            _level(X86[2], 1.84, "emulated", 104_000),
            _level(X86[3], 2.31, "native", 121_000),
            _level(X86[4], None, "not run", 0),
        ],
        levels_pruned={X86[1]: _gain(0.97)},
        findings=[
            Weighed(
                "unproven-instructions",
                f"fastdist/_core.so{MARKUP}",
                f"It has AVX2 at x86_64_v1. {MARKUP}",
                "hold",
            ),
            Weighed(
                "constant-differs",
                "fastdist._core:BUILT_ON",
                "BUILT_ON has another value.",
                "refuse",
                "recipe",
            ),
            Weighed(
                "kept-baseline",
                "fastdist/_io.so",
                "fastdist/_io.so is shipped at x86_64_v1 only.",
                "note",
            ),
        ],
        results_compared=True,
        gain_over_published=_gain(1.72),
    )
    _succeed(
        Job(worker, arm),
        ARM,
        levels=[_level(name, None, "emulated") for name in ARM],
        built_under_emulation=True,
    )

    job = Job(worker, rig.submit(source("hnsw", "0.8.0"), filename="hnsw-0.8.0.tar.gz")["jobs"][0])
    job.stage("compile", X86[:2])
    job.stage("compile", X86[2:], ending=None)
    job.print(["conftest.c:1: error: of another level"], X86[3])
    job.print(COMPILER_OUTPUT, X86[2])
    job.send({"kind": "failed", "level": X86[2]})
    cause = f"the project's build exited with status 1. Its first error:\n{COMPILER_OUTPUT[3]}"
    job.lease.fail(cause, stage="compile", level=X86[2], log_tail="\n".join(COMPILER_OUTPUT))

    cancelled = rig.submit(source(None), filename=f"{MARKUP}.tar.gz")
    rig.http.post(f"/api/v1/builds/{cancelled['id']}/cancel").raise_for_status()

    build = rig.submit(
        source("bitset", "3.4"), {"python": ["3.11", "3.12", "3.13"]}, filename="bitset-3.4.tar.gz"
    )
    job = Job(worker, build["jobs"][0])
    job.stage("compile", X86, seconds=47)
    job.stage("verify", X86[:2])
    job.stage("verify", X86[2:3], ending=None)
    job.print(
        [f"tests/test_bits.py::test_count[{size}] PASSED" for size in range(40)], X86[2], "verify"
    )

    rig.submit(source("murmur", "5.2"), filename="murmur-5.2.zip")
    rig.worker(top=2).announce("stopped")
    for version in ("2.0.0", "2.0.0", "1.10"):
        wheel = rig.publish("fastdist", version, platform="manylinux_2_28")
    rig.http.put(
        f"/api/v1/wheels/{wheel['filename']}/yank",
        json={"reason": f"Wrong sums on odd sizes {MARKUP}"},
    )

    for name, speed in (("quickjson", 1.31), ("textdiff", 0.9)):
        rig.publish(name, levels=[_level(X86[0], 1, "emulated")], gain_over_published=_gain(speed))
    job = running_job(rig, "imaging")
    job.lease.fail(
        "test-command exited with status 1. Its first error:\ntest_resize: assert 3 == 4",
        stage="verify",
    )
    group = {
        "name": "shop/requirements.txt",
        "key": "",
        "build_ids": ["9", "10", "11"],
        "not_sent": [MARKUP],
    }
    left_out = [
        {"title": "six 1.17.0", "result": "skipped", "reason": "it is pure Python"},
        {"title": "textdiff 1.0", "result": "kept", "reason": "ours is held", "build_id": "10"},
    ]
    group |= {"skipped": 1, "left_out": left_out}
    rig.http.post("/api/v1/groups", json=group).raise_for_status()

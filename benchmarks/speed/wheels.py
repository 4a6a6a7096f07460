"""The wheels that are compared, and the environments that they are timed in."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import PROJECTS, source_of

NAMES = ("bitarray", "argon2-cffi-bindings", "annoy", "hnswlib", "bottleneck")
PUBLISHED = ("bitarray", "argon2-cffi-bindings", "bottleneck")
# Their vector code is chosen at compile time, and their published wheels are for the baseline.
# They were picked before any of them was timed.
COMPILE_TIME = ("george", "aplr", "chroma-hnswlib")
NUMERIC = ("pillow", "scikit-learn", "bottleneck")
PINS = PROJECTS | {
    "aplr": {
        "version": "10.27.0",
        "sha256": "b8fd7c41a266a07eb6d39ccdf04da78eb11466f849ccada43a1a05380803f31d",
    },
    "chroma-hnswlib": {
        "version": "0.7.6",
        "sha256": "4dce282543039681160259d29fcde6151cc9106c6461e0485f57cdccd83059b7",
    },
    "george": {
        "version": "0.4.4",
        "sha256": "dbf5e10aded012a67c48dc52bed5636523552a4ff2775946bad8b9cca9b501e8",
    },
    "pillow": {
        "version": "13.0.0",
        "sha256": "cdcd1ba258178f7356d74170c9a81ba4eab6a5d55748bc402a5a2a6fe6be3510",
    },
    "scikit-learn": {
        "version": "1.9.1",
        "sha256": "629cada3e33e2b9bf376cdc7614a47a4140b8aedc1d836579e359736fbd82977",
    },
    "multidict": {
        "version": "7.3.0",
        "sha256": "585b872616cf8b13fb406ade703174f8adc7787e947e2819ce7558cb6e56ae1c",
    },
    "xxhash": {
        "version": "4.1.0",
        "sha256": "c9b288e4c1f5dae54417bc8a05e6f6daf505783d916b4783f4dd2f2e7d5db486",
    },
}
FOLDER = Path("build/bench").resolve()
WORKLOADS = Path(__file__).resolve().with_name("workloads.py")
WORKLOAD_FILES = [WORKLOADS, *map(WORKLOADS.with_name, ("everyday.py", "numeric.py"))]
# Nothing of the projects' own test set-up is wanted here.
_NO_TESTS = [f"--test-{key}=" for key in ("command", "requires", "extras", "groups", "sources")]


@dataclass(frozen=True)
class Made:
    wheel: Path
    seconds: float
    """Wall-clock time, without the test runs."""


def quietly(*command, **settings):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **settings
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done.stdout


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def compilers_with(flags):
    """CC and CXX that append flags. Setting CFLAGS would drop Python's own -O3."""
    variables = {}
    for variable, compiler in (("CC", "gcc"), ("CXX", "g++")):
        wrapper = (
            FOLDER / "compilers" / flags.replace(" ", "").replace("=", "-") / f"flagged_{compiler}"
        )
        wrapper.parent.mkdir(parents=True, exist_ok=True)
        wrapper.write_text(f'#!/bin/sh\nexec {compiler} "$@" {flags}\n')
        wrapper.chmod(0o755)
        variables[variable] = str(wrapper)
    return variables


def by_pip(source, output, flags=""):
    variables = {**os.environ, **(compilers_with(flags) if flags else {})}
    start = time.monotonic()
    quietly(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--use-pep517",
        "-w",
        emptied(output),
        source,
        env=variables,
    )
    return Made(next(output.glob("*.whl")), time.monotonic() - start)


def by_allwheel(source, output, *flags, cache, runner="host", **variables):
    command = [
        sys.executable,
        "-m",
        "allwheel",
        "build",
        source,
        f"--runner={runner}",
        "-o",
        emptied(output),
    ]
    start = time.monotonic()
    needs = ["--test-requires=numpy"] if any("benchmark-command" in flag for flag in flags) else []
    quietly(
        *command,
        *_NO_TESTS,
        *needs,
        *flags,
        env={**os.environ, "ALLWHEEL_CACHE_DIR": str(cache), **variables},
    )
    seconds, wheel = time.monotonic() - start, next(output.glob("*.whl"))
    stages = report_of(wheel)["seconds"]
    return Made(wheel, seconds - stages.get("verify", 0) - stages.get("emulate", 0))


def report_of(wheel):
    return json.loads(Path(f"{wheel}.report.json").read_text())


def tuned(name, kind, *flags):
    """Timed, and trained, on other inputs than the benchmark's."""
    training = f"--benchmark-command=python {WORKLOADS} {name} train"
    return by_allwheel(
        source_of(name), FOLDER / name / kind, training, *flags, cache=FOLDER / "cache"
    ).wheel


def install(name, kind, wheel=None):
    """Returns the environment's Python. Without `wheel`, the published one is installed."""
    folder = FOLDER / name / f"{kind}-environment"
    quietly("uv", "venv", "--clear", "--python", sys.executable, folder)
    wanted = [wheel] if wheel else ["--only-binary=:all:", f"{name}=={PINS[name]['version']}"]
    quietly("uv", "pip", "install", "--python", folder / "bin/python", "numpy", *wanted)
    return folder / "bin/python"

"""Holds `allwheel plan` against what the benchmarks' packages are known to gain, and times it.

usage: python -m benchmarks.plan      on x86-64, with CPython 3.11

The wheels and sources are downloaded once, into build/bench-plan. It exits with status 1 if an
advice is wrong, or if planning takes too long or too much memory.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.popular import PROJECTS
from benchmarks.speed import page
from benchmarks.speed.wheels import COMPILE_TIME, PINS
from packaging.requirements import Requirement

from allwheel._fetch.index_settings import read_index_settings
from allwheel._fetch.indexes import Indexes
from allwheel._model.target import ANY_LIBC_MINOR, Target, this_python

FOLDER = Path("build/bench-plan").resolve()
MOST_SECONDS, MOST_MEGABYTES = 60, 500
# The best level's speed over the published wheel's, or else the baseline's: docs/measurements.md.
GAINS = {
    "bitarray": 3.16,
    "annoy": 1.99,
    "argon2-cffi-bindings": 1.77,
    "pillow": 1.55,
    "george": 1.47,
    "aplr": 1.34,
    "chroma-hnswlib": 1.29,
    "hnswlib": 1.26,
    "scikit-learn": 1.06,
    "xxhash": 1.02,
    "msgpack": 1.01,
    "multidict": 1.01,
    "simplejson": 1.01,
    "regex": 1.01,
    "lz4": 0.99,
    "ujson": 0.99,
    "bottleneck": 0.97,
}
EXPECTED = {"hnswlib": "build", **dict.fromkeys(COMPILE_TIME, "build"), "numpy": "keep"}


def downloaded(names):
    """Saves each package's source and its wheel for this Python. Returns a lock of them."""
    pins, target = [], Target(this_python(), "x86_64")
    with Indexes(read_index_settings()) as indexes:
        for name in names:
            done = FOLDER / f"{name}.txt"
            if not done.exists():
                wanted = f"{name}=={PINS[name]['version']}" if name in PINS else name
                release = indexes.release(Requirement(wanted), [target.python])
                wheels = {wheel.filename: wheel for wheel in release.wheels}
                best = target.installable(wheels, ANY_LIBC_MINOR)[:1]
                for file in (release.sdist, *map(wheels.get, best)):
                    indexes.download(file, FOLDER / "files")
                done.write_text(f"{name}=={release.version}")
            pins.append(done.read_text())
    lock = FOLDER / "lock.in"
    lock.write_text("\n".join(["--no-index", "--find-links files", *pins]))
    return lock


def planned(lock):
    """The packages' advice, the wall-clock seconds, and the process's use of resources."""
    command, start = [sys.executable, "-m", "allwheel", "plan", "--json", "-r"], time.monotonic()
    with subprocess.Popen([*command, lock], stdout=subprocess.PIPE, cwd=FOLDER) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"allwheel plan failed:\n{output.decode()[-4000:]}")
    return json.loads(output)["packages"], time.monotonic() - start, usage


def is_wrong(package):
    name, advice = package["name"], package["advice"]
    if name in EXPECTED:
        return advice != EXPECTED[name]
    if name not in GAINS:
        return False
    is_portable = package["code"] not in ("no-wheel", "unportable")
    if advice == "build":
        return is_portable and GAINS[name] < 1.03
    return advice == "keep" and GAINS[name] >= 1.1


def main():
    packages, seconds, usage = planned(downloaded(sorted({*PINS, *PROJECTS})))
    rows = [
        [each["name"], GAINS.get(each["name"], ""), each["advice"], each["code"]]
        for each in sorted(packages, key=lambda each: (each["advice"], each["code"]))
    ]
    print(page.table(["Package", "Gain", "Advice", "Code"], rows))
    megabytes, wrong = usage.ru_maxrss / 1024, [each["name"] for each in packages if is_wrong(each)]
    print(
        f"\n{len(packages)} packages in {seconds:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of"
        f" CPU time) and {megabytes:.0f} MB. Wrong advice: {', '.join(wrong) or 'none'}."
    )
    sys.exit(bool(wrong) or seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    main()

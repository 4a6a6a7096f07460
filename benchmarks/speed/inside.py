"""The half of `make bench-tune` that runs in the build image. It prints one line of JSON.

usage: inside.py everyday|vector|twins|application NAME
"""

import json
import sys
from pathlib import Path

from benchmarks.corpus import source_of
from benchmarks.speed.turns import seconds_of
from benchmarks.speed.wheels import FOLDER, WORKLOADS, by_pip, install, quietly

WHEELS = Path("wheels").resolve()
DUELS, ROUNDS = 40, 41


def _ours(name):
    return {
        folder.name: (install(name, folder.name, next(folder.glob("*.whl"))), "")
        for folder in WHEELS.iterdir()
    }


def everyday(name):
    candidates = _ours(name) | {"published": (install(name, "published"), "")}
    return {mode: seconds_of(name, candidates, mode=mode) for mode in ("time", "reshaped")}


def vector(name):
    native = by_pip(source_of(name), FOLDER / name / "native", "-march=native -g0").wheel
    return {
        "time": seconds_of(name, _ours(name) | {"native": (install(name, "native", native), "")})
    }


def _duel(pythons, *arguments):
    times = {python: [] for python in pythons}
    for number in range(ROUNDS):
        for python in pythons[:: -1 if number % 2 else 1]:
            times[python].append(float(quietly(python, *arguments)))
    return list(times.values())


def twins(name):
    """The times of confirming duels between two installs of one wheel."""
    pythons = [install(name, twin) for twin in ("first", "second")]
    return [_duel(pythons, WORKLOADS, name, "brief") for _ in range(DUELS)]


def application(name):
    """An example's times with our wheels and as published, on a seed that it was not tuned on."""
    pythons = []
    for side, wheels in {"ours": list(WHEELS.glob("*.whl")), "published": []}.items():
        python = FOLDER / side / "bin/python"
        quietly("uv", "venv", "--python", sys.executable, FOLDER / side)
        quietly(
            "uv",
            "pip",
            "install",
            "--python",
            python,
            "-r",
            f"examples/{name}/requirements.txt",
            *wheels,
        )
        pythons.append(python)
    return _duel(pythons, f"examples/{name}/app/bench.py", 2)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (everyday, vector, twins, application)}
    print(json.dumps(tasks[sys.argv[1]](sys.argv[2])))

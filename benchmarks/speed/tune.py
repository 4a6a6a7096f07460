"""Measures what tune gains and costs, and rewrites that part of docs/measurements.md.

Run it on an idle x86-64 machine.

Each finished step is kept in build/bench-tune, and is not done again. With names, only those
projects are measured. With the name twins, identical binaries are timed on this machine, with no
build.
"""

import json
import shutil
import sys
import time
import uuid
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.corpus import RESULTS, source_of
from benchmarks.speed import inside, page
from benchmarks.speed.wheels import (
    NAMES,
    PINS,
    WORKLOAD_FILES,
    WORKLOADS,
    by_allwheel,
    emptied,
    quietly,
    report_of,
)

from allwheel._cpu.levels import this_cpu
from allwheel._driver.benchmark.rounds import gain
from allwheel._driver.tune.search import confirms
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.target import Target, this_python
from allwheel._runners.container.runner import resolve_image
from allwheel._runners.container.starting import container_flags
from allwheel._runners.engine import find_engine

EVERYDAY = ("msgpack", "ujson", "simplejson", "multidict", "xxhash", "lz4", "regex")
EXAMPLE = "inbox"
FOLDER = Path("build/bench-tune").resolve()
SHOWN = ["Project", "Against", "Defaults", "`tune`", "Another shape", "Tuned build, s"]


def kept(name, step, measure):
    file = FOLDER / name / f"{step}.json"
    if not file.exists():
        print(f"== {name}: {step}", flush=True)
        result = json.dumps(measure(name), indent=1)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".part").write_text(result)
        file.with_suffix(".part").replace(file)
    return json.loads(file.read_text())


def build(name, kind, *flags):
    """Its wall-clock time has the verification in it, which is of the imports only."""
    source, start = source_of(name, PINS), time.monotonic()
    made = by_allwheel(
        source, FOLDER / name / "wheels" / kind, *flags, cache=FOLDER / "cache", runner="container"
    )
    return {"seconds": time.monotonic() - start, "tuning": report_of(made.wheel)["tuning"]}


def in_the_image(task, name):
    settings, target = load_settings(), Target(this_python(), "x86_64")
    engine, container = find_engine(settings), f"allwheel-bench-{uuid.uuid4()}"
    image = resolve_image(settings.image_for(Configuration(Options()), target.arch), target.arch)
    flags = [f"--name={container}", "--workdir=/bench", *container_flags(settings, online=True)]
    if settings.index_url:
        flags += [
            f"--env={variable}={settings.index_url}"
            for variable in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX")
        ]
    engine.do(
        "create", *flags, image, target.python_in_image, "-m", "benchmarks.speed.inside", task, name
    )
    try:
        folders = {
            "/bench/benchmarks": Path("benchmarks"),
            "/bench/wheels": FOLDER / name / "wheels",
            "/bench/examples": Path("examples"),
            f"/bench/{RESULTS}/sources": RESULTS / "sources",
        }
        engine.copy_in(container, folders, FOLDER)
        return json.loads(quietly(engine.name, "start", "--attach", container).splitlines()[-1])
    finally:
        engine.ask("rm", "--force", container)


def lowest_and_top():
    """The search is on the top level alone, so those between would only make the run longer."""
    levels = this_cpu().levels
    return [f"--levels={level.name}" for level in (levels[0], levels[-1])]


def tuned(name):
    workload = emptied(FOLDER / "workload")
    for file in WORKLOAD_FILES:
        (workload / file.name).write_bytes(file.read_bytes())
    command = f"--benchmark-command=python {WORKLOADS.name} {name} train"
    return build(name, "tune", "--tune", f"--workload={workload}", command, *lowest_and_top())


def untuned(name):
    return build(name, "default")


def timed(name):
    return in_the_image("everyday" if name in EVERYDAY else "vector", name)


def measure(name):
    return {
        "tune": kept(name, "tune", tuned),
        "default": kept(name, "default", untuned),
        **kept(name, "times", timed),
    }


def tuned_application(name):
    # The command writes its copy of the requirements beside them, and finds earlier wheels.
    example = shutil.copytree(Path("examples", name), FOLDER / name / "example", dirs_exist_ok=True)
    flags = [
        "--workload=app",
        "--benchmark-command=python bench.py",
        "--tune",
        "--runner=container",
        "--json",
    ]
    command = [
        sys.executable,
        "-m",
        "allwheel",
        "build",
        "-r",
        "requirements.txt",
        *flags,
        *lowest_and_top(),
    ]
    result = json.loads(quietly(*command, "--no-find-tests", cwd=example))
    chosen = emptied(FOLDER / name / "wheels")
    for package in result["packages"]:
        for wheel in package["wheels"] if package["result"] == "built" else []:
            shutil.copy(example / "wheelhouse" / wheel["filename"], chosen)
    return result


def application():
    """The gain that the command states, the one that a separate timing finds, and its searches."""
    stated = kept(EXAMPLE, "tune", tuned_application)["application"]["together"]
    times = kept(EXAMPLE, "times", partial(in_the_image, "application"))
    searches = [
        report_of(wheel)["tuning"] for wheel in (FOLDER / EXAMPLE).glob("example/wheelhouse/*.whl")
    ]
    return stated["ratio"] if stated else 1, gain(*_by_round(times)).ratio, searches


def _by_round(duel):
    return (dict(enumerate(times)) for times in duel)


def speeds(projects, names, ours, reference, mode="time"):
    return [projects[name][mode][reference] / projects[name][mode][ours] for name in names]


def false_gains(duels):
    count = sum(confirms(*_by_round(duel)) for duel in duels)
    return f"Identical binaries showed a gain in {count} of {len(duels)} timings."


def summary(projects, duels, stated, apart):
    published = geometric_mean(speeds(projects, EVERYDAY, "tune", "published"))
    native = geometric_mean(speeds(projects, NAMES, "tune", "native"))
    return (
        f"The mean with `tune` is {published:.2f} against the published wheels, and {native:.2f}"
        f" against native. The example application runs {stated:.2f} times as fast, or {apart:.2f}"
        f" in a separate timing. {false_gains(duels)}"
    )


def by_project(projects):
    rows = []
    for name, each in projects.items():
        reference, tuning = "published" if name in EVERYDAY else "native", each["tune"]["tuning"]
        columns = [("default", "time"), ("tune", "time"), ("tune", "reshaped")]
        ratios = [
            f"{each[mode][reference] / each[mode][ours]:.2f}" if mode in each else ""
            for ours, mode in columns
        ]
        seconds = (tuning["seconds"], each["tune"]["seconds"])
        rows.append(
            [name, reference, *ratios, "+".join(tuning["shipped"]) or "none", *map(round, seconds)]
        )
    speed = ["Against", "Defaults", "`tune`", "Another shape", "Winner"]
    return ["Project", *speed, "Search, s", "Tuned build, s"], rows


def main(names):
    if names == ["twins"]:
        print(false_gains(inside.twins("xxhash")))
        return
    projects = {name: measure(name) for name in names or (*EVERYDAY, *NAMES)}
    head, rows = by_project(projects)
    print(page.table(head, rows))
    if names:
        return
    duels, cpu = kept("xxhash", "twins", partial(in_the_image, "twins")), this_cpu()
    machine = f"Measured on {cpu.model} ({cpu.levels[-1].name}), CPython {this_python()}."
    stated, apart, searches = application()
    searches += [each["tune"]["tuning"] for each in projects.values()]
    longest = max(each["seconds"] / each["budget"] for each in searches)
    means = summary(projects, duels, stated, apart)
    print(means, f"The longest search took {longest:.0%} of its budget.")
    page.replace_section("tune", "\n\n".join([machine, page.select(head, rows, SHOWN), means]))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Measures what tune gains and costs, and rewrites the tables of docs/tuning.md. Run it on an idle x86-64 machine.

Each finished step is kept in build/bench-tune, and is not done again. With names, only those projects are measured.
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
from benchmarks.speed import page
from benchmarks.speed.wheels import NAMES, PINS, WORKLOADS, by_allwheel, emptied, quietly, report_of

from allwheel._cpu.levels import this_cpu
from allwheel._driver.build.timing import gain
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
PAGE = Path("docs/tuning.md")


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
    for file in (WORKLOADS, WORKLOADS.with_name("everyday.py")):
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
    # The command writes its copy of the requirements beside them, and finds what an earlier run has built.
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
    """The gain that the one command states, the one that a separate timing finds, and its searches."""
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


def summary(projects, duels, stated, apart, searches):
    tuned = speeds(projects, EVERYDAY, "tune", "published")
    reshaped = speeds(projects, EVERYDAY, "tune", "published", "reshaped")
    claims = sum(confirms(*_by_round(duel)) for duel in duels)
    searches = searches + [each["tune"]["tuning"] for each in projects.values()]
    default, native = (
        speeds(projects, EVERYDAY, "default", "published"),
        speeds(projects, NAMES, "tune", "native"),
    )
    rows = [
        (
            "Everyday, defaults",
            "the published wheel, mean",
            geometric_mean(default),
            "at least 0.98",
        ),
        ("Everyday, `tune`", "the published wheel, mean", geometric_mean(tuned), "at least 1.10"),
        ("Everyday, `tune`", "the published wheel, worst", min(tuned), "at least 0.97"),
        (
            "Everyday, `tune`, data of another shape",
            "the published wheel, mean",
            geometric_mean(reshaped),
            "",
        ),
        ("Vector loops, `tune`", "`-march=native`, mean", geometric_mean(native), "at least 1.15"),
        (
            "The example application, as its table says",
            "the published wheels",
            stated,
            "at least 1.10",
        ),
        ("The example application, timed apart", "the published wheels", apart, "the same"),
        (
            "Gains confirmed between identical binaries",
            f"{len(duels)} timings",
            claims,
            "at most 3",
        ),
        (
            "The longest search",
            "its budget",
            max(each["seconds"] / each["budget"] for each in searches),
            "at most 1",
        ),
    ]
    return page.table(
        ["What", "Against", "Measured", "Aim"],
        [(*row[:2], f"{row[2]:.3g}", row[3]) for row in rows],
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
    return page.table(["Project", *speed, "Search, s", "Tuned build, s"], rows)


def main(names):
    projects = {name: measure(name) for name in names or (*EVERYDAY, *NAMES)}
    if names:
        print(by_project(projects))
        return
    duels, cpu = kept("xxhash", "twins", partial(in_the_image, "twins")), this_cpu()
    machine = f"Measured on {cpu.model} ({cpu.levels[-1].name}), CPython {this_python()}."
    text = "\n\n".join([machine, summary(projects, duels, *application()), by_project(projects)])
    print(text)
    page.replace_section("tune", text, PAGE)


if __name__ == "__main__":
    main(sys.argv[1:])

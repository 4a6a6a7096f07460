"""Builds much-used packages by name in the container, and prints a table of their verdicts.

usage: python -m benchmarks.popular [--again] [NAME ...]

What has a verdict is not built again, so a run that was stopped goes on where it was. --again
builds anew.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
import zipfile
from collections import Counter
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import KEEP_PUBLISHED
from allwheel._model.report import Report
from allwheel._model.verdict import count_of_tests
from allwheel._source.config.recipes import OURS

RESULTS = Path("build/popular")
PROJECTS = """
    aiohttp asyncpg brotli cffi charset-normalizer fonttools frozenlist greenlet httptools
    kiwisolver lxml lz4 markupsafe msgpack multidict numpy orjson pillow psutil psycopg2 pynacl
    pyodbc pyyaml pyzmq regex shapely simplejson ujson wrapt xxhash yarl zstandard
""".split()  # noqa: SIM905
# Their own flags rule out the baseline, so their lowest level is the next.
HAVE_A_FLOOR = {"lxml", "numpy"}
WANTED_FIT, MOST_RECIPES = 25, 14


def build(name):
    """Returns what `allwheel build --json` printed, and the seconds."""
    output, levels = RESULTS / name, this_cpu().levels
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    command = [
        sys.executable,
        "-m",
        "allwheel",
        "build",
        name,
        "--runner=container",
        f"--output={output}",
    ]
    command += [
        f"--levels={level.name}" for level in (levels[1 if name in HAVE_A_FLOOR else 0], levels[-1])
    ]
    start = time.monotonic()
    with (output / "build.log").open("wb") as log:
        done = subprocess.run(
            [*command, "--json", "--verbose"], stdout=subprocess.PIPE, stderr=log, check=False
        )
    if not done.stdout:
        sys.exit(
            f"The build of {name} was interrupted. See {output / 'build.log'}, and run this again."
        )
    return {**json.loads(done.stdout), "seconds": round(time.monotonic() - start)}


def outcome_of(result):
    if failure := result["failure"]:
        return "kept" if failure["code"] == KEEP_PUBLISHED else "FAILED"
    return result["reports"][0]["verdict"]


def result_of(name, again):
    kept = RESULTS / f"{name}.json"
    if again or not kept.exists() or outcome_of(json.loads(kept.read_text())) == "FAILED":
        kept.write_text(json.dumps(build(name)))
    return json.loads(kept.read_text())


def share_with_variants(report, wheel):
    """Of the bytes of the lowest level's binaries, bundled libraries included."""
    with zipfile.ZipFile(wheel) as archive:
        sizes = [
            (
                bool(each.variants),
                archive.getinfo(each.variants.get(report.levels[0].name, each.path)).file_size,
            )
            for each in report.binaries
        ]
    return sum(size for has_variants, size in sizes if has_variants) / sum(
        size for _, size in sizes
    )


def row_of(name, result):
    recipe = "yes" if (OURS / f"{name}.toml").exists() else ""
    if failure := result["failure"]:
        return [
            name,
            outcome_of(result),
            recipe,
            " ".join(failure["cause"].split())[:400],
            "",
            "",
            "",
        ]
    report = Report.model_validate(result["reports"][0])
    standing = dict.fromkeys(each.code for each in report.findings if each.stands)
    accepted = dict.fromkeys(f"`{each.code}`" for each in report.findings if each.accepted_by)
    return [
        f"{name} {report.version}",
        " for ".join(filter(None, [report.verdict, ", ".join(standing)])),
        recipe,
        count_of_tests(report),
        f"{share_with_variants(report, result['wheels'][0]):.0%}",
        ", ".join(accepted),
        "yes" if report.system_packages else "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true")
    parser.add_argument("names", nargs="*", metavar="NAME")
    arguments = parser.parse_args()
    head = [
        "Project",
        "Verdict",
        "Recipe",
        "Tests",
        "Code with variants",
        "Accepted",
        "Debian's packages",
        "Seconds",
    ]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|", flush=True)
    outcomes, recipes = Counter(), 0
    for name in arguments.names or PROJECTS:
        result = result_of(name, arguments.again)
        row = row_of(name, result)
        outcomes[outcome_of(result)] += 1
        recipes += bool(row[2])
        print(f"| {' | '.join(row)} | {result['seconds']} |", flush=True)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    print(f"\n{counts}; {recipes} have a recipe. Wheels and logs are in {RESULTS}")
    is_short = not arguments.names and (outcomes["fit"] < WANTED_FIT or recipes > MOST_RECIPES)
    sys.exit(bool(outcomes["FAILED"]) or is_short)


if __name__ == "__main__":
    main()

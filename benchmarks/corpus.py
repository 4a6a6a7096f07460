"""Builds the real projects of corpus.toml, and prints a table of how each fared.

usage: python -m benchmarks.corpus [--runner host|container] [--level LEVEL ...] [NAME ...]
"""

import argparse
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

PROJECTS = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text())
RESULTS = Path("build/corpus")


def source_of(name, projects=PROJECTS):
    """A git URL, or the downloaded and checked source distribution."""
    project = projects[name]
    if "git" in project:
        return project["git"]
    folder = RESULTS / "sources" / name
    if not any(folder.glob("*.tar.gz")):
        from packaging.requirements import Requirement

        from allwheel._fetch.index_settings import read_index_settings
        from allwheel._fetch.indexes import Indexes
        from allwheel._fetch.sources import download_sdist

        with Indexes(read_index_settings()) as indexes:
            release = indexes.release(Requirement(f"{name}=={project['version']}"))
            download_sdist(indexes, release, folder)
    (archive,) = folder.glob("*.tar.gz")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != project["sha256"]:
        sys.exit(f"{archive} does not have its pinned hash. Delete it and run this again.")
    return str(archive.resolve())


def flags_of(options):
    """An empty list becomes an empty flag, which clears the project's own setting."""
    listed = {
        key: (value or [""]) if isinstance(value, list) else [value]
        for key, value in options.items()
    }
    return [f"--{key}={value}" for key, values in listed.items() for value in values]


def build(name, runner, more=()):
    """Returns the report, or else the error."""
    output = RESULTS / runner / name
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    flags = [
        f"--runner={runner}",
        f"--output={output}",
        "--verbose",
        *flags_of(PROJECTS[name]["options"]),
        *more,
    ]
    log = output / "build.log"
    with log.open("wb") as file:
        command = [sys.executable, "-m", "allwheel", "build", source_of(name), *flags]
        failed = subprocess.run(
            command, stdout=file, stderr=subprocess.STDOUT, check=False
        ).returncode
    if failed:
        return None, log.read_text(errors="replace").rpartition("\nError: ")[2]
    return json.loads(next(output.glob("*.report.json")).read_text()), ""


def follow_advice(name, runner, error):
    """Tries each fix that the error suggests."""
    fixes = [shlex.split(line.rpartition(": ")[2]) for line in error.splitlines() if ": --" in line]
    works = fixes and all(build(name, runner, fix)[0] for fix in fixes)
    return (
        bool(works),
        f"refused; its {len(fixes)} suggested fixes {'work' if works else 'DO NOT ALL WORK'}",
    )


def judge(name, runner, levels):
    """Whether the project did as expected, and its cell of the table."""
    project = PROJECTS[name]
    if runner == "host" and "before-all" in project["options"]:
        return True, "not run: it installs a system library"
    report, error = build(name, runner, [f"--levels={level}" for level in levels])
    if project.get("refused"):
        return follow_advice(name, runner, error)
    if not report:
        return False, f"FAILED: {error.partition(chr(10))[0][:200]}"
    counts = {level["native"]["passed"] for level in report["levels"]}
    is_right = counts == {project["passed"]} if "passed" in project else True
    counted = "/".join(f"{count:,}" for count in sorted(counts - {None}))
    emulated = [level for level in report["levels"] if level["emulated"]["outcome"] != "not run"]
    proofs = ", ".join(
        f"{level['name'].split('_', 2)[-1]} {level['emulated']['outcome']}" for level in emulated
    )
    passed = f"{counted} passed" if counted else "passed"
    return (
        is_right,
        (
            f"{passed}{'' if is_right else ' (WRONG COUNT)'} on {len(report['levels'])} levels;"
            f" {proofs}"
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runner", choices=["host", "container"], default="container")
    parser.add_argument(
        "--level", action="append", default=[], help="by default, all that this machine runs"
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    arguments = parser.parse_args()
    print(
        f"| Project | Kind | {arguments.runner}: natively; under emulation | Seconds"
        " |\n|---|---|---|---|",
        flush=True,
    )
    all_right = True
    for name in arguments.names or PROJECTS:
        start = time.monotonic()
        is_right, cell = judge(name, arguments.runner, arguments.level)
        project, seconds = PROJECTS[name], time.monotonic() - start
        print(
            f"| {name} {project['version']} | {project['kind']} | {cell} | {seconds:.0f} |",
            flush=True,
        )
        all_right &= is_right
    print(f"\nWheels, reports and logs are in {RESULTS / arguments.runner}")
    sys.exit(not all_right)


if __name__ == "__main__":
    main()

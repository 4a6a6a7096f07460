"""Builds a wheel again from its statement, and compares the files."""

import hashlib
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from allwheel._cpu.levels import in_order
from allwheel._errors import InputError
from allwheel._fetch.sources import Fetched
from allwheel._pipeline.inputs import Job, note
from allwheel._pipeline.local_build import build_locally
from allwheel._pipeline.results import file_facts
from allwheel._provenance.statement import Parameters
from allwheel._runners.monitor import Listener
from allwheel._runners.redaction import MASK
from allwheel._source.planner import LevelChoice

# Once the levels are chosen, these shape a wheel only through its profile.
_FOR_PROFILES = (
    "before-test",
    "test-command",
    "test-requires",
    "accept-failure",
    "benchmark-command",
    "benchmark-requires",
    "workload",
)


def options_to_repeat(
    recorded: Parameters, reported: dict[str, Any], given: dict[str, Any]
) -> dict[str, Any]:
    """The options that lead straight to what the build resolved and chose.

    `given` must have those that the statement masks.
    """
    options = recorded.given | {
        "python": [recorded.python],
        "archs": [recorded.arch],
        "image": reported["image"] or "",
        "pins": recorded.options.get("pins", []) + reported["build_requirements"],
        "compare-command": "",
        "pgo": recorded.options.get("pgo", False),
        "tune": False,
        "tune-percent": "",
        "reorder-math": False,
        "rebuild": True,
    }
    if levers := reported["tuning"]:
        options |= {"pgo": "pgo" in levers, "tuning": [each for each in levers if each != "pgo"]}
    options |= given
    if not options["pgo"]:
        # No tests run, but some tuning is refused if they are turned off.
        options |= dict.fromkeys(_FOR_PROFILES, "") | {"find-tests": True}
    if lacking := [f"--{key}" for key in options if MASK in str(options[key]) and key not in given]:
        raise InputError(
            f"The statement leaves out what may be secret. Give the build's {', '.join(lacking)}."
        )
    return options


def differences_of_rebuild(
    wheel: Path,
    recorded: Parameters,
    reported: dict[str, Any],
    source: Fetched,
    runner: str,
    listener: Listener,
) -> list[str]:
    """The files that only the wheel or only its rebuild has, or whose contents or modes differ."""

    def as_recorded(job: Job) -> Job:
        shipped = in_order(recorded.levels["shipped"] - reported["levels_pruned"].keys())
        untested = in_order(recorded.levels["untested"])
        for level in {*job.levels.left_out, *job.levels.untested} & {*shipped} - {*untested}:
            raise InputError(f"The build ran {level.name} code. Rebuild on a CPU that has it.")
        job = replace(
            job,
            levels=LevelChoice(shipped, untested),
            build_tag=recorded.build_tag,
            reference=job.reference if "published" in recorded.files else None,
            is_tested=False,
        )
        files = {"source": job.source, "published": job.reference, "workload": job.workload}
        for name, sha256 in recorded.files.items():
            is_needed, file = job.options.pgo or name != "workload", files[name]
            if not is_needed or (file and file_facts(file).sha256 == sha256):
                continue
            problem = f"The {name} file is not the one with SHA-256 {sha256}."
            if name != "source" or not (source.contents or source.origin):
                raise InputError(f"{problem} Check --source, --workload and pip's index.")
            listener(note(f"{problem} A folder's differs even by the times of its files."))
        return job

    with tempfile.TemporaryDirectory(prefix="allwheel-") as output:
        (report,) = build_locally(
            source.archive,
            source.options,
            runner,
            Path(output),
            listener,
            published=source.published,
            adjust=as_recorded,
        )
        if report.image_id != reported["image_id"]:
            listener(note(f"The build's image had another id: {reported['image_id']}"))
        again = Path(output, report.wheel.filename)
        return sorted({name for name, *_ in _files_in(wheel) ^ _files_in(again)})


def _files_in(wheel: Path) -> set[tuple[str, int, bytes]]:
    with zipfile.ZipFile(wheel) as archive:
        return {
            (each.filename, each.external_attr, hashlib.sha256(archive.read(each)).digest())
            for each in archive.infolist()
        }

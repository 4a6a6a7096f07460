"""`allwheel check`: audits any wheel, runs it on emulated old CPUs, and says whether it is portable."""

import platform
import re
import shutil
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import Literal

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from pydantic import BaseModel, TypeAdapter, ValidationError

from allwheel._cpu.instructions import describe_fault
from allwheel._cpu.levels import ARCHS, levels_of
from allwheel._driver.elf import is_loadable
from allwheel._driver.verify.emulation import DEPENDENCY_LIMIT
from allwheel._errors import InputError
from allwheel._model.events import Listener
from allwheel._model.manifest import read_manifest
from allwheel._model.options import Options
from allwheel._model.settings import load_settings
from allwheel._pipeline.verification import run_in_testbed
from allwheel._runners import choose_runner
from allwheel._runners.base import Request
from allwheel._runners.host import this_python
from allwheel._runners.monitor import Monitor
from allwheel._runners.plans import testing_plan
from allwheel._source.selection import LevelChoice, wheel_covers
from allwheel._wheel.audit import Finding, audit
from allwheel._wheel.handover import ShippedBinary

# The verdict rests on the tests, so they get longer than in a build.
_TEST_SECONDS = 1800
Verdict = Literal["portable", "not portable", "unproven"]


class EmulatedRun(BaseModel):
    level: str
    cpu: str
    outcome: Literal["tested", "imported", "not run", "failed"]
    note: str = ""
    instruction: str = ""


class Evidence(BaseModel):
    file: str
    level: str
    features_above_level: dict[str, str]
    checks_cpu: bool


class CheckReport(BaseModel):
    schema_version: Literal[1] = 1
    wheel: str
    verdict: Verdict
    reason: str
    lowest_cpu: str | None
    """The oldest emulated CPU that it ran on."""
    runs: list[EmulatedRun]
    audit: list[Evidence]


def check_wheel(wheel: Path, options: Options, runner_choice: str, listener: Listener) -> CheckReport:
    arch, python = _target_of(wheel)
    try:
        with zipfile.ZipFile(wheel) as archive:
            manifest = read_manifest(archive)
            present = _ordinary_binaries(archive, arch)
            binaries = manifest.binaries if manifest else present
            # The manifest only says which level to hold a file to. Forwarders, and what it omits, get the baseline.
            described = {file for each in binaries for file in each.variants.values() or [each.path]}
            others = [each for each in present if each.path not in described]
            findings = [finding for finding in audit(archive, [*binaries, *others]) if finding.above]
    except (zipfile.BadZipFile, KeyError, ValidationError) as error:
        raise InputError(f"{wheel.name} is damaged ({str(error)[:200]}). Download or build it again.") from None

    can_run = bool(binaries) and (runner_choice == "container" or arch == platform.machine())
    runs = _emulate(wheel, binaries, options, arch, python, runner_choice, listener) if can_run else []
    baseline = levels_of(arch)[0].name
    if manifest and manifest.levels[0] != baseline:
        verdict: Verdict = "not portable"
        reason = f"Its lowest level is {manifest.levels[0]}. On an older CPU, its import raises ImportError."
    else:
        verdict, reason = _judge(runs, findings)
    return CheckReport(
        wheel=wheel.name,
        verdict=verdict,
        reason=reason,
        lowest_cpu=next((run.cpu for run in runs if run.outcome in ("tested", "imported")), None),
        runs=runs,
        audit=[
            Evidence(file=each.file, level=each.level.name, features_above_level=each.above, checks_cpu=each.checks_cpu)
            for each in findings
        ],
    )


def _judge(runs: list[EmulatedRun], findings: list[Finding]) -> tuple[Verdict, str]:
    for run in runs:
        if run.outcome == "failed":
            return "not portable", f"{run.note[:1].upper()}{run.note[1:].rstrip('.')}."
    if not findings:
        return "portable", "No binary holds an instruction above its level."
    # An older CPU is excused only if a dependency does not run there either.
    tested = next((run for run in runs if run.outcome == "tested"), None)
    if tested and all(run.note.endswith(DEPENDENCY_LIMIT) for run in runs[: runs.index(tested)]):
        return "portable", f"It holds instructions above the baseline, but its tests pass on an emulated {tested.cpu}."
    advice = "Give it a --test-command" if runs else "Install QEMU, and give it a --test-command"
    return "unproven", f"{findings[0]}, and no emulated tests show that they are guarded. {advice} that passes."


def _target_of(wheel: Path) -> tuple[str, str]:
    """Its architecture, and a Python that can install it."""
    try:
        tags = parse_wheel_filename(wheel.name)[3]
    except InvalidWheelFilename as error:
        raise InputError(f"{error}. Give a .whl file with its original name.") from None
    platforms = " ".join(tag.platform for tag in tags)
    arch = platform.machine() if platforms == "any" else next((each for each in ARCHS if each in platforms), None)
    if not arch or not re.search(r"any|(?<!musl)linux", platforms):
        raise InputError(f"{wheel.name} is not for glibc Linux on {' or '.join(ARCHS)}. Check a manylinux wheel.")
    versions = sorted(re.findall(r"cp3(\d+t?)\b", " ".join(f"{tag.abi} {tag.interpreter}" for tag in tags)))
    return arch, this_python() if not versions or wheel_covers(wheel.name, this_python()) else f"3.{versions[-1]}"


def _ordinary_binaries(archive: zipfile.ZipFile, arch: str) -> list[ShippedBinary]:
    binaries = []
    for name in archive.namelist():
        with archive.open(name) as file:
            if not is_loadable(file.read(20), arch):
                continue
        is_module = re.search(r"(^|/)(\w+\.(cpython-[\w-]+|abi3t?)|(?!lib)\w+)\.so$", name)
        kind = (
            "grafted" if ".libs/" in name else "module" if is_module else "library" if ".so" in name else "executable"
        )
        binaries.append(ShippedBinary.model_validate({"path": name, "kind": kind, "level": levels_of(arch)[0].name}))
    return binaries


def _emulate(
    wheel: Path,
    binaries: list[ShippedBinary],
    options: Options,
    arch: str,
    python: str,
    runner: str,
    listener: Listener,
) -> list[EmulatedRun]:
    settings = load_settings()
    if "emulation_seconds" not in settings.model_fields_set:
        settings = settings.model_copy(update={"emulation_seconds": _TEST_SECONDS})
    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        workdir = Path(folder)
        request = Request(options, python, arch, None, workdir, Monitor(listener, settings, threading.Event(), arch))
        project = _gather(options.test_sources, workdir / "source")
        with choose_runner(runner, settings).session(request) as session:
            session.stage(project, testing_plan(request, session, LevelChoice(levels_of(arch)), settings))
            result = run_in_testbed(session, wheel, binaries, workdir, "check")
    runs = TypeAdapter(list[EmulatedRun]).validate_python(result)
    for run in runs:
        run.note += f" on {describe_fault(arch, run.instruction)}" if run.instruction else ""
    return runs


def _gather(names: tuple[str, ...], project: Path) -> Path:
    project.mkdir()
    for name in names:
        if not Path(name).exists():
            raise InputError(f"--test-sources names {name!r}, which is not in the current folder. Correct the path.")
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        if Path(name).is_dir():
            shutil.copytree(name, project / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        else:
            shutil.copy(name, project / name)
    return project

"""`allwheel check`: audits any wheel, runs it on emulated old CPUs, and says whether it is portable."""

import shutil
import tempfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from allwheel._cpu.instructions import describe_fault
from allwheel._cpu.levels import levels_of
from allwheel._driver.protocol import Binary, Event, Portability, Trial
from allwheel._errors import InputError, NoAnswerError
from allwheel._model.findings import Weighed
from allwheel._model.manifest import read_manifest
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.target import Target
from allwheel._pipeline.portability import Verdict, judge
from allwheel._pipeline.verification import fill_inbox
from allwheel._runners import Runner, choose_runner
from allwheel._runners.base import Request
from allwheel._runners.monitor import Listener, Monitor
from allwheel._runners.plans import verify_plan
from allwheel._source.planner import LevelChoice
from allwheel._wheel.audit import Audited, audit
from allwheel._wheel.foreign import binaries_in, target_of

# The verdict rests on the tests, so they get longer than in a build.
_TEST_SECONDS = 1800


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
    findings: list[Weighed]
    lowest_cpu: str | None
    """The oldest emulated CPU that it ran on."""
    runs: list[Trial]
    not_run: str = ""
    """Why the wheel was only audited, and how to have it run."""
    audit: list[Evidence]


def check_wheel(
    wheel: Path, options: Options, runner_choice: str, listener: Listener
) -> CheckReport:
    target = target_of(wheel)
    try:
        with zipfile.ZipFile(wheel) as archive:
            manifest = read_manifest(archive)
            present = binaries_in(archive, target.arch)
            binaries = manifest.binaries if manifest else present
            # The manifest only says which level to hold a file to. Forwarders, and what it omits, get the baseline.
            described = {
                file for each in binaries for file in each.variants.values() or [each.path]
            }
            others = [each for each in present if each.path not in described]
            # A forwarder's own CPU check guards nothing else.
            audited = [
                *audit(archive, binaries),
                *(each for each in audit(archive, others) if each.above),
            ]
    except (zipfile.BadZipFile, KeyError, ValidationError) as error:
        raise InputError(
            f"{wheel.name} is damaged ({str(error)[:200]}). Download or build it again."
        ) from None

    findings = [finding for finding in audited if finding.above]
    runner, not_run = (
        _runner_for(target, runner_choice) if binaries else (None, "It has no compiled code.")
    )
    shown = (
        _emulate(wheel, binaries, findings, options, target, runner, listener)
        if runner
        else Portability()
    )
    runs = shown.trials
    verdict, reason, weighed = judge(shown, audited, Configuration(options).acceptances)
    if manifest and manifest.levels[0] != levels_of(target.arch)[0].name:
        verdict = "not portable"
        reason = (
            f"Its lowest level is {manifest.levels[0]}. On an older CPU, its import raises"
            " ImportError."
        )
    return CheckReport(
        wheel=wheel.name,
        verdict=verdict,
        reason=reason,
        findings=weighed,
        lowest_cpu=next((run.cpu for run in runs if run.outcome in ("tested", "imported")), None),
        runs=runs,
        not_run=not_run,
        audit=[
            Evidence(
                file=each.file,
                level=each.level.name,
                features_above_level=each.above,
                checks_cpu=each.checks_cpu,
            )
            for each in findings
        ],
    )


def _runner_for(target: Target, choice: str) -> tuple[Runner | None, str]:
    """Where the wheel's code runs, or else why it does not. It may be a stranger's, so auto never takes the host."""
    if target.is_emulated and choice != "container":
        return (
            None,
            f"It is for {target.arch}. Use --runner container, if this machine can emulate that.",
        )
    try:
        return choose_runner("host" if choice == "host" else "container", load_settings()), ""
    except NoAnswerError as error:
        if choice == "container":
            raise
        return None, str(error)


def _emulate(
    wheel: Path,
    binaries: list[Binary],
    findings: list[Audited],
    options: Options,
    target: Target,
    runner: Runner,
    listener: Listener,
) -> Portability:
    settings = load_settings()
    if "emulation_seconds" not in settings.model_fields_set:
        settings = settings.model_copy(update={"emulation_seconds": _TEST_SECONDS})
    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        workdir = Path(folder)
        monitor = Monitor(listener, settings, threading.Event(), target.arch)
        request = Request(Configuration(options), target, None, workdir, monitor)
        project = _gather(options.test_sources, workdir / "source")
        listener(
            Event(
                "note",
                "prepare",
                text=f"Installing the wheel and running its code, in {runner.description}.",
            )
        )
        with runner.session(request) as session:
            plan = verify_plan(request, session, LevelChoice(levels_of(target.arch)), settings)
            session.stage(project, plan.workspace)
            session.set_up_tests(fill_inbox(workdir, plan, wheel, binaries, findings))
            shown = session.test("check", Portability)
    trials = []
    for run in shown.trials:
        fault = f" on {describe_fault(target.arch, run.instruction)}" if run.instruction else ""
        trials.append(replace(run, note=monitor.redact(run.note) + fault))
    return replace(shown, trials=trials)


def _gather(names: tuple[str, ...], project: Path) -> Path:
    project.mkdir()
    for name in names:
        if not Path(name).exists():
            raise InputError(
                f"--test-sources names {name!r}, which is not in the current folder. Correct the"
                " path."
            )
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        if Path(name).is_dir():
            shutil.copytree(name, project / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        else:
            shutil.copy(name, project / name)
    return project

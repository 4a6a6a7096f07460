"""`allwheel check`: audits any wheel, runs it on emulated old CPUs, and says if it is portable."""

import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from allwheel._cpu.instructions import describe_fault
from allwheel._cpu.levels import level_named, levels_of
from allwheel._driver.protocol import Binary, LoadEvidence, Portability, Trial
from allwheel._errors import InputError, NoAnswerError
from allwheel._model.findings import Acceptor, Weighed, verdict_of, weigh
from allwheel._model.manifest import read_manifest
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.target import Target
from allwheel._pipeline.evidence import weigh_audit
from allwheel._pipeline.inputs import note, standalone_request
from allwheel._pipeline.verification import fill_inbox
from allwheel._runners import Runner, choose_runner
from allwheel._runners.monitor import Listener
from allwheel._runners.plans import verify_plan
from allwheel._source.planner import LevelChoice
from allwheel._wheel.audit import Audited, audit
from allwheel._wheel.foreign import binaries_in, target_of

# The verdict rests on the tests, so they get longer than in a build.
_TEST_SECONDS = 1800
PortabilityVerdict = Literal["portable", "not portable", "unproven"]


class AuditEntry(BaseModel):
    """A file that holds instructions above its level."""

    file: str
    level: str
    features_above_level: dict[str, str]
    checks_cpu: bool


class CheckReport(BaseModel):
    """What `allwheel check --json` prints."""

    schema_version: Literal[1] = 1
    wheel: str
    verdict: PortabilityVerdict
    reason: str
    findings: list[Weighed]
    lowest_cpu: str | None
    """The oldest emulated CPU that it ran on."""
    runs: list[Trial]
    not_run: str = ""
    """Why the wheel was only audited, and how to have it run."""
    audit: list[AuditEntry]


def check_wheel(
    wheel: Path, options: Options, runner_choice: str, listener: Listener
) -> CheckReport:
    target = target_of(wheel)
    try:
        with zipfile.ZipFile(wheel) as archive:
            manifest = read_manifest(archive)
            present = binaries_in(archive, target.arch)
            # The manifest only says which level to hold a file to. Forwarders, and files that it
            # omits, are held to the baseline.
            binaries = manifest.binaries if manifest else present
            described = {
                file for each in binaries for file in each.variants.values() or [each.path]
            }
            others = audit(archive, [each for each in present if each.path not in described])
            # A forwarder's own CPU check guards nothing else.
            audited = [*audit(archive, binaries), *(each for each in others if each.above)]
    except (zipfile.BadZipFile, KeyError, ValidationError) as error:
        raise InputError(
            f"{wheel.name} is damaged ({str(error)[:200]}). Download or build it again."
        ) from None

    doubted = [each for each in audited if each.above]
    shown, not_run = Portability(), "It has no compiled code."
    if binaries:
        runner, not_run = _runner_for(target, runner_choice)
        if runner:
            shown = _emulate(wheel, binaries, doubted, options, target, runner, listener)
    verdict, reason, findings = judge(shown, audited, Configuration(options).acceptances)
    passed_on = (run.cpu for run in shown.trials if run.outcome in ("tested", "imported"))
    if manifest and manifest.levels[0] != levels_of(target.arch)[0].name:
        verdict = "not portable"
        reason = (
            f"Its lowest level is {manifest.levels[0]}. "
            "On an older CPU, its import raises ImportError."
        )
    return CheckReport(
        wheel=wheel.name,
        verdict=verdict,
        reason=reason,
        findings=findings,
        lowest_cpu=next(passed_on, None),
        runs=shown.trials,
        not_run=not_run,
        audit=[
            AuditEntry(
                file=each.file,
                level=each.level.name,
                features_above_level=each.above,
                checks_cpu=each.checks_cpu,
            )
            for each in doubted
        ],
    )


def _runner_for(target: Target, choice: str) -> tuple[Runner | None, str]:
    """Where the wheel's code runs, or why it does not. It may be a stranger's, so `auto` never
    takes the host.
    """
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
    doubted: list[Audited],
    options: Options,
    target: Target,
    runner: Runner,
    listener: Listener,
) -> Portability:
    """Runs the wheel's tests, or else its import, on each emulated CPU."""
    settings = load_settings()
    if "emulation_seconds" not in settings.model_fields_set:
        settings = settings.model_copy(update={"emulation_seconds": _TEST_SECONDS})
    with standalone_request(Configuration(options), target, settings, listener) as request:
        project = _copy_test_sources(options.test_sources, request.workdir / "source")
        listener(note(f"Installing the wheel and running its code, in {runner.description}."))
        with runner.session(request) as session:
            plan = verify_plan(request, session, LevelChoice(levels_of(target.arch)), settings)
            session.stage(project, plan.workspace)
            session.set_up_tests(fill_inbox(request.workdir, plan, wheel, binaries, doubted))
            shown = session.test("check", Portability)
    trials = []
    for run in shown.trials:
        fault = f" on {describe_fault(target.arch, run.instruction)}" if run.instruction else ""
        trials.append(replace(run, note=request.monitor.redact(run.note) + fault))
    return replace(shown, trials=trials)


def _copy_test_sources(names: tuple[str, ...], project: Path) -> Path:
    project.mkdir()
    for name in names:
        if not Path(name).exists():
            raise InputError(
                f"--test-sources names {name!r}, which is not in the current folder. "
                "Correct the path."
            )
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        if Path(name).is_dir():
            shutil.copytree(name, project / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        else:
            shutil.copy(name, project / name)
    return project


def judge(
    shown: Portability, audited: list[Audited], acceptances: Mapping[str, Acceptor]
) -> tuple[PortabilityVerdict, str, list[Weighed]]:
    """The verdict, its reason and the findings. What a build would hold or refuse is unproven."""
    for run in shown.trials:
        if run.outcome == "failed":
            return "not portable", f"{run.note[:1].upper()}{run.note[1:].rstrip('.')}.", []
    if not any(each.above for each in audited):
        return "portable", "No binary holds an instruction above its level.", []
    # An older CPU is excused only if a dependency does not run there either.
    oldest = next(
        (run for run in shown.trials if run.outcome == "tested" or not run.needs_newer_cpu), None
    )
    reason, doubted, evidence = "It holds instructions above the baseline", audited, LoadEvidence()
    if oldest and oldest.outcome == "tested":
        evidence = shown.sightings
        passes = (each for each in evidence.emulated_passes if each.cpu_level == oldest.level)
        needed = next((each.restored for each in passes), [])
        doubted = [file for each in audited if (file := _left_to_show(each, oldest, needed))]
        reason += f", but its tests pass on an emulated {oldest.cpu}"
        if oldest != shown.trials[0]:
            reason += f". No older CPU was tested ({shown.trials[0].note})"
        if needed:
            reason += f". It ran {oldest.note}"
    findings = weigh(weigh_audit(doubted, audited, evidence), acceptances)
    if verdict_of(findings) != "fit":
        return "unproven", str(next(each for each in findings if each.stands)), findings
    return "portable", " ".join([f"{reason}.", *map(str, findings)]), findings


def _left_to_show(file: Audited, oldest: Trial, needed: list[str]) -> Audited | None:
    """The part of a file's audit that matters on the CPUs that the dependencies run on."""
    floor = level_named(oldest.level)
    levels, variants = levels_of(floor.arch), file.binary.variants
    chosen = [
        variants[level.name]
        for level in levels[: levels.index(floor) + 1]
        if level.name in variants
    ]
    if file.file in chosen and file.file != chosen[-1]:
        return None
    had = {*needed, *(feature.name for feature in floor.features)}
    above = {feature: example for feature, example in file.above.items() if feature not in had}
    return replace(file, above=above) if above else None

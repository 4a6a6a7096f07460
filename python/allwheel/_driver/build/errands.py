"""Errands: what the build has run in the sealed container, because it needs the workload or the published wheel.

An errand runs benchmark-command, or a probe of ours. Wheels go there, and times, profiles and results come back.
"""

from __future__ import annotations

import json
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..commands import run
from ..environments import base_variables
from ..output import StageError, Step, send
from ..protocol import ApplicationPlan, BuildPlan, Message, Workspace
from .benchmark import Benchmark, Entrant, Track
from .timing import Samples, doubt_about_stated, duel, heat, race

_VALUES = "values.json"
_PROBE_SECONDS = 1800


@dataclass(frozen=True)
class Errand:
    kind: Literal["train", "levels", "heat", "duel"]
    entrants: list[Entrant]
    seconds: float = 0
    """How long its rounds may go on."""
    patience: float = 0
    """How long a first run may take before its wheel counts as failed, if it may fail. 0 is for ever."""
    time_whole: bool = False
    """The number that the command prints is known not to be its seconds."""
    profiles: str = ""
    """The folder that training fills."""

    def is_profile(self, file: Path) -> bool:
        return (
            bool(self.profiles)
            and file.is_relative_to(self.profiles)
            and file.suffix in (".gcda", ".profraw")
        )


@dataclass(frozen=True)
class Probe:
    """A script that loads binaries. It runs once for each request, and writes lines of JSON beside it."""

    command: list[str]
    requests: list[dict[str, Any]]
    """Each has the `tree` of the binaries, and may have their `level`."""


@dataclass(frozen=True)
class Answer:
    samples: Samples = field(default_factory=dict)
    """Empty if the command loaded none of the wheels."""
    failed: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    """Those that failed by printing other results."""
    run_seconds: float = 0
    """What the longest run took."""
    misstates: bool = False
    """The number that the command prints is not its seconds."""


def have_probed(plan: BuildPlan, step: Step, probe: Probe) -> list[list[Any]]:
    """The lines of each request."""
    if not (plan.workspace.in_container and plan.published):
        return _probe(plan, step, probe)
    trees = {Path(request["tree"]) for request in probe.requests}
    files = [file for tree in trees for file in tree.rglob("*") if file.is_file()]
    return list(_in_sealed_container(plan.workspace, probe, files, lambda _: False)["lines"])


def _probe(plan: BuildPlan, step: Step, probe: Probe) -> list[list[Any]]:
    request_file = plan.workspace.work / "probe" / "request.json"
    request_file.parent.mkdir(exist_ok=True)
    result, lines = request_file.with_suffix(".result"), []
    for request in probe.requests:
        request_file.write_text(json.dumps(request))
        result.write_bytes(b"")
        variables = {**base_variables(plan.workspace), "ALLWHEEL_LEVEL": request.get("level", "")}
        # After a crash, the missing lines tell what did not load.
        run(
            step,
            [*probe.command, request_file],
            variables,
            request_file.parent,
            seconds=_PROBE_SECONDS,
        )
        lines.append([json.loads(line) for line in result.read_bytes().split(b"\n")[:-1]])
    return lines


def _in_sealed_container(
    workspace: Workspace,
    errand: Errand | Probe,
    files: list[Path],
    is_wanted: Callable[[Path], bool],
) -> dict[str, Any]:
    """Returns the values of the answer. `is_wanted` says which of its files to take."""
    _pack(workspace, workspace.task_archive, errand, files)
    # Only now: when it appeared, the engine had still to set its owner and mode.
    workspace.reply_marker.unlink(missing_ok=True)
    send(Message(awaits_task=True))
    while not workspace.reply_marker.exists():
        time.sleep(0.1)
    # The workload has run where the answer was written, and this container has the network.
    values = _unpack(workspace, workspace.reply_archive, is_wanted)
    for file in (workspace.task_archive, workspace.reply_archive):
        file.unlink()
    return values


def have_run(plan: BuildPlan, step: Step, errand: Errand) -> Answer:
    workspace, wheels = plan.workspace, [Path(each.wheel) for each in errand.entrants]
    Track(plan, wheels[0]).lay(step)
    if not (workspace.in_container and (plan.published or plan.has_workload)):
        return _run(plan, errand)
    built = [wheel for wheel in wheels if workspace.work in wheel.parents]
    values = _in_sealed_container(workspace, errand, built, errand.is_profile)
    # JSON has made text of the rounds' numbers.
    samples = {
        name: {int(key): times[key] for key in times}
        for name, times in values.pop("samples").items()
    }
    return Answer(samples, **values)


def serve_errand(plan: BuildPlan) -> None:
    """The phase errand."""
    workspace = plan.workspace
    values = _unpack(workspace, workspace.task_archive, lambda _: True)
    if "requests" in values:
        _pack(
            workspace,
            workspace.reply_archive,
            {"lines": _probe(plan, Step("assemble"), Probe(**values))},
            [],
        )
        return
    errand = Errand(entrants=[Entrant(**each) for each in values.pop("entrants")], **values)
    answer = _run(plan, errand)
    profiles = Path(errand.profiles).rglob("*") if errand.profiles else []
    _pack(workspace, workspace.reply_archive, answer, filter(errand.is_profile, profiles))


def _pack(workspace: Workspace, parcel: Path, values: object, files: Iterable[Path]) -> None:
    with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
        archive.writestr(_VALUES, json.dumps(values, default=vars))
        for file in files:
            archive.write(file, file.relative_to(workspace.work))


def _unpack(
    workspace: Workspace, parcel: Path, is_wanted: Callable[[Path], bool]
) -> dict[str, Any]:
    """Each file gets the path that it had in the other container."""
    with zipfile.ZipFile(parcel) as archive:
        for name in (name for name in archive.namelist() if is_wanted(workspace.work / name)):
            # Trees share their files through hard links.
            (workspace.work / name).unlink(missing_ok=True)
            archive.extract(name, workspace.work)
        return dict(json.loads(archive.read(_VALUES)))


def _run(plan: BuildPlan, errand: Errand) -> Answer:
    return _train(plan, errand) if errand.kind == "train" else time_entrants(plan, errand)


def _train(plan: BuildPlan, errand: Errand) -> Answer:
    (entrant,) = errand.entrants
    step, track = Step("train", entrant.level), Track(plan, Path(entrant.wheel))
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    command = plan.benchmark_command or plan.verify.test_command
    try:
        track.install(step, entrant)
        shutil.copyfile(
            Path(__file__).with_name("worker_exits.py"),
            track.venv.site_packages / "_allwheel_exits.py",
        )
        (track.venv.site_packages / "_allwheel_exits.pth").write_text(
            "import _allwheel_exits; _allwheel_exits.start()\n"
        )
        # What ran during the build or the set-up is not the workload.
        shutil.rmtree(errand.profiles, ignore_errors=True)
        variables = {**track.variables(step), "ALLWHEEL_LEVEL": entrant.level}
        # It would send LLVM's profile elsewhere.
        variables.pop("LLVM_PROFILE_FILE", None)
        track.require(step, option, command, variables, errand.patience)
    except StageError as error:
        if not entrant.may_fail:
            raise
        step.say("log", str(error))
        return Answer(failed=[entrant.name])
    return Answer()


def time_entrants(plan: BuildPlan | ApplicationPlan, errand: Errand) -> Answer:
    deadline = time.monotonic() + errand.seconds
    benchmark = Benchmark(plan, errand.entrants)
    if not benchmark.warm_up(errand.patience):
        return Answer(failed=benchmark.failed)
    names = [each.name for each in errand.entrants]
    is_compared = errand.kind == "heat" and plan.verify.compare_command and len(names) > 1
    differing = benchmark.retire_differing() if is_compared else []

    def take_turns(time_once: Callable[[str], float]) -> Samples:
        if errand.kind == "levels":
            return race(
                names, [level.name for level in plan.verify.levels if level.named], time_once
            )
        return (heat if errand.kind == "heat" else duel)(
            names, time_once, deadline - time.monotonic()
        )

    samples = take_turns(
        benchmark.elapsed_seconds if errand.time_whole else benchmark.stated_seconds
    )
    doubt = doubt_about_stated({name: runs for name, runs in benchmark.readings.items() if runs})
    if doubt:
        # It quotes the command's output, which a log keeps private and a report does not.
        Step("benchmark").say(
            "log", f"The number that benchmark-command prints last is not its seconds: {doubt}."
        )
    if doubt and benchmark.used_stated:
        samples = take_turns(benchmark.elapsed_seconds)
    longest = max((run.elapsed for runs in benchmark.readings.values() for run in runs), default=0)
    return Answer(samples, benchmark.failed, differing, longest, bool(doubt))

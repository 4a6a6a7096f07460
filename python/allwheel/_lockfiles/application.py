"""With a workload, a file is one application: only packages that take its time are built, and only faster ones kept."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import ApplicationFacts, Gain
from allwheel._errors import InputError
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._lockfiles.entries import Entry, LockFile
from allwheel._lockfiles.package_options import PackageOptions
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.speed import speed_verdict
from allwheel._model.target import Target
from allwheel._pipeline.application import Application
from allwheel._runners import choose_runner
from allwheel._runners.monitor import Listener

# Below this, even a package that became half again as fast would not show in the application's time.
SMALLEST_SHARE = 0.03
_FOR_ALL_PACKAGES = {"python", "archs", "workload", "benchmark-command", "benchmark-requires"}
Progress = Callable[[], AbstractContextManager[Listener]]


@dataclass
class Measured:
    """What was learned of the application."""

    shares: dict[str, float]
    """Of its CPU time, the part in each package's own compiled code. The largest comes first."""
    together: Gain | None = None
    """With all of our wheels that were faster on their own."""
    cpu: str = field(default_factory=lambda: this_cpu().model)


class WholeApplication:
    def __init__(
        self,
        lock: LockFile,
        given: Mapping[str, Any],
        target: Target,
        runner: str,
        progress: Progress,
    ) -> None:
        """`given` names the workload's archive."""
        self._lock, self._given, self._progress = lock, given, progress
        self._entries = [
            each for each in lock.entries if not each.left_out and each.applies(target)
        ]
        settings = with_configured_indexes(load_settings(), lock.index_settings)
        self._application = Application(
            Options.from_json(given),
            Path(given["workload"]),
            target,
            choose_runner(runner, settings),
            settings,
            [
                *(_line(each) for each in self._entries if each.requirement),
                *given.get("benchmark-requires", []),
            ],
            [
                _bare(each.requirement)
                for each in lock.constraints
                if each.requirement and each.applies(target)
            ],
        )
        self._facts = ApplicationFacts()

    def survey(self, say: Callable[[str], None]) -> Measured:
        if absent := [each.name for each in self._entries if not each.requirement]:
            say(
                "Not installed for the benchmark, as they do not come from an index:"
                f" {', '.join(absent)}."
            )
        say("Finding which packages take the benchmark's time.")
        with self._progress() as listener:
            self._facts = self._application.measure({}, listener)
        # The builds and the last timing are of the versions that ran.
        pins = {
            name: Requirement(f"{name}=={version}")
            for name, version in self._facts.versions.items()
        }
        self._lock.constraints += [Entry(name, pin) for name, pin in pins.items()]
        self._application = replace(self._application, constraints=list(map(str, pins.values())))
        return Measured(dict(sorted(self._facts.shares.items(), key=lambda item: -item[1])))

    def options(self) -> dict[str, Any]:
        """For each package's build, whose benchmark needs the others too."""
        target, versions = self._application.target, self._facts.versions
        pins = {
            _bare(each.requirement, f"=={versions[each.name]}")
            for each in self._entries
            if each.requirement and each.name in versions
        }
        requires = [*sorted(pins), *self._given.get("benchmark-requires", [])]
        return {
            **self._given,
            "python": [target.python],
            "archs": [target.arch],
            "benchmark-requires": requires,
        }

    def passed_over(self) -> set[str]:
        return {
            each.name
            for each in self._entries
            if self._facts.shares.get(each.name, 0) < SMALLEST_SHARE
        }

    def keep_the_faster(
        self,
        rebuilds: Sequence[Rebuild],
        wheel_of: Callable[[Rebuild], Path],
        say: Callable[[str], None],
    ) -> Gain | None:
        """Returns their gain together, from a fresh timing: they were chosen by their own."""
        # Where no wheel is published, ours stays whatever the timing: each server would compile its own.
        rivalled = [each for each in rebuilds if each.result == "built" and each.has_rival]
        for each in rivalled:
            if not each.gain:
                each.keep("ours could not be timed against the published wheel")
            elif speed_verdict(each.gain) != "faster":
                each.keep("ours is not clearly faster")
        kept = [each for each in rivalled if each.result == "built"]
        application = self._application
        target = application.target
        libc = application.runner.libc_minor(Configuration(application.options), target.arch)
        published = [
            wheel
            for each in kept
            if each.published and (wheel := each.published.reference_for(target, libc))
        ]
        if not published:
            return None
        say(f"Timing the application with our {', '.join(each.entry.name for each in kept)}.")
        with self._progress() as listener:
            sides = {"ours": list(map(wheel_of, kept)), "published": published}
            together = application.measure(sides, listener).gain
        if together and speed_verdict(together) == "slower":
            for each in kept:
                each.keep("the application is slower with our wheels")
        return together


def check_application(given: Mapping[str, Any], by_package: Mapping[str, PackageOptions]) -> None:
    if not given.get("benchmark-command"):
        raise InputError(
            "With -r, --workload needs --benchmark-command, to find which packages take the time."
        )
    for name, own in by_package.items():
        if keys := sorted(own.given.keys() & _FOR_ALL_PACKAGES):
            raise InputError(
                f"With --workload, every package is timed in the same way. Take {keys[0]} out of"
                f" the table [{name}]."
            )


def application_target(given: Mapping[str, Any], default_pythons: Sequence[str]) -> Target:
    pythons, arch = set(given.get("python") or default_pythons), this_cpu().arch
    if len(pythons) > 1:
        raise InputError(
            f"An application is measured on one Python, not on {', '.join(sorted(pythons))}. Name"
            " it with --python."
        )
    if set(given.get("archs", [])) - {arch}:
        raise InputError(
            f"An application is measured on this machine, which is {arch}. Run this on one like"
            " your servers."
        )
    return Target(pythons.pop(), arch)


def _bare(requirement: Requirement, specifier: str = "") -> str:
    """Its marker has been evaluated, and a pylock.toml's would mean nothing to an installer."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{specifier or requirement.specifier}"


def _line(entry: Entry) -> str:
    assert entry.requirement
    hashes = (
        entry.hashes.union(*(wheel.stated_hashes for wheel in entry.release.wheels))
        if entry.release
        else entry.hashes
    )
    return " ".join([_bare(entry.requirement), *(f"--hash={each}" for each in sorted(hashes))])

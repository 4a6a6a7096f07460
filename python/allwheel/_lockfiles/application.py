"""A file with a workload is one application.

Only the packages that take its time are built, and only the wheels that are faster are kept.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import Gain
from allwheel._errors import InputError
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._lockfiles.entries import Entry, LockFile
from allwheel._lockfiles.reading import PackageOptions
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.speed import speed_verdict
from allwheel._model.target import Target
from allwheel._pipeline.application import Application
from allwheel._runners import choose_runner
from allwheel._runners.monitor import Listener

# Below this, even a package half again as fast would not show in the application's time.
SMALLEST_SHARE = 0.03
# By the least share. The steps are coarse, so that a second run finds the first one's builds.
_EFFORTS = {0.2: 100, 0.1: 50, SMALLEST_SHARE: 25, 0: 0}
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
    """Measures a file's packages together, before and after their builds."""

    def __init__(
        self,
        lock: LockFile,
        given: Mapping[str, Any],
        target: Target,
        runner: str,
        progress: Progress,
        say: Callable[[str], None],
    ) -> None:
        """Finds which packages take the time. `given` names the workload's archive."""
        self._given, self._progress, self._say = given, progress, say
        self._entries = [
            each for each in lock.entries if not each.left_out and each.applies(target)
        ]
        settings = with_configured_indexes(load_settings(), lock.index_settings)
        requirements = [_line(each) for each in self._entries if each.requirement]
        constraints = (each.requirement for each in lock.constraints if each.applies(target))
        application = Application(
            Options.from_json(given),
            Path(given["workload"]),
            target,
            choose_runner(runner, settings),
            settings,
            [*requirements, *given.get("benchmark-requires", [])],
            [_without_marker(each) for each in constraints if each],
        )
        if absent := [each.name for each in self._entries if not each.requirement]:
            say(
                "Not installed for the benchmark, as they do not come from an index: "
                f"{', '.join(absent)}."
            )
        say("Finding which packages take the benchmark's time.")
        with progress() as listener:
            facts = application.measure({}, listener)
        # The builds and the last timing are of the versions that ran.
        self._versions = facts.versions
        pins = {name: f"{name}=={version}" for name, version in facts.versions.items()}
        lock.constraints += [Entry(name, Requirement(pin)) for name, pin in pins.items()]
        self._application = replace(application, constraints=list(pins.values()))
        self.measured = Measured(dict(sorted(facts.shares.items(), key=lambda item: -item[1])))

    def options(self) -> dict[str, Any]:
        """The options for each package's build, whose benchmark needs the others too."""
        target, versions = self._application.target, self._versions
        pins = {
            _without_marker(each.requirement, f"=={versions[each.name]}")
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

    def efforts(self) -> dict[str, int]:
        """The percent of a whole search that each package is worth. With 0, it is not built."""
        shares = {each.name: self.measured.shares.get(each.name, 0) for each in self._entries}
        return {
            name: next(effort for least, effort in _EFFORTS.items() if share >= least)
            for name, share in shares.items()
        }

    def keep_the_faster(
        self, rebuilds: Sequence[Rebuild], wheel_of: Callable[[Rebuild], Path]
    ) -> None:
        """Gives up our wheels that are no faster. The rest are timed afresh, all together."""
        application, target = self._application, self._application.target
        faster = []
        # Where no wheel is published, ours stays whatever the timing, or each server would compile.
        for each in rebuilds:
            if each.result != "built" or not each.has_published_wheel:
                continue
            if not each.gain:
                each.keep("ours could not be timed against the published wheel")
            elif speed_verdict(each.gain) != "faster":
                each.keep("ours is not clearly faster")
            else:
                faster.append(each)
        libc = application.runner.libc_minor(Configuration(application.options), target.arch)
        references = (
            each.published.reference_for(target, libc) for each in faster if each.published
        )
        if not (published := list(filter(None, references))):
            return
        self._say(
            f"Timing the application with our {', '.join(each.entry.name for each in faster)}."
        )
        sides = {"ours": list(map(wheel_of, faster)), "published": published}
        with self._progress() as listener:
            self.measured.together = gain = application.measure(sides, listener).gain
        if gain and speed_verdict(gain) == "slower":
            for each in faster:
                each.keep("the application is slower with our wheels")


def application_target(
    given: Mapping[str, Any],
    by_package: Mapping[str, PackageOptions],
    default_pythons: Sequence[str],
) -> Target:
    """The one target to measure on. Refuses options that do not describe one application."""
    if not given.get("benchmark-command"):
        raise InputError(
            "With -r, --workload needs --benchmark-command, to find which packages take the time."
        )
    for name, own in by_package.items():
        if keys := sorted(own.given.keys() & _FOR_ALL_PACKAGES):
            raise InputError(
                "With --workload, every package is timed in the same way. "
                f"Take {keys[0]} out of the table [{name}]."
            )
    pythons, arch = set(given.get("python") or default_pythons), this_cpu().arch
    if len(pythons) > 1:
        raise InputError(
            f"An application is measured on one Python, not on {', '.join(sorted(pythons))}. "
            "Name it with --python."
        )
    if set(given.get("archs", [])) - {arch}:
        raise InputError(
            f"An application is measured on this machine, which is {arch}. "
            "Run this on one like your servers."
        )
    return Target(pythons.pop(), arch)


def _without_marker(requirement: Requirement, specifier: str = "") -> str:
    """The marker is evaluated already, and a pylock.toml's would mean nothing to an installer."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{specifier or requirement.specifier}"


def _line(entry: Entry) -> str:
    """The entry as a line of a requirements file."""
    assert entry.requirement
    wheels = entry.release.wheels if entry.release else ()
    hashes = entry.hashes.union(*(wheel.stated_hashes for wheel in wheels))
    flags = (f"--hash={each}" for each in sorted(hashes))
    return " ".join([_without_marker(entry.requirement), *flags])

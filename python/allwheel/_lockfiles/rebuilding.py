"""Decides, for each entry of a requirements file, whether to rebuild it, and fetches what the build needs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement
from unearth.evaluator import is_equality_specifier

from allwheel._api.builds import Wheel
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION, Gain, name_of
from allwheel._errors import BuildError, InputError
from allwheel._fetch.index_settings import read_index_settings
from allwheel._fetch.indexes import Indexes, Release
from allwheel._fetch.published import PublishedWheels
from allwheel._fetch.sources import download_sdist, rebuild_options, target_pythons
from allwheel._lockfiles.entries import Entry, LocalWheel, LockFile, Replacement
from allwheel._lockfiles.package_options import PackageOptions
from allwheel._lockfiles.poetry_lock import read_poetry_lock
from allwheel._lockfiles.preference import has_wheel_for, is_displaced, is_outranked
from allwheel._lockfiles.pylock import PylockFile
from allwheel._lockfiles.requirements_file import RequirementsFile
from allwheel._lockfiles.tool_locks import ToolLock
from allwheel._lockfiles.uv_lock import read_uv_lock
from allwheel._model.report import Report, describe_floor, describe_recipe, describe_tuning
from allwheel._model.speed import speed_headline
from allwheel._model.target import Target
from allwheel._model.verdict import findings_of, verdict_of_report, verdict_sentence
from allwheel._source.archive.unpacking import unpack

_COMPILED = {
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".c++",
    ".cu",
    ".pyx",
    ".rs",
    ".f",
    ".f90",
    ".f95",
    ".s",
    ".zig",
    ".go",
}
# With these, Python is compiled, or the C is written at build time.
_COMPILERS = (
    "cffi_modules",
    "ext_modules",
    "ext-modules",
    "mypyc",
    "cythonize",
    "nuitka",
    "pythran",
)
_PURE = "it is pure Python"
_FOR_TIMING = ("workload", "benchmark-command", "benchmark-requires", "tune", "pgo")


@dataclass
class Rebuild:
    """What becomes of one entry."""

    entry: Entry
    result: Literal["built", "kept", "skipped", "failed"] | None = None
    """The copy has our wheel only of one that is built. One that is kept was tried, and stays as published."""
    verdict: Literal["fit", "held", "refused"] | None = None
    reason: str = ""
    release: Release | None = None
    sdist: Path | None = None
    published: PublishedWheels | None = None
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    build_id: str | None = None
    """On a farm."""
    wheels: Sequence[Wheel | LocalWheel] = ()
    reports: Sequence[Report] = ()
    links_url: str | None = None
    """A page of this build's wheels alone."""

    @property
    def title(self) -> str:
        return f"{self.entry.name} {self.release.version}" if self.release else self.entry.name

    @property
    def gain(self) -> Gain | None:
        """The first job's, over the published wheel."""
        return self.reports[0].gain_over_published if self.reports else None

    @property
    def has_rival(self) -> bool:
        """Whether a wheel is published for one of the targets that were built."""
        return any(has_wheel_for(self._rivals, _target_of(report)) for report in self.reports)

    @property
    def _rivals(self) -> list[str]:
        return [wheel.name for wheel in self.published.allowed_wheels] if self.published else []

    @property
    def _chosen(self) -> dict[Target, Wheel | LocalWheel]:
        """Our wheels for the copy. One that is held takes no published wheel's place."""
        held = {
            report.wheel.filename
            for report in self.reports
            if verdict_of_report(report) == "held"
            and has_wheel_for(self._rivals, _target_of(report))
        }
        usable = {wheel.filename: wheel for wheel in self.wheels if wheel.filename not in held}
        return {
            _target_of(each): usable[each.wheel.filename]
            for each in self.reports
            if each.wheel.filename in usable
        }

    def keep(self, reason: str) -> None:
        self.result, self.reason = "kept", reason

    def skip(self, reason: str) -> None:
        self.result, self.reason = "skipped", reason

    def fail(self, reason: str) -> None:
        self.result, self.reason = "failed", reason

    def succeed(self, wheels: Sequence[Wheel | LocalWheel], reports: Sequence[Report]) -> None:
        self.result, self.wheels, self.reports = "built", wheels, reports
        self.verdict = "held" if "held" in map(verdict_of_report, reports) else "fit"
        self.notes[:0] = dict.fromkeys(map(verdict_sentence, reports))
        self.notes += dict.fromkeys(note for report in reports for note in _notes(report))
        if not self._chosen:
            self.keep("ours is held")

    def end_with(self, error: BuildError, log_advice: str) -> None:
        assert self.release
        if error.code == NO_EXTENSION and not _has_compiled_wheel(self.release):
            self.skip(f"{_PURE}, as its build showed")
        elif error.code == KEEP_PUBLISHED:
            self.verdict = "refused"
            self.keep(error.cause)
        else:
            place = " on ".join(filter(None, [error.stage, error.level]))
            self.fail(f"{place} failed: {error.cause}\n{log_advice}")

    def replacement(self, *, by_links: bool) -> Replacement:
        assert self.release
        assert self.published
        chosen = self._chosen
        displaced = [
            self.published.with_hashes(wheel)
            for wheel in self.published.allowed_wheels
            if any(
                is_displaced(wheel.name, ours.filename, target) for target, ours in chosen.items()
            )
        ]
        outranked = {
            target: ours
            for target, ours in chosen.items()
            if any(is_outranked(ours.filename, name, target) for name in self._rivals)
        }
        wheels = [wheel for wheel in self.wheels if wheel in chosen.values()]
        return Replacement(
            self.release.version, wheels, displaced, self.links_url if by_links else None, outranked
        )


def _target_of(report: Report) -> Target:
    return Target(report.python, report.arch)


def _notes(report: Report) -> list[str]:
    """What follows the verdict. The findings that count against the wheel come first."""
    best = max(report.levels, key=lambda level: level.gain.ratio if level.gain else 0)
    return [
        *map(str, sorted(findings_of(report), key=lambda each: not each.stands)),
        *filter(None, [speed_headline(report)]),
        *describe_tuning(report.tuning),
        *describe_recipe(report.recipe),
        *describe_floor(report.floor),
        *([f"Best gain: {best.gain.ratio:.2f}x, on {best.name}."] if best.gain else []),
    ]


def open_lock_file(path: Path) -> LockFile:
    if path.name in ("pdm.lock", "Pipfile.lock", "Pipfile"):
        raise InputError(
            f"{path.name} is its tool's own format. Export it as a requirements file or a"
            " pylock.toml."
        )
    if read := {"uv.lock": read_uv_lock, "poetry.lock": read_poetry_lock}.get(path.name):
        return ToolLock(path, read_index_settings(), read(path))
    kind = PylockFile if path.suffix.lower() == ".toml" else RequirementsFile
    return kind(path, read_index_settings())


@dataclass(frozen=True)
class Preparer:
    lock: LockFile
    indexes: Indexes
    given: Mapping[str, Any]
    by_package: Mapping[str, PackageOptions]
    default_archs: Sequence[str]
    passed_over: Collection[str] = ()
    """Those that take too little of an application's time."""

    def prepare(self, entry: Entry, scratch: Path) -> Rebuild:
        """Its `result` is None if it is ready to be built."""
        rebuild = Rebuild(entry, release=entry.release)
        try:
            self._prepare(rebuild, scratch)
        except InputError as error:
            rebuild.fail(str(error))
        return rebuild

    def _prepare(self, rebuild: Rebuild, scratch: Path) -> None:
        entry = rebuild.entry
        own = self.by_package.get(entry.name, PackageOptions())
        given = {**self.given, **own.given}
        pythons, archs = target_pythons(given), given.get("archs") or self.default_archs
        targets = list(
            filter(entry.applies, (Target(python, arch) for python in pythons for arch in archs))
        )
        if entry.left_out:
            return rebuild.skip(entry.left_out)
        if own.skip:
            return rebuild.skip("its options say skip")
        if not targets:
            return rebuild.skip(
                f"its marker rules out Python {', '.join(pythons)} on Linux {', '.join(archs)}"
            )
        if not entry.requirement:
            return rebuild.skip("it does not come from an index; build it on its own")
        if entry.marker:
            applying = {
                "python": {each.python for each in targets},
                "archs": {each.arch for each in targets},
            }
            given |= {
                key: [each for each in given[key] if each in applying[key]]
                for key in applying
                if key in given
            }

        release = entry.release or self.indexes.release(
            constrained(self.lock, entry, targets), target_pythons(given)
        )
        rebuild.release = release
        if release.wheels and all(wheel.name.endswith("-any.whl") for wheel in release.wheels):
            return rebuild.skip(_PURE)
        if entry.name in self.passed_over:
            if not release.sdists or has_wheel_for(
                [wheel.name for wheel in release.wheels], targets[0]
            ):
                return rebuild.skip("it takes too little of the time")
            # Without a wheel, each server would compile it for its own CPU.
            given = {key: value for key, value in given.items() if key not in _FOR_TIMING}
        if not release.sdists:
            return rebuild.skip("it has no source distribution")
        rebuild.sdist = download_sdist(self.indexes, release, scratch, entry.hashes)
        if not _has_compiled_wheel(release) and not _may_compile(
            rebuild.sdist, scratch / "unpacked"
        ):
            return rebuild.skip(_PURE)
        # A file that lists the release's files gives each its own hash.
        allowed = frozenset() if entry.release else entry.hashes
        rebuild.published = PublishedWheels(
            release, self.lock.index_settings, scratch / "published", allowed
        )
        if pins := self._pins_for(entry, given, targets):
            given["pins"] = pins
        rebuild.options = rebuild_options(rebuild.published, given, archs, rebuild.notes.append)
        return None

    def _pins_for(self, entry: Entry, given: Mapping[str, Any], targets: list[Target]) -> list[str]:
        """The file's exact versions. The user's own pins replace those of their names, and an empty list all."""
        if given.get("pins") == []:
            return []
        pins = set(given.get("pins", []))
        replaced = {entry.name, *map(name_of, pins)}
        for other in (*self.lock.entries, *self.lock.constraints):
            if (
                other.name in replaced
                or not other.requirement
                or not is_equality_specifier(other.requirement.specifier)
            ):
                continue
            pin = f"{other.name}{other.requirement.specifier}"
            # Only a lock's reader knows its extras and groups, so such a marker is evaluated here.
            if other.marker and not re.search(
                r"\b(extras?|dependency_groups)\b", str(other.marker)
            ):
                pins.add(f"{pin} ; {other.marker}")
            elif any(map(other.applies, targets)):
                pins.add(pin)
        return sorted(pins)


def constrained(lock: LockFile, entry: Entry, targets: list[Target]) -> Requirement:
    requirement = Requirement(entry.name)
    for other in (*lock.entries, *lock.constraints):
        if other.name == entry.name and other.requirement and any(map(other.applies, targets)):
            requirement.specifier &= other.requirement.specifier
    return requirement


def _has_compiled_wheel(release: Release) -> bool:
    return any("linux" in wheel.name.rpartition("-")[2] for wheel in release.wheels)


def _may_compile(sdist: Path, folder: Path) -> bool:
    root = unpack(sdist, folder)
    configs = [
        path
        for name in ("setup.py", "setup.cfg", "pyproject.toml")
        if (path := root / name).is_file()
    ]
    words = b"".join(path.read_bytes() for path in configs)
    return any(word.encode() in words for word in _COMPILERS) or any(
        path.suffix.lower() in _COMPILED for path in root.rglob("*")
    )

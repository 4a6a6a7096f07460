"""Decides, for each entry of a requirements file, whether to rebuild it, and fetches what the build needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement
from packaging.tags import cpython_tags
from packaging.utils import parse_wheel_filename

from allwheel._client.resources import Wheel
from allwheel._driver.protocol import NO_EXTENSION, Gain
from allwheel._errors import BuildError, InputError
from allwheel._fetch.index_settings import read_index_settings
from allwheel._fetch.indexes import Indexes, Release
from allwheel._fetch.published import PublishedWheels
from allwheel._fetch.sources import download_sdist, rebuild_options, target_pythons
from allwheel._lockfiles.entries import Entry, LocalWheel, LockFile, Replacement
from allwheel._lockfiles.package_options import PackageOptions
from allwheel._lockfiles.poetry_lock import read_poetry_lock
from allwheel._lockfiles.pylock import PylockFile
from allwheel._lockfiles.requirements_file import RequirementsFile
from allwheel._lockfiles.tool_locks import ToolLock
from allwheel._lockfiles.uv_lock import read_uv_lock
from allwheel._model.proof import proof_sentences
from allwheel._model.report import Report, describe_floor, describe_recipe
from allwheel._model.speed import speed_headline
from allwheel._model.summary import summary_of
from allwheel._model.target import Target, minor_of
from allwheel._model.tuning import describe_tuning
from allwheel._source.archives import unpack

_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".pyx", ".rs", ".f", ".f90", ".f95", ".s", ".zig", ".go"}
# With these, Python is compiled, or the C is written at build time.
_COMPILERS = ("cffi_modules", "ext_modules", "ext-modules", "mypyc", "cythonize", "nuitka", "pythran")
_PURE = "it is pure Python"


@dataclass
class Rebuild:
    """What becomes of one entry."""

    entry: Entry
    result: Literal["built", "skipped", "failed"] | None = None
    reason: str = ""
    release: Release | None = None
    sdist: Path | None = None
    published: PublishedWheels | None = None
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    build_id: str | None = None
    """On a farm."""
    wheels: Sequence[Wheel | LocalWheel] = ()
    targets: Sequence[Target] = ()
    gain: Gain | None = None
    """The first job's, over the published wheel."""
    is_slower: bool = False
    """In any job."""
    links_url: str | None = None
    """A page of this build's wheels alone."""

    @property
    def title(self) -> str:
        return f"{self.entry.name} {self.release.version}" if self.release else self.entry.name

    def skip(self, reason: str) -> None:
        self.result, self.reason = "skipped", reason

    def fail(self, reason: str) -> None:
        self.result, self.reason = "failed", reason

    def succeed(self, wheels: Sequence[Wheel | LocalWheel], reports: Sequence[Report]) -> None:
        self.result, self.wheels = "built", wheels
        self.gain = reports[0].gain_over_published
        self.is_slower = any(summary_of(report).is_slower for report in reports)
        self.targets = [Target(report.python, report.arch) for report in reports]
        self.notes += dict.fromkeys(note for report in reports for note in _notes(report))
        if self.release and not self.entry.hashes and not self.entry.release:
            rivals = (each.name for each in self.release.wheels if any(_outranks(each.name, ours) for ours in reports))
            self.notes += [f"Warning: installers may prefer the published {name}. Lock with hashes." for name in rivals]

    def end_with(self, error: BuildError, log_advice: str) -> None:
        assert self.release
        if error.code == NO_EXTENSION and not _has_compiled_wheel(self.release):
            self.skip(f"{_PURE}, as its build showed")
        else:
            place = " on ".join(filter(None, [error.stage, error.level]))
            self.fail(f"{place} failed: {error.cause}\n{log_advice}")

    def replacement(self, *, by_links: bool) -> Replacement:
        assert self.release
        kept = [wheel for wheel in self.release.wheels if not wheel.name.endswith("-any.whl")]
        kept = [wheel for wheel in kept if not any(target.has_platform_of(wheel.name) for target in self.targets)]
        return Replacement(self.release.version, self.wheels, kept, self.links_url if by_links else None)


def _notes(report: Report) -> list[str]:
    best = max(report.levels, key=lambda level: level.gain.ratio if level.gain else 0)
    return [
        *filter(None, [speed_headline(report)]),
        *describe_tuning(report.tuning),
        *proof_sentences(report),
        *describe_recipe(report.recipe),
        *describe_floor(report.floor),
        *([] if report.tests_ran else [f"No tests ran: {report.why_no_tests_ran}."]),
        *([f"Best gain: {best.gain.ratio:.2f}x, on {best.name}."] if best.gain else []),
        *(f"Warning: {warning}" for warning in report.warnings),
    ]


def _outranks(published: str, ours: Report) -> bool:
    """Whether installers like its tags better than those of our wheel."""
    platforms = [Target(ours.python, ours.arch).platform_tag.format(minor) for minor in range(99, 16, -1)]
    order = list(cpython_tags((3, minor_of(ours.python)), [f"cp{ours.python.replace('.', '')}"], platforms))

    def rank(name: str) -> int:
        return min((order.index(tag) for tag in parse_wheel_filename(name)[3] if tag in order), default=len(order))

    return rank(published) < rank(ours.wheel.filename)


def open_lock_file(path: Path) -> LockFile:
    if path.name in ("pdm.lock", "Pipfile.lock", "Pipfile"):
        raise InputError(f"{path.name} is its tool's own format. Export it as a requirements file or a pylock.toml.")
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
        targets = list(filter(entry.applies, (Target(python, arch) for python in pythons for arch in archs)))
        if entry.left_out:
            return rebuild.skip(entry.left_out)
        if own.skip:
            return rebuild.skip("its options say skip")
        if not targets:
            return rebuild.skip(f"its marker rules out Python {', '.join(pythons)} on Linux {', '.join(archs)}")
        if not entry.requirement:
            return rebuild.skip("it does not come from an index; build it on its own")
        if entry.name in self.passed_over:
            return rebuild.skip("it takes too little of the time")
        if entry.marker:
            applying = {"python": {each.python for each in targets}, "archs": {each.arch for each in targets}}
            given |= {key: [each for each in given[key] if each in applying[key]] for key in applying if key in given}

        release = entry.release or self.indexes.release(constrained(self.lock, entry, targets), target_pythons(given))
        rebuild.release = release
        if release.wheels and all(wheel.name.endswith("-any.whl") for wheel in release.wheels):
            return rebuild.skip(_PURE)
        if not release.sdists:
            return rebuild.skip("it has no source distribution")
        rebuild.sdist = download_sdist(self.indexes, release, scratch, entry.hashes)
        if not _has_compiled_wheel(release) and not _may_compile(rebuild.sdist, scratch / "unpacked"):
            return rebuild.skip(_PURE)
        # A file that lists the release's files gives each its own hash.
        allowed = frozenset() if entry.release else entry.hashes
        rebuild.published = PublishedWheels(release, self.lock.index_settings, scratch / "published", allowed)
        rebuild.options = rebuild_options(rebuild.published, given, archs, rebuild.notes.append)
        return None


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
    configs = [path for name in ("setup.py", "setup.cfg", "pyproject.toml") if (path := root / name).is_file()]
    words = b"".join(path.read_bytes() for path in configs)
    return any(word.encode() in words for word in _COMPILERS) or any(
        path.suffix.lower() in _COMPILED for path in root.rglob("*")
    )

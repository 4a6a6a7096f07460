"""Decides, for each entry of a requirements file, whether to rebuild it, and fetches what the build needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement

from allwheel._client.resources import Build
from allwheel._driver.protocol import NO_EXTENSION
from allwheel._errors import InputError
from allwheel._fetch.index_settings import read_index_settings
from allwheel._fetch.indexes import Indexes, Release
from allwheel._fetch.sources import download_sdist, rebuild_options, target_pythons
from allwheel._lockfiles.entries import Entry, LockFile, Replacement
from allwheel._lockfiles.package_options import PackageOptions
from allwheel._lockfiles.pylock import PylockFile
from allwheel._lockfiles.requirements_file import RequirementsFile
from allwheel._model.target import Target
from allwheel._source.archives import unpack

_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".pyx", ".rs", ".f", ".f90", ".f95", ".s", ".zig", ".go"}
# With these, Python is compiled, or the C is written at build time.
_COMPILERS = ("cffi_modules", "ext_modules", "ext-modules", "mypyc", "cythonize", "nuitka", "pythran")
_PURE = "it is pure Python"


@dataclass
class Rebuild:
    """One entry's way through the farm."""

    entry: Entry
    result: Literal["built", "skipped", "failed"] | None = None
    reason: str = ""
    release: Release | None = None
    sdist: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    build: Build | None = None

    @property
    def title(self) -> str:
        return f"{self.entry.name} {self.release.version}" if self.release else self.entry.name

    def skip(self, reason: str) -> None:
        self.result, self.reason = "skipped", reason

    def fail(self, reason: str) -> None:
        self.result, self.reason = "failed", reason

    def finish(self, build: Build) -> None:
        assert self.release
        self.build = build
        if any(wheel.yanked for wheel in build.wheels):
            self.fail(f"The wheels of build {build.id} were yanked. Pass --rebuild to make new ones.")
        elif build.state == "succeeded":
            self.result = "built"
        elif not build.failure:
            self.fail(f"Build {build.id} was cancelled. Run this again to start another.")
        elif build.failure.code == NO_EXTENSION and not _has_compiled_wheel(self.release):
            self.skip(f"{_PURE}, as its build showed")
        else:
            place = " on ".join(filter(None, [build.failure.stage or "the build", build.failure.level]))
            self.fail(f"{place} failed: {build.failure.cause}\nThe whole log: allwheel logs {build.id}")

    def replacement(self) -> Replacement:
        assert self.build
        assert self.release
        targets = [Target(job.python, job.arch) for job in self.build.jobs]
        kept = [wheel for wheel in self.release.wheels if not wheel.name.endswith("-any.whl")]
        kept = [wheel for wheel in kept if not any(target.has_platform_of(wheel.name) for target in targets)]
        return Replacement(self.release.version, self.build.wheels, kept)


def open_lock_file(path: Path) -> LockFile:
    if path.name in ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Pipfile"):
        raise InputError(f"{path.name} is its tool's own format. Export it as a requirements file or a pylock.toml.")
    kind = PylockFile if path.suffix.lower() == ".toml" else RequirementsFile
    return kind(path, read_index_settings())


@dataclass(frozen=True)
class Preparer:
    lock: LockFile
    indexes: Indexes
    given: Mapping[str, Any]
    by_package: Mapping[str, PackageOptions]
    default_archs: Sequence[str]

    def prepare(self, entry: Entry, scratch: Path) -> Rebuild:
        """Its `result` is None if it is ready to be sent."""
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
        if own.skip:
            return rebuild.skip("its options say skip")
        if not targets:
            return rebuild.skip(f"its marker rules out Python {', '.join(pythons)} on Linux {', '.join(archs)}")
        if not entry.requirement:
            return rebuild.skip("it does not come from an index; submit it on its own")
        if entry.marker:
            applying = {"python": {each.python for each in targets}, "archs": {each.arch for each in targets}}
            given |= {key: [each for each in given[key] if each in applying[key]] for key in applying if key in given}

        release = entry.release or self.indexes.release(self._constrained(entry, targets), target_pythons(given))
        rebuild.release = release
        if release.wheels and all(wheel.name.endswith("-any.whl") for wheel in release.wheels):
            return rebuild.skip(_PURE)
        if not release.sdists:
            return rebuild.skip("it has no source distribution")
        rebuild.sdist = download_sdist(self.indexes, release, scratch, entry.hashes)
        if not _has_compiled_wheel(release) and not _may_compile(rebuild.sdist, scratch / "unpacked"):
            return rebuild.skip(_PURE)
        rebuild.options = rebuild_options(self.indexes, release, given, scratch, archs, rebuild.notes.append)
        return None

    def _constrained(self, entry: Entry, targets: list[Target]) -> Requirement:
        requirement = Requirement(entry.name)
        for other in (*self.lock.entries, *self.lock.constraints):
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

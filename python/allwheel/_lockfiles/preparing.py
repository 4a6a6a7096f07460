"""Decides whether to rebuild an entry of a file, and fetches what its build needs."""

import re
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from unearth.evaluator import is_equality_specifier

from allwheel._advice.rules import NO_SOURCE, PURE, advise
from allwheel._driver.protocol import name_of
from allwheel._errors import InputError
from allwheel._fetch.indexes import Indexes
from allwheel._fetch.published import PublishedWheels
from allwheel._fetch.sources import download_sdist, rebuild_options, target_pythons
from allwheel._lockfiles.entries import Entry, LockFile
from allwheel._lockfiles.reading import PackageOptions, choose_for, constrained, overrides_keep
from allwheel._lockfiles.rebuilding import Rebuild, has_wheel_for
from allwheel._model.target import Target

_FETCHES_AT_ONCE = 8
_FOR_TUNING = ("tune", "tune-percent", "reorder-math")
_FOR_TIMING = ("workload", "benchmark-command", "benchmark-requires", "pgo", *_FOR_TUNING)


@dataclass(frozen=True)
class Preparer:
    """Makes a `Rebuild` of each entry of one file."""

    lock: LockFile
    indexes: Indexes
    given: Mapping[str, Any]
    by_package: Mapping[str, PackageOptions]
    default_archs: Sequence[str]
    efforts: Mapping[str, int] = field(default_factory=dict)
    """For an application, what `WholeApplication.efforts` gives."""

    def prepare_all(self, scratch: Path) -> Generator[Rebuild, None, None]:
        """Each entry's rebuild, in the file's order. Several are fetched at a time."""
        folders = [scratch / str(number) for number in range(len(self.lock.entries))]
        pool = ThreadPoolExecutor(_FETCHES_AT_ONCE)
        try:
            yield from pool.map(self.prepare, self.lock.entries, folders)
        finally:
            pool.shutdown(cancel_futures=True)

    def prepare(self, entry: Entry, scratch: Path) -> Rebuild:
        """The entry's rebuild. Its `result` is None if it is ready to be built."""
        rebuild = Rebuild(entry, release=entry.release)
        try:
            if reason := self._fetch(rebuild, scratch):
                rebuild.skip(reason)
        except InputError as error:
            rebuild.fail(str(error))
        return rebuild

    def _fetch(self, rebuild: Rebuild, scratch: Path) -> str:
        """Fills in the release, its files and the options, or returns the reason to skip it."""
        entry = rebuild.entry
        given, targets, reason = choose_for(
            entry, self.given, self.by_package, target_pythons({}), self.default_archs
        )
        if reason:
            return reason
        archs = given.get("archs") or self.default_archs
        # Build only where the marker holds.
        allowed = {part for each in targets for part in (each.python, each.arch)}
        for key in given.keys() & {"python", "archs"}:
            given[key] = [each for each in given[key] if each in allowed]

        rebuild.release = release = entry.release or self.indexes.release(
            constrained(self.lock, entry, targets), target_pythons(given)
        )
        wheels = [wheel.filename for wheel in release.wheels]
        effort = self.efforts.get(entry.name)
        if effort and given.get("tune"):
            given.setdefault("tune-percent", str(effort))
        if effort == 0 and not release.is_pure:
            if not release.sdists or has_wheel_for(wheels, targets[0]):
                return "it takes too little of the time"
            # Without a wheel, each server would compile it for its own CPU.
            given = {key: value for key, value in given.items() if key not in _FOR_TIMING}
        # A file that lists the release's files gives each its own hash.
        hashes = frozenset() if entry.release else entry.hashes
        rebuild.published = PublishedWheels(
            release, self.lock.index_settings, scratch / "published", hashes
        )
        fetch_source = cache(lambda: download_sdist(self.indexes, release, scratch, entry.hashes))
        rebuild.advice = advice = advise(rebuild.published, targets, fetch_source)
        is_insisted_on = overrides_keep(entry, given, self.by_package)
        if advice in (PURE, NO_SOURCE):
            # Only its own options can say that a source which looks pure has code to compile.
            is_guess = advice is PURE and not release.is_pure
            is_insisted_on = is_guess and entry.name in self.by_package
        if advice.action == "keep" and not is_insisted_on:
            return advice.reason
        rebuild.sdist = fetch_source()
        if pins := self._pins_for(entry, given, targets):
            given["pins"] = pins
        rebuild.options = rebuild_options(rebuild.published, given, archs, rebuild.notes.append)
        return ""

    def _pins_for(self, entry: Entry, given: Mapping[str, Any], targets: list[Target]) -> list[str]:
        """The file's exact versions, under the user's own pins. An empty list turns all off."""
        if given.get("pins") == []:
            return []
        pins = set(given.get("pins", []))
        replaced = {entry.name, *map(name_of, pins)}
        for other in (*self.lock.entries, *self.lock.constraints):
            specifier = other.requirement and other.requirement.specifier
            if other.name in replaced or not specifier or not is_equality_specifier(specifier):
                continue
            # Only a lock's reader knows its extras and groups, so such a marker is evaluated here.
            needs_the_lock = re.search(r"\b(extras?|dependency_groups)\b", str(other.marker))
            if other.marker and not needs_the_lock:
                pins.add(f"{other.name}{specifier} ; {other.marker}")
            elif any(map(other.applies, targets)):
                pins.add(f"{other.name}{specifier}")
        return sorted(pins)

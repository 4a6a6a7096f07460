"""What becomes of one entry of a file, and which wheels its copy then offers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from packaging.utils import parse_wheel_filename

from allwheel._advice.rules import PURE, Advice
from allwheel._api.builds import Wheel
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION, Gain
from allwheel._errors import BuildError
from allwheel._fetch.pages import Release
from allwheel._fetch.published import PublishedWheels
from allwheel._lockfiles.entries import Entry, LocalWheel, Replacement
from allwheel._model.remarks import describe_floor, describe_recipe, describe_tuning
from allwheel._model.report import Report
from allwheel._model.speed import gain_over_lowest_level, speed_headline
from allwheel._model.target import ANY_LIBC_MINOR, Target, libc_minor_needed
from allwheel._model.verdict import findings_of, verdict_of_report, verdict_sentence


@dataclass
class Rebuild:
    """One entry's way from its release to its result."""

    entry: Entry
    result: Literal["built", "kept", "skipped", "failed"] | None = None
    """The copy has our wheel only if it is built. One that is kept was tried in vain."""
    verdict: Literal["fit", "held", "refused"] | None = None
    reason: str = ""
    release: Release | None = None
    advice: Advice | None = None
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
    def has_published_wheel(self) -> bool:
        """Whether a wheel is published for one of the targets that were built."""
        return any(
            has_wheel_for(self._published_names, _target_of(report)) for report in self.reports
        )

    @property
    def _published_names(self) -> list[str]:
        return [wheel.filename for wheel in self.published.allowed_wheels] if self.published else []

    @property
    def _chosen(self) -> dict[Target, Wheel | LocalWheel]:
        """Our wheels for the copy. One that is held takes no published wheel's place."""
        held = {
            report.wheel.filename
            for report in self.reports
            if verdict_of_report(report) == "held"
            and has_wheel_for(self._published_names, _target_of(report))
        }
        return {
            _target_of(report): wheel
            for report in self.reports
            for wheel in self.wheels
            if wheel.filename == report.wheel.filename and wheel.filename not in held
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
        """Sets the result after a build that gave no wheel."""
        assert self.release
        if error.code == NO_EXTENSION and not self.release.has_linux_wheel:
            self.skip(f"{PURE.reason}, as its build showed")
        elif error.code == KEEP_PUBLISHED:
            self.verdict = "refused"
            self.keep(error.cause)
        else:
            place = " on ".join(filter(None, [error.stage, error.level]))
            self.fail(f"{place} failed: {error.cause}\n{log_advice}")

    def replacement(self, *, by_links: bool) -> Replacement:
        """What the copy installs. `by_links` names the build's own page, not the whole index."""
        assert self.release
        assert self.published
        chosen = self._chosen
        displaced = [
            self.published.with_hashes(wheel)
            for wheel in self.published.allowed_wheels
            if any(
                is_displaced(wheel.filename, ours.filename, target)
                for target, ours in chosen.items()
            )
        ]
        outranked = {
            target: ours
            for target, ours in chosen.items()
            if any(_is_outranked(ours.filename, name, target) for name in self._published_names)
        }
        wheels = [wheel for wheel in self.wheels if wheel in chosen.values()]
        return Replacement(
            self.release.version, wheels, displaced, self.links_url if by_links else None, outranked
        )


def _target_of(report: Report) -> Target:
    return Target(report.python, report.arch)


def _notes(report: Report) -> list[str]:
    """What follows the verdict. The findings that count against the wheel come first."""
    gain = gain_over_lowest_level(report)
    return [
        *map(str, sorted(findings_of(report), key=lambda each: not each.stands)),
        *filter(None, [speed_headline(report)]),
        *describe_tuning(report.tuning),
        *describe_recipe(report.recipe),
        *describe_floor(report.floor),
        *([f"Speed: {gain}."] if gain else []),
    ]


def has_wheel_for(published: Sequence[str], target: Target) -> bool:
    """Whether one of these wheels, pure Python or not, installs on the target."""
    return any(name.endswith("-any.whl") for name in published) or bool(
        target.installable(published, ANY_LIBC_MINOR)
    )


def _is_outranked(ours: str, published: str, target: Target) -> bool:
    """Whether installers prefer the published wheel, on the oldest or newest glibc for both."""
    if not target.has_platform_of(published):
        return False
    oldest = max(libc_minor_needed(name) or 0 for name in (ours, published))
    return any(
        target.installable([published, ours], minor) == [published, ours]
        for minor in (oldest, ANY_LIBC_MINOR)
    )


def is_displaced(published: str, ours: str, target: Target) -> bool:
    """Whether the copy omits the published wheel: it serves no more machines, or it would win."""
    if not target.has_platform_of(published):
        return False
    serves_older_libc = (libc_minor_needed(published) or 0) < (libc_minor_needed(ours) or 0)
    is_needless = _pythons(published) <= _pythons(ours) and not serves_older_libc
    return is_needless or _is_outranked(ours, published, target)


def _pythons(wheel: str) -> set[tuple[str, str]]:
    return {(tag.interpreter, tag.abi) for tag in parse_wheel_filename(wheel)[3]}

"""The rules that turn a release's wheel and source into one advice.

A wrong `keep` loses speed unnoticed and a wrong `build` wastes an hour, so each needs evidence.
Whatever is in doubt gets `measure`.
"""

import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from allwheel._advice.source_code import file_choosing_vectors, may_compile
from allwheel._advice.wheel_code import WheelCode
from allwheel._errors import InputError
from allwheel._fetch.published import PublishedWheels
from allwheel._model.settings import SourceLimits
from allwheel._model.target import ANY_LIBC_MINOR, Target
from allwheel._source.archive.formats import reporting_damage
from allwheel._source.archive.unpacking import only_folder_in, unpack_below

ACTIONS = ("build", "measure", "keep")
_DEFAULT_LIMITS = SourceLimits()
_LARGEST_WHEEL = 400 * 2**20
# A library that is linked in may bring a few functions for wide vectors, but not this share.
_DISPATCHING_SHARE = 0.05
# A wrapper has a fraction of its libraries' code, and computes next to nothing itself.
_WRAPPER_SIZE, _WRAPPER_ARITHMETIC = 1 / 3, 0.02


@dataclass(frozen=True)
class Advice:
    """What to do with a release, and why."""

    action: Literal["build", "measure", "keep"]
    code: str
    reason: str

    @property
    def is_needed(self) -> bool:
        """Whether the package needs a rebuild to run everywhere, whatever its speed."""
        return self.code in ("no-wheel", "unportable")


PURE = Advice("keep", "pure", "it is pure Python")
NO_SOURCE = Advice("keep", "no-source", "it has no source distribution")


def advise(
    published: PublishedWheels,
    targets: Sequence[Target],
    fetch_source: Callable[[], Path],
    limits: SourceLimits = _DEFAULT_LIMITS,
) -> Advice:
    """The advice for the target that has most to gain. The source is fetched only if needed."""
    if published.release.is_pure:
        return PURE
    if not published.release.sdists:
        return NO_SOURCE
    published.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=published.folder) as folder:

        @cache
        def source() -> Path | None:
            archive = fetch_source()
            # A builder may have higher limits, and says what is wrong with an archive.
            with suppress(InputError):
                top = unpack_below(archive, Path(folder), limits, Path, "source")
                return only_folder_in(top) or top
            return None

        if not published.release.has_linux_wheel and (root := source()) and not may_compile(root):
            return PURE
        return min(
            (_advise_for(target, published, source) for target in targets),
            key=lambda advice: ACTIONS.index(advice.action),
        )


def _advise_for(
    target: Target, published: PublishedWheels, source: Callable[[], Path | None]
) -> Advice:
    wheel = published.reference_for(target, ANY_LIBC_MINOR)
    if not wheel:
        lack = f"it has no compiled wheel for Python {target.python} on {target.arch}"
        if any(each.filename.endswith("-any.whl") for each in published.allowed_wheels):
            return Advice("measure", "pure-fallback", f"{lack}, only a pure Python one")
        risk = "so each install compiles it, perhaps for that machine's CPU alone"
        return Advice("build", "no-wheel", f"{lack}, {risk}")
    code = _code_in(wheel, target.arch)
    sizes, own = code.sizes, code.sizes["all"]
    if not own:
        return Advice("measure", "unread", "its wheel has no code that could be read")
    if code.features and not code.can_choose:
        needs = ", ".join(sorted(code.features)[:4])
        reason = (
            f"its wheel uses {needs} with no working check of the CPU, so it may crash on older"
            " ones; only a build with from-source leaves that code out"
        )
        return Advice("build", "unportable", reason)
    if sizes["wide"] >= _DISPATCHING_SHARE * own:
        return Advice("keep", "dispatches", "its wheel already chooses vector code by the CPU")
    if code.features:
        return Advice("measure", "partly-dispatches", "only a part of its code adapts to the CPU")
    if not (root := source()):
        return Advice("measure", "unread", "its source could not be unpacked")
    if file := file_choosing_vectors(root, target.arch):
        reason = f"its wheel lacks the vector code that is chosen at compile time in {file}"
        return Advice("build", "vector-code", reason)
    if own < _WRAPPER_SIZE * sizes["bundled"] and sizes["arithmetic"] < _WRAPPER_ARITHMETIC * own:
        return Advice("keep", "wrapper", "it mostly wraps libraries that would not be rebuilt")
    return Advice("measure", "plain-code", "only a timing can tell what its code gains")


def _code_in(wheel: Path, arch: str) -> WheelCode:
    """Empty for a wheel that is damaged or too large."""
    with suppress(InputError), reporting_damage(), zipfile.ZipFile(wheel) as archive:
        if sum(member.file_size for member in archive.infolist()) <= _LARGEST_WHEEL:
            return WheelCode.read(archive, arch)
    return WheelCode()

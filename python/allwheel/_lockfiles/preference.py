"""Which wheel an installer takes, where a copy offers it ours and the published ones. All go by file names."""

from collections.abc import Sequence

from packaging.utils import parse_wheel_filename

from allwheel._model.target import ANY_LIBC_MINOR, Target, libc_minor_needed


def has_wheel_for(published: Sequence[str], target: Target) -> bool:
    """A pure Python wheel counts."""
    return any(name.endswith("-any.whl") for name in published) or bool(
        target.installable(published, ANY_LIBC_MINOR)
    )


def is_outranked(ours: str, published: str, target: Target) -> bool:
    """Whether installers prefer the published wheel, with the oldest or the newest glibc that runs both."""
    if not target.has_platform_of(published):
        return False
    oldest = max(libc_minor_needed(name) or 0 for name in (ours, published))
    return any(
        target.installable([published, ours], minor) == [published, ours]
        for minor in (oldest, ANY_LIBC_MINOR)
    )


def is_displaced(published: str, ours: str, target: Target) -> bool:
    """Whether the copy leaves the published wheel out: it serves no machine that ours does not, or it would win."""
    if not target.has_platform_of(published):
        return False
    serves_older_libc = (libc_minor_needed(published) or 0) < (libc_minor_needed(ours) or 0)
    return (_pythons(published) <= _pythons(ours) and not serves_older_libc) or is_outranked(
        ours, published, target
    )


def _pythons(wheel: str) -> set[tuple[str, str]]:
    return {(tag.interpreter, tag.abi) for tag in parse_wheel_filename(wheel)[3]}

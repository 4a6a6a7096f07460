"""A project's published wheels by version, as installers see them."""

from collections.abc import Mapping

from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.version import Version

from allwheel._errors import InputError


def pinned(version: str) -> Specifier:
    """What `NAME==version` takes, which includes its local versions, such as 2.0+cpu for 2.0."""
    try:
        if "*" not in version:
            return Specifier(f"=={version}", prereleases=True)
    except InvalidSpecifier:
        pass
    raise InputError(f"{version!r} is not one version. Write it like 2.0.")


def latest(is_offered: Mapping[str, bool]) -> str | None:
    """The version that pip picks unasked. One is offered if it has a file that is not yanked."""
    offered = (version for version, has_file in is_offered.items() if has_file)
    return max(
        offered, key=lambda each: (not Version(each).is_prerelease, Version(each)), default=None
    )

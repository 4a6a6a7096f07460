"""A project's published wheels by version, as installers see them."""

from packaging.specifiers import InvalidSpecifier, Specifier

from allwheel._errors import InputError


def pinned(version: str) -> Specifier:
    """What `NAME==version` takes, which includes its local versions, such as 2.0+cpu for 2.0."""
    try:
        if "*" not in version:
            return Specifier(f"=={version}", prereleases=True)
    except InvalidSpecifier:
        pass
    raise InputError(f"{version!r} is not one version. Write it like 2.0.")

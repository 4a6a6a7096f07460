"""The comment that ends a copy and names its rebuilt wheels. An environment keeps a wheel's name, but not its hash."""

from collections.abc import Iterable

_HEADING = "# allwheel-wheels:"
_ITEM = "#   "


def wheel_list(filenames: Iterable[str]) -> str:
    return "".join(
        f"{line}\n" for line in [_HEADING, *(_ITEM + name for name in sorted(set(filenames)))]
    )


def listed_wheels(copy: str) -> list[str] | None:
    """None if the text has no such comment."""
    _, heading, rest = copy.partition(_HEADING)
    return (
        [line.removeprefix(_ITEM).strip() for line in rest.splitlines() if line.startswith(_ITEM)]
        if heading
        else None
    )

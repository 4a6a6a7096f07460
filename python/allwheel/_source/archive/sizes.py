"""Says which parts of a source make it large."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rich.filesize import decimal

from allwheel._errors import InputError
from allwheel._source.archive.formats import read_entries, reporting_damage


def largest_parts(sizes: Mapping[str, int]) -> str:
    """Names the three parts with the most bytes. `sizes` has the bytes of each file."""
    return ", ".join(f"{name} ({decimal(size)})" for name, size in _heaviest(sizes))


def fullest_parts(sizes: Mapping[str, int]) -> str:
    """Names the three parts with the most files."""
    return ", ".join(f"{name} ({count:,})" for name, count in _heaviest(dict.fromkeys(sizes, 1)))


def sizes_in(archive: Path) -> dict[str, int]:
    """The bytes of each file in an archive, as far as it can be read."""
    sizes = {}
    with suppress(InputError), reporting_damage():
        for entry in read_entries(archive):
            if entry.kind == "file":
                sizes[entry.name] = entry.size
    return sizes


def _heaviest(weights: Mapping[str, int]) -> list[tuple[str, int]]:
    """The three heaviest top-level entries, each narrowed to the path that its files share."""
    paths = {PurePosixPath(name.lstrip("/")): weight for name, weight in weights.items()}
    root = os.path.commonpath([path.parent for path in paths] or [PurePosixPath()])
    parts: defaultdict[tuple[str, ...], dict[PurePosixPath, int]] = defaultdict(dict)
    for path, weight in paths.items():
        name = path.relative_to(root)
        parts[name.parts[:1]][name] = weight
    totals = Counter(
        {repr(os.path.commonpath(list(part))): sum(part.values()) for part in parts.values()}
    )
    return totals.most_common(3)

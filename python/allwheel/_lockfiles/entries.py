"""What all requirements files and lock files have in common."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from packaging.markers import EvaluateContext, Marker
from packaging.requirements import Requirement

from allwheel import _text
from allwheel._api.builds import Wheel
from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.pages import ListedFile, Release
from allwheel._model.report import FileFacts
from allwheel._model.target import Target

_LARGEST = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Entry:
    """One package that a file lists."""

    name: str
    requirement: Requirement | None
    """None for what does not come from an index, such as a URL or a folder."""
    marker: Marker | None = None
    hashes: frozenset[str] = frozenset()
    """As ALGORITHM:DIGEST."""
    release: Release | None = None
    """Set where the file itself lists the release's files."""
    marker_sets: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """A pylock.toml's extras and groups, which are all wanted."""
    left_out: str = ""
    """Why the copy lacks it, if it does."""
    config_settings: str = ""
    """Those on its line, in the form of the option."""

    def applies(self, target: Target) -> bool:
        """Whether an installer would install it on that target."""
        context: EvaluateContext = "lock_file" if self.marker_sets else "metadata"
        try:
            return not self.marker or any(
                self.marker.evaluate({**values, **self.marker_sets}, context)
                for values in target.marker_environments()
            )
        except (ValueError, KeyError) as error:
            raise InputError(
                f"The marker of {self.name} cannot be evaluated ({error}). Correct it."
            ) from None


class LocalWheel(FileFacts):
    """A wheel of ours on this machine."""

    path: Path


@dataclass(frozen=True)
class Replacement:
    """What a copy installs in the place of one entry."""

    version: str
    wheels: Sequence[Wheel | LocalWheel]
    displaced: Sequence[ListedFile]
    """The published wheels that ours replace. The other files stay, for the other machines."""
    links_url: str | None = None
    outranked: Mapping[Target, Wheel | LocalWheel] = field(default_factory=dict)
    """Those of ours that an installer passes over, unless hashes rule out the displaced ones."""


class LockFile(Protocol):
    """A requirements file or a lock file of any format."""

    entries: list[Entry]
    constraints: list[Entry]
    index_settings: IndexSettings
    copy_path: Path

    def copy(self, replacements: Mapping[Entry, Replacement], index_url: str | None) -> str:
        """The copy's text. Our wheels come from `index_url` or, without one, from disk."""


def read_text(path: Path) -> str:
    """Reads a file that the user named, in any encoding that pip takes."""
    try:
        return _text.read_text(path, _LARGEST, exact=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it and try again.") from None

"""What all requirements files and lock files have in common."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packaging.markers import Marker
from packaging.requirements import Requirement

from allwheel._api.builds import Wheel
from allwheel._errors import InputError, TooLargeError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.indexes import File, Release
from allwheel._model.report import FileFacts
from allwheel._model.target import Target

_LARGEST = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Entry:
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

    def applies(self, target: Target) -> bool:
        for values in target.marker_environments():
            environment: dict[str, str | frozenset[str]] = {**values, **self.marker_sets}
            try:
                if not self.marker or self.marker.evaluate(
                    environment, "lock_file" if self.marker_sets else "metadata"
                ):
                    return True
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"The marker of {self.name} cannot be evaluated ({error}). Correct it."
                ) from None
        return False


class LocalWheel(FileFacts):
    path: Path


@dataclass(frozen=True)
class Replacement:
    version: str
    wheels: Sequence[Wheel | LocalWheel]
    displaced: Sequence[File]
    """The published wheels that ours replace. The other files stay, for the machines where ours do not install."""
    links_url: str | None = None
    outranked: Mapping[Target, Wheel | LocalWheel] = field(default_factory=dict)
    """Those of ours that an installer passes over, unless hashes rule out the displaced ones."""


class LockFile(Protocol):
    entries: list[Entry]
    constraints: list[Entry]
    index_settings: IndexSettings
    copy_path: Path

    def copy(self, replacements: Mapping[Entry, Replacement], index_url: str | None) -> str:
        """The text of a file that installs the same packages, with the rebuilt ones from `index_url` or from disk."""


def heading(original: Path) -> str:
    return f"# Written by Allwheel from {original.name}. Change that file, and rebuild it again."


def relative_path(target: Path, folder: Path) -> str:
    """Links are followed first, as '..' leads out of the real folder."""
    return Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix()


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise TooLargeError(f"{path} is larger than {_LARGEST // 2**20} MB. Split it.")
        # It goes by the byte order mark, as pip does. PowerShell's '>' writes UTF-16.
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.")
    return text

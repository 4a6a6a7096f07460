"""Compares our wheel's files, metadata and tags with the published wheel's.

The driver compares the binaries.
"""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from allwheel._driver.protocol import (
    Finding,
    installed_path,
    is_grafted,
    part_of,
    without_graft_hash,
)
from allwheel._model.target import libc_minor_needed, wheel_covers
from allwheel._wheel.contents import missing

# Each build writes these anew. What matters in them is compared by its meaning.
_WRITTEN_BY_THE_BUILD = (
    "RECORD",
    "RECORD.jws",
    "RECORD.p7s",
    "WHEEL",
    "METADATA",
    "entry_points.txt",
    "top_level.txt",
)
_LARGEST_TEXT = 16 * 2**20


@dataclass(frozen=True)
class WheelFacts:
    """What is compared of a wheel, read once."""

    name: str
    checksums: dict[str, int | None]
    """By part. None for a file that no two builds make alike, such as a binary."""
    grafted: dict[str, str]
    """The file names, with their versions, of the libraries that auditwheel copied in."""
    declared: set[str]
    """The requirements and the entry points."""

    @classmethod
    def read(cls, wheel: Path) -> Self:
        checksums: dict[str, int | None] = {}
        grafted, declared = {}, set[str]()
        with zipfile.ZipFile(wheel) as archive:
            for member in (each for each in archive.infolist() if not each.is_dir()):
                name, file = installed_path(member.filename), PurePosixPath(member.filename)
                with archive.open(member) as content:
                    if not file.parts[0].endswith(".dist-info"):
                        is_compiled = content.read(4) in (b"\x7fELF", b"!<ar")
                        checksums[part_of(name)] = None if is_compiled else member.CRC
                    elif file.name in _WRITTEN_BY_THE_BUILD:
                        declared.update(_declarations(file.name, content.read(_LARGEST_TEXT)))
                    elif "sboms" not in file.parts:
                        # Backends disagree on the folder of a licence.
                        checksums[f"dist-info/{file.name}"] = member.CRC
                if is_grafted(name):
                    grafted[part_of(name)] = without_graft_hash(file.name)
        return cls(wheel.name, checksums, grafted, declared)


def _declarations(file: str, text: bytes) -> Iterator[str]:
    """The entry points or requirements in a file of .dist-info, in a normal form."""
    if file == "entry_points.txt":
        lines = ("".join(line.split()) for line in text.decode(errors="replace").splitlines())
        # Dispatch adds a hook for PyInstaller.
        yield from (line for line in lines if "=" in line and not line.startswith("hook-dirs="))
    elif file == "METADATA":
        metadata = parse_email(text)[0]
        for requirement in metadata.get("requires_dist", []):
            try:
                yield str(Requirement(requirement)).lower().replace("_", "-")
            except InvalidRequirement:
                yield requirement


def compare(ours: WheelFacts, theirs: WheelFacts) -> Iterator[Finding]:
    """What a user would lose, or find changed, with our wheel."""
    for part, checksum in theirs.checksums.items():
        if part not in ours.checksums:
            yield missing(part)
        elif checksum != ours.checksums[part]:
            yield Finding(
                "file-differs", part, f"{part} has other contents than in the published wheel."
            )
    for part, file in ours.grafted.items():
        if part not in theirs.grafted:
            yield Finding(
                "library-differs", part, f"The wheel holds {file}, and the published one does not."
            )
        elif file != theirs.grafted[part]:
            message = (
                f"The wheel holds {file}, where the published one holds {theirs.grafted[part]}."
            )
            yield Finding("library-version", part, message)
    for line in sorted(ours.declared ^ theirs.declared):
        owner = "this" if line in ours.declared else "the published"
        yield Finding("metadata-differs", line, f"Only {owner} wheel declares {line}.")
    yield from _compare_tags(ours.name, theirs.name)


def _compare_tags(ours: str, theirs: str) -> Iterator[Finding]:
    future_python = "3.99"
    if wheel_covers(theirs, future_python) and not wheel_covers(ours, future_python):
        yield Finding(
            "tag-differs",
            "",
            f"The published {theirs} serves later Pythons too, and this wheel does not.",
        )
    our_libc, their_libc = libc_minor_needed(ours), libc_minor_needed(theirs)
    if our_libc and their_libc and our_libc > their_libc:
        message = (
            f"This wheel needs glibc 2.{our_libc}, and the published one 2.{their_libc}, so an"
            " older system cannot install it. If you have such systems, build it in an image with"
            " an older glibc."
        )
        yield Finding("newer-libc", "", message)

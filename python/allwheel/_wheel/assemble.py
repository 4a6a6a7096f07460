"""Writes the driver's handover as the final wheel. None of the project's code runs, and files are streamed."""

import base64
import csv
import hashlib
import io
import re
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from packaging.metadata import parse_email
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from allwheel._errors import BuildError
from allwheel._model.manifest import MANIFEST_NAME, Manifest
from allwheel._model.target import Target
from allwheel._wheel.handover import Handover, unusable
from allwheel._wheel.pyinstaller import pyinstaller_files

_TIME = (1980, 1, 2, 0, 0, 0)


def assemble(
    handover: Handover,
    manifest: Manifest,
    folder: Path,
    *,
    target: Target,
    build_tag: str | None,
    expected: tuple[str | None, ...],
    keep_sboms: bool = False,
) -> Path:
    """`expected` is the project's name and version, where they are known. A publisher's SBOM is kept as it is."""
    dist_info = _checked_dist_info(handover, *expected)
    distribution, version, *_, python, abi, _ = handover.facts.wheel_name.removesuffix(
        ".whl"
    ).split("-")
    tags = f"{python}-{abi}-{target.platform_tags(handover.facts.glibc)}"
    wheel = folder / ("-".join(filter(None, [distribution, version, build_tag, tags])) + ".whl")

    entry_points = f"{dist_info}/entry_points.txt"
    written = {
        f"{dist_info}/WHEEL": _wheel_file(handover.read(f"{dist_info}/WHEEL"), tags, build_tag),
        f"{dist_info}/{MANIFEST_NAME}": manifest.model_dump_json(indent=1).encode(),
        **pyinstaller_files(
            distribution,
            manifest,
            handover.files,
            entry_points,
            handover.read(entry_points) if entry_points in handover.files else b"",
        ),
    }
    for name in handover.files:
        if name.startswith(f"{dist_info}/sboms/auditwheel") and not keep_sboms:
            written[name] = handover.read(name).replace(
                handover.facts.wheel_name.encode(), wheel.name.encode()
            )

    record = f"{dist_info}/RECORD"
    names = {*handover.files, *written} - {record, f"{record}.jws", f"{record}.p7s"}
    rows = []
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in sorted(names, key=lambda name: (name.startswith(dist_info), name)):
            member = None if name in written else handover.files[name]
            with handover.archive.open(member) if member else io.BytesIO(written[name]) as content:
                rows.append(_add(archive, name, content, member))
        listing = io.StringIO()
        csv.writer(listing, lineterminator="\n").writerows([*rows, (record, "", "")])
        _add(archive, record, io.BytesIO(listing.getvalue().encode()), None)
    return wheel


def _checked_dist_info(handover: Handover, name: str | None, version: str | None) -> str:
    folders = {
        top
        for top in (path.partition("/")[0] for path in handover.files)
        if top.endswith(".dist-info")
    }
    if len(folders) != 1 or not re.fullmatch(
        r"[\w.+!-]{1,200}", handover.facts.wheel_name, re.ASCII
    ):
        raise unusable("it is not one wheel with one .dist-info folder")
    (folder,) = folders
    metadata, _ = parse_email(handover.read(f"{folder}/METADATA"))
    try:
        built = parse_wheel_filename(handover.facts.wheel_name)[:2]
        stated = (canonicalize_name(metadata.get("name", "")), Version(metadata.get("version", "")))
    except ValueError as error:
        raise unusable(f"its name or version is not valid ({error})") from None
    expected = (name or built[0], Version(version) if version else built[1])
    in_folder = canonicalize_name(folder.removesuffix(".dist-info").rpartition("-")[0])
    for found in (built, stated, (in_folder, built[1])):
        if found != expected:
            raise BuildError(
                f"the build made a wheel of {found[0]} {found[1]}, but the project is {expected[0]}"
                f" {expected[1]}. Make PKG-INFO, pyproject.toml and the name and version options"
                " agree with the build.",
                stage="assemble",
            )
    return folder


def _wheel_file(original: bytes, tags: str, build_tag: str | None) -> bytes:
    kept = [
        line
        for line in original.splitlines()
        if line.strip() and not line.lower().startswith((b"tag:", b"build:"))
    ]
    added = [
        *([f"Build: {build_tag}"] if build_tag else []),
        *sorted(f"Tag: {tag}" for tag in parse_tag(tags)),
    ]
    return b"\n".join([*kept, *map(str.encode, added), b""])


def _add(
    archive: zipfile.ZipFile, name: str, content: IO[bytes], origin: zipfile.ZipInfo | None
) -> tuple[str, ...]:
    """Returns the file's row of RECORD."""
    member = zipfile.ZipInfo(name, _TIME)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.file_size = origin.file_size if origin else 0
    member.external_attr = (
        stat.S_IFREG | (0o755 if origin and (origin.external_attr >> 16) & 0o111 else 0o644)
    ) << 16
    digest = hashlib.sha256()
    with archive.open(member, "w") as file:
        for chunk in _chunks(content):
            digest.update(chunk)
            file.write(chunk)
    return (
        name,
        f"sha256={base64.urlsafe_b64encode(digest.digest()).decode().rstrip('=')}",
        str(member.file_size),
    )


def _chunks(content: IO[bytes]) -> Iterator[bytes]:
    while chunk := content.read(2**20):
        yield chunk


def write_symbols(handover: Handover, wheel: Path) -> Path | None:
    """An archive in the layout of gdb's debug-file-directory."""
    if not handover.symbols:
        return None
    path = wheel.with_name(f"{wheel.name}.symbols.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for build_id, member in sorted(handover.symbols.items()):
            entry = tarfile.TarInfo(f".build-id/{build_id[:2]}/{build_id[2:]}.debug")
            entry.size = member.file_size
            with handover.archive.open(member) as content:
                archive.addfile(entry, content)
    return path

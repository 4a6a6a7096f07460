"""Writes the driver's handover as the final wheel, streaming its files and running none."""

import base64
import csv
import hashlib
import io
import re
import stat
import tarfile
import zipfile
from pathlib import Path

from packaging.metadata import parse_email
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from allwheel._errors import BuildError
from allwheel._model.manifest import MANIFEST_NAME, Manifest
from allwheel._model.target import Target
from allwheel._wheel.handover import Handover, unusable
from allwheel._wheel.pyinstaller import pyinstaller_files
from allwheel._wheel.sbom import SBOM_PATH, sbom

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
    """Writes the wheel into `folder`, with its tags, manifest, SBOM, PyInstaller hooks and RECORD.

    `expected` is the project's name and version, where they are known. `keep_sboms` is for a
    publisher's bill of materials, which stays as it is.
    """
    dist_info = _checked_dist_info(handover, *expected)
    built_name = handover.facts.wheel_name
    distribution, version, *_, python, abi, _ = built_name.split("-")
    tags = f"{python}-{abi}-{target.platform_tags(handover.facts.glibc)}"
    wheel = folder / ("-".join(filter(None, [distribution, version, build_tag, tags])) + ".whl")

    written = {
        f"{dist_info}/WHEEL": _wheel_file(handover.read(f"{dist_info}/WHEEL"), tags, build_tag),
        f"{dist_info}/{MANIFEST_NAME}": manifest.model_dump_json(indent=1).encode(),
        f"{dist_info}/{SBOM_PATH}": sbom(handover.facts),
        **pyinstaller_files(distribution, manifest, handover, dist_info),
    }
    for name in handover.files:
        if name.startswith(f"{dist_info}/sboms/auditwheel") and not keep_sboms:
            written[name] = handover.read(name).replace(built_name.encode(), wheel.name.encode())

    record = f"{dist_info}/RECORD"
    names = {*handover.files, *written} - {record, f"{record}.jws", f"{record}.p7s"}
    listing = io.StringIO()
    rows = csv.writer(listing, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in sorted(names, key=lambda name: (name.startswith(dist_info), name)):
            rows.writerow(_add(archive, name, handover, written.get(name)))
        rows.writerow((record, "", ""))
        _add(archive, record, handover, listing.getvalue().encode())
    return wheel


def _checked_dist_info(handover: Handover, name: str | None, version: str | None) -> str:
    """The name of the .dist-info folder, once it, METADATA and the wheel's name are as expected."""
    tops = {path.partition("/")[0] for path in handover.files}
    folders = [top for top in tops if top.endswith(".dist-info")]
    built_name = handover.facts.wheel_name
    if len(folders) != 1 or not re.fullmatch(r"(?a)[\w.+!-]{1,200}", built_name):
        raise unusable("it is not one wheel with one .dist-info folder")
    (folder,) = folders
    metadata, _ = parse_email(handover.read(f"{folder}/METADATA"))
    try:
        built = parse_wheel_filename(built_name)[:2]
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
    """The file WHEEL, with our tags in place of the build's."""
    lines = [
        line
        for line in original.splitlines()
        if line.strip() and not line.lower().startswith((b"tag:", b"build:"))
    ]
    if build_tag:
        lines.append(f"Build: {build_tag}".encode())
    lines += sorted(f"Tag: {tag}".encode() for tag in parse_tag(tags))
    return b"\n".join(lines) + b"\n"


def _add(
    archive: zipfile.ZipFile, name: str, handover: Handover, content: bytes | None
) -> tuple[str, str, int]:
    """Adds `content`, or else the handover's file of that name, and returns its row of RECORD."""
    member, mode = zipfile.ZipInfo(name, _TIME), 0o644
    member.compress_type = zipfile.ZIP_DEFLATED
    if content is None:
        origin = handover.files[name]
        # zipfile must know beforehand whether the size needs 64 bits.
        member.file_size = origin.file_size
        mode = 0o755 if origin.external_attr >> 16 & 0o111 else mode
    member.external_attr = (stat.S_IFREG | mode) << 16
    digest = hashlib.sha256()
    source = handover.archive.open(origin) if content is None else io.BytesIO(content)
    with source, archive.open(member, "w") as file:
        while chunk := source.read(2**20):
            digest.update(chunk)
            file.write(chunk)
    encoded = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
    return name, f"sha256={encoded}", member.file_size


def write_symbols(handover: Handover, wheel: Path) -> Path | None:
    """Writes any debug symbols beside the wheel, laid out as gdb's debug-file-directory."""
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

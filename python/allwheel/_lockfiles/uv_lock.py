"""Reads what `uv sync` would install from a uv.lock. The format is private, so uv exports it."""

import os
import re
import subprocess
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

import uv
from packaging.pylock import Package, Pylock, PylockValidationError

from allwheel._errors import InputError
from allwheel._fetch.git import without_credentials
from allwheel._lockfiles.entries import read_table, read_text
from allwheel._lockfiles.tool_locks import Locked, url_fragment

# Frozen, uv resolves nothing, so it runs no build backend and leaves the lock as it is. It
# downloads only the files that the lock has no hash for.
_EXPORT = (
    "export",
    "--frozen",
    "--no-python-downloads",
    "--no-cache",
    "--no-config",
    "--format=pylock.toml",
    "--color=never",
)
# Other variables of uv's could name another project, or contradict the flags.
_FOLLOWED = re.compile(
    r"UV_(NO_DEV|NO_GROUP|NO_DEFAULT_GROUPS|OFFLINE|HTTP_\w+|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST"
    r"|INDEX_\w+_(USERNAME|PASSWORD))"
)


def read_uv_lock(path: Path) -> list[Locked]:
    table = read_table(path)
    try:
        exported = Pylock.from_dict(tomllib.loads(_export(path))).packages
    except PylockValidationError as error:
        raise InputError(
            f"uv's export of {path} is not usable: {error}. Export it as a requirements file."
        ) from None
    names = {package.name for package in exported}
    others = [each["name"] for each in table.get("package", []) if "virtual" not in each["source"]]
    return [
        *(_locked(package, path.parent) for package in exported),
        *(Locked(name) for name in dict.fromkeys(others) if name not in names),
    ]


def _export(path: Path) -> str:
    """The lock as a pylock.toml."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or _FOLLOWED.fullmatch(name)
    }
    project = path.with_name("pyproject.toml")
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        # A lock with no project is read from a copy, or uv would take that of a project further up.
        Path(scratch, path.name).write_text(read_text(path), encoding="utf-8")
        folder = path.parent if project.is_file() else scratch
        command = [uv.find_uv_bin(), *_EXPORT]
        done = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, encoding="utf-8", check=False
        )
    if done.returncode:
        advice = "Run 'uv lock'" if project.is_file() else f"There is no {project}. Put it there"
        raise InputError(
            f"uv cannot export {path}:\n{without_credentials(done.stderr.strip())}\n"
            f"{advice}, or give the file that 'uv export -o pylock.toml' writes."
        )
    return done.stdout


def _locked(package: Package, folder: Path) -> Locked:
    name, marker = package.name, str(package.marker or "")
    direct = Locked(name, marker=marker, is_direct=True)
    if directory := package.directory:
        place = str((folder / directory.path).resolve())
        return replace(direct, requirement=place, is_editable=bool(directory.editable))
    if vcs := package.vcs:
        url = f"{vcs.type}+{vcs.url}@{vcs.commit_id}{url_fragment(vcs.subdirectory)}"
        return replace(direct, requirement=f"{name} @ {url}")
    files = [each for each in (package.archive, package.sdist, *(package.wheels or ())) if each]
    hashes = [f"{kind}:{digest}" for each in files for kind, digest in each.hashes.items()]
    if archive := package.archive:
        url = archive.url or (folder / str(archive.path)).resolve().as_uri()
        return replace(
            direct, requirement=f"{name} @ {url}{url_fragment(archive.subdirectory)}", hashes=hashes
        )
    locked = Locked(name, f"{name}=={package.version}", marker, hashes, package.index or "")
    # uv calls a place for --find-links an index too.
    url = files[0].url or (folder / str(files[0].path)).resolve().as_uri()
    if url.startswith("file:"):
        return replace(locked, find_links=url.rpartition("/")[0])
    return replace(locked, find_links=locked.index) if locked.index.endswith(".html") else locked

"""Reads what `poetry install` would install from a poetry.lock. Poetry itself is not needed."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from allwheel._errors import InputError
from allwheel._lockfiles.entries import read_table
from allwheel._lockfiles.tool_locks import Locked, url_fragment


class _File(BaseModel):
    hash: str


class _Source(BaseModel):
    type: Literal["legacy", "git", "directory", "file", "url"] = "legacy"
    url: str = ""
    resolved_reference: str = ""
    subdirectory: str = ""


class _Package(BaseModel):
    name: str
    version: str
    groups: list[str]
    optional: bool = False
    markers: str | dict[str, str] = ""
    """One for all its groups, or by group."""
    files: list[_File] = []
    develop: bool = False
    source: _Source = _Source()


class _Lock(BaseModel):
    version: str = Field(validation_alias=AliasPath("metadata", "lock-version"), pattern=r"^2\.")
    package: list[_Package]


class _Group(BaseModel):
    optional: bool = False


class _Project(BaseModel):
    """What counts of the pyproject.toml beside the lock."""

    name: str = Field(
        default="",
        validation_alias=AliasChoices(
            AliasPath("project", "name"), AliasPath("tool", "poetry", "name")
        ),
    )
    is_package: bool = Field(
        default=True, validation_alias=AliasPath("tool", "poetry", "package-mode")
    )
    groups: dict[str, _Group] = Field(
        default={}, validation_alias=AliasPath("tool", "poetry", "group")
    )


def read_poetry_lock(path: Path) -> list[Locked]:
    try:
        lock = _Lock.model_validate(read_table(path))
    except ValidationError as error:
        # Before Poetry 2, a lock did not say where each package is needed. Only its solver knew.
        raise InputError(
            f"{path} is not a lock as Poetry 2 writes it ({_problem(error)}). "
            "Run 'poetry lock' with Poetry 2, which keeps the versions, "
            "or give the file that 'poetry export -o requirements.txt' writes."
        ) from None
    project = _read_project(path.with_name("pyproject.toml"))
    optional_groups = {
        canonicalize_name(name) for name, group in project.groups.items() if group.optional
    }
    packages = [_locked(package, optional_groups, path.parent) for package in lock.package]
    # Poetry installs the project too, though its lock does not list it.
    if project.name and project.is_package:
        packages.append(
            Locked(project.name, str(path.parent.resolve()), is_direct=True, is_editable=True)
        )
    return packages


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


def _read_project(path: Path) -> _Project:
    try:
        return _Project.model_validate(read_table(path) if path.is_file() else {})
    except ValidationError as error:
        raise InputError(
            f"{path} is not valid ({_problem(error)}). See what 'poetry check' says."
        ) from None


def _locked(package: _Package, optional_groups: Collection[str], folder: Path) -> Locked:
    name, source = package.name, package.source
    groups = [group for group in package.groups if canonicalize_name(group) not in optional_groups]
    markers = {
        package.markers if isinstance(package.markers, str) else package.markers.get(each, "")
        for each in groups
    }
    marker = "" if "" in markers else " or ".join(sorted(markers))
    # Poetry goes by the marker alone, which may hold for an optional package without any extra.
    if not groups or (package.optional and "extra ==" in marker and "extra !=" not in marker):
        return Locked(name)
    locked = Locked(name, marker=marker, hashes=[file.hash for file in package.files])
    if source.type == "legacy":
        return replace(locked, requirement=f"{name}=={package.version}", index=source.url)
    locked, place = replace(locked, is_direct=True), (folder / source.url).resolve()
    if source.type == "directory":
        return replace(locked, requirement=str(place), is_editable=package.develop)
    # Poetry keeps git's short form, user@host:path, which pip does not take.
    remote = source.url if "://" in source.url else f"ssh://{source.url.replace(':', '/', 1)}"
    url = {
        "git": f"git+{remote}@{source.resolved_reference}",
        "file": place.as_uri(),
        "url": source.url,
    }[source.type]
    return replace(locked, requirement=f"{name} @ {url}{url_fragment(source.subdirectory)}")

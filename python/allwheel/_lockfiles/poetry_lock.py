"""Reads what `poetry install` would install from a poetry.lock. Poetry itself is not needed."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from pydantic import AliasPath, BaseModel, Field, ValidationError

from allwheel._errors import InputError
from allwheel._lockfiles.tool_locks import Locked, read_table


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
    groups: dict[str, _Group] = Field(default={}, validation_alias=AliasPath("tool", "poetry", "group"))


def read_poetry_lock(path: Path) -> list[Locked]:
    try:
        lock = _Lock.model_validate(read_table(path))
    except ValidationError as error:
        # Before Poetry 2, a lock did not say where each package is needed; only its solver could tell.
        raise InputError(
            f"{path} is not a lock as Poetry 2 writes it ({_problem(error)}). Run 'poetry lock' with Poetry 2, which "
            "keeps the versions, or give the file that 'poetry export -o requirements.txt' writes."
        ) from None
    optional_groups = _optional_groups(path.with_name("pyproject.toml"))
    return [_locked(package, optional_groups, path.parent) for package in lock.package]


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


def _optional_groups(path: Path) -> set[str]:
    try:
        project = _Project.model_validate(read_table(path) if path.is_file() else {})
    except ValidationError as error:
        raise InputError(f"{path} is not valid ({_problem(error)}). See what 'poetry check' says.") from None
    return {canonicalize_name(name) for name, group in project.groups.items() if group.optional}


def _locked(package: _Package, optional_groups: Collection[str], folder: Path) -> Locked:
    name, source = package.name, package.source
    groups = [group for group in package.groups if canonicalize_name(group) not in optional_groups]
    if package.optional or not groups:
        return Locked(name)
    markers = {
        package.markers if isinstance(package.markers, str) else package.markers.get(each, "") for each in groups
    }
    marker = "" if "" in markers else " or ".join(sorted(markers))
    locked = Locked(name, marker=marker, hashes=[file.hash for file in package.files])
    if source.type == "legacy":
        return replace(locked, requirement=f"{name}=={package.version}", index=source.url)
    locked, place = replace(locked, is_direct=True), (folder / source.url).resolve()
    if source.type == "directory":
        return replace(locked, requirement=str(place), is_editable=package.develop)
    # Poetry keeps git's short form, user@host:path, which pip does not take.
    remote = source.url if "://" in source.url else f"ssh://{source.url.replace(':', '/', 1)}"
    url = {"git": f"git+{remote}@{source.resolved_reference}", "file": place.as_uri(), "url": source.url}[source.type]
    fragment = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
    return replace(locked, requirement=f"{name} @ {url}{fragment}")

"""Builds of the upstream's releases, for which the service fetches the source itself."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from unearth.evaluator import is_equality_specifier

from allwheel._advice.rules import Advice, advise
from allwheel._client.references import references_for
from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.pages import ListedFile, ProjectPage, Release
from allwheel._fetch.published import PublishedWheels
from allwheel._fetch.sources import rebuild_options
from allwheel._model.options import check_given
from allwheel._model.target import Target, allows
from allwheel_service import names
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import intake
from allwheel_service.builds.inputs import Input, Inputs, receiving
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm


def build_by_name(farm: Farm, caller: Caller, requirement: str, given: Mapping[str, object]) -> int:
    """Builds the upstream's newest release that matches, as in NAME or NAME==VERSION.

    Returns the build's number.

    It downloads, so call it on a thread and outside any transaction.
    """
    name, wanted = parse_requirement(requirement)
    caller.check_project(name)
    options = check_given(given)
    release = choose_release(
        mixed_page(farm, name), wanted, options.get("python") or farm.settings.pythons
    )
    return build_release(farm, caller, name, release, options)


def parse_requirement(text: str) -> tuple[str, SpecifierSet]:
    """The name and the versions in a text such as hnswlib==0.8.0."""
    with suppress(InvalidRequirement):
        requirement = Requirement(text.strip())
        if not (requirement.url or requirement.marker):
            return names.valid_name(requirement.name), requirement.specifier
    raise InputError(
        f"{text[:200]!r} is not a package's name. Write it like hnswlib or hnswlib==0.8.0."
    )


def parse_versions(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(
            f"{text[:200]!r} does not name versions. Write it like ==1.2 or <2."
        ) from None


def mixed_page(farm: Farm, name: str) -> ProjectPage:
    """The upstream's current page of a name, which is refused if the name is private."""
    if names.status_of(farm, name).private:
        message = (
            f"The name {name} is private on this farm, so the upstream's releases are not used. "
            f"An admin can change that: allwheel name {name} --mixed"
        )
        raise ApiError(409, "private_name", message)
    page = names.upstream_of(farm).current_page(name)
    if not page:
        raise not_found(f"project {name!r} in the upstream index", "Check the name.")
    return page


def choose_release(page: ProjectPage, wanted: SpecifierSet, pythons: Sequence[str]) -> Release:
    """The newest release that matches.

    Unless it is pinned, it is not yanked and supports one of `pythons`.
    """
    pinned = is_equality_specifier(wanted)
    usable = [
        version
        for version, release in page.releases.items()
        if pinned or (not release.is_yanked and supports(release, pythons))
    ]
    version = max(wanted.filter(usable), default=None)
    if version is None:
        newest = ", ".join(map(str, list(page.releases)[-5:])) or "none"
        raise InputError(
            f"No usable release of {page.name}{wanted} is in the upstream index for Python"
            f" {', '.join(pythons)}. Choose another version or Python; the newest releases are"
            f" {newest}."
        )
    return page.releases[version]


def supports(release: Release, pythons: Sequence[str]) -> bool:
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(release.files[0].requires_python or "")
        return any(allows(allowed, python) for python in pythons)
    return True


def source_of(name: str, release: Release) -> ListedFile:
    """The release's source distribution. A release with nothing to compile is refused."""
    if release.is_pure:
        raise ApiError(
            422,
            "pure_python",
            f"{name} {release.version} is pure Python, so there is nothing to compile.",
        )
    if not release.sdist:
        message = (
            f"{name} {release.version} has no source distribution. Submit its git URL instead."
        )
        raise ApiError(422, "no_source", message)
    return release.sdist


@dataclass(kw_only=True)
class _UpstreamWheels(PublishedWheels):
    farm: Farm

    def _save(self, wheel: ListedFile, folder: Path) -> Path:
        return _download(self.farm, wheel, folder)


def advice_for(farm: Farm, release: Release, targets: Sequence[Target]) -> Advice:
    """Downloads what it needs of a release, and says whether it is worth building."""
    with tempfile.TemporaryDirectory(dir=farm.store.scratch) as folder:
        return advise(
            _UpstreamWheels(release, IndexSettings(), Path(folder, "published"), farm=farm),
            targets,
            lambda: _download(farm, source_of(release.name, release), Path(folder, "source")),
            farm.settings.source_limits,
        )


def build_release(
    farm: Farm,
    caller: Caller,
    name: str,
    release: Release,
    given: Mapping[str, Any],
    workload: Input | None = None,
) -> int:
    """Downloads a release's source and published wheels, and starts its build."""
    sdist = source_of(name, release)
    check_options(given)
    with farm.database.reading() as session:
        intake.check_room(session, farm.settings, caller)
    with tempfile.TemporaryDirectory(dir=farm.store.scratch) as folder, ExitStack() as arriving:

        def receive(path: Path) -> Input:
            with path.open("rb") as file:
                return arriving.enter_context(receiving(farm.store, file, path.name))

        source = _download(farm, sdist, Path(folder, "source"))
        published = _UpstreamWheels(release, IndexSettings(), Path(folder, "published"), farm=farm)
        terms = intake.terms(farm)
        options = rebuild_options(published, given, terms.archs, lambda _note: None)
        references = tuple(map(receive, references_for(source, options, published, terms)))
        inputs = Inputs(receive(source), references, workload, needs_isolation=True)
        for file in (inputs.source, *references):
            names.record_origin(farm, name, file.sha256, is_upstream=True)
        return intake.accept(farm, caller, inputs, options, spare_references=True)


def check_options(given: Mapping[str, Any]) -> None:
    if "name" in given or "version" in given:
        raise InputError("The options 'name' and 'version' come from the release. Leave them out.")


def _download(farm: Farm, file: ListedFile, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / Path(file.filename).name
    names.upstream_of(farm).connection.download(file, path, farm.settings.max_upload_bytes)
    return path

"""Turns a SOURCE that is a requirement or a URL into an archive, with its options."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import parse_wheel_filename

from allwheel._errors import InputError, UnavailableError
from allwheel._fetch.git import check_out, parse_git_url, without_credentials
from allwheel._fetch.index_settings import read_index_settings
from allwheel._fetch.indexes import Indexes
from allwheel._fetch.pages import ListedFile, Release, is_archive_name
from allwheel._fetch.published import PublishedWheels
from allwheel._model.origin import Origin
from allwheel._model.target import Target, libc_minor_of, minor_of, this_python
from allwheel._source.packing.contents import Contents
from allwheel._source.packing.folder import pack
from allwheel._source.packing.listing import notes_on
from allwheel._wheel.contents import as_option, contents_of


@dataclass(frozen=True)
class Fetched:
    """A source that is ready to build or to upload."""

    archive: str
    options: dict[str, Any]
    published: PublishedWheels | None = None
    """Set if the source came from an index."""
    contents: Contents | None = None
    """Set if the source was a folder on this machine."""
    origin: Origin | None = None


def fetch_source(
    source: str,
    given: Mapping[str, Any],
    scratch: Path,
    default_archs: Sequence[str],
    say: Callable[[str], None],
) -> Fetched:
    """Fetches into `scratch`. `default_archs` may be built if `given` names no architecture."""
    if parse_git_url(source):
        return _fetch_url(source, given, scratch, say)
    requirement = _requirement(source)
    if requirement.url:
        return _fetch_url(requirement.url, {"name": requirement.name, **given}, scratch, say)
    settings = read_index_settings()
    with Indexes(settings) as indexes:
        try:
            release = indexes.release(requirement, target_pythons(given))
        except (InputError, UnavailableError) as error:
            if source != requirement.name:
                raise
            raise type(error)(
                f"There is no file or folder {source!r}, nor a package to fetch. {error}"
            ) from None
        say(f"Fetching {release.name} {release.version} from the package index.")
        sdist = download_sdist(indexes, release, scratch)
    published = PublishedWheels(release, settings, scratch / "published")
    return Fetched(str(sdist), rebuild_options(published, given, default_archs, say), published)


def target_pythons(given: Mapping[str, Any]) -> list[str]:
    return list(given.get("python") or [this_python()])


def _requirement(text: str) -> Requirement:
    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        # A missing file's name would pass for a project's.
        is_file_name = is_archive_name(text) or text.endswith((".txt", ".toml"))
        if requirement.url or not is_file_name:
            return requirement
    raise InputError(
        f"There is no file or folder {without_credentials(text)!r}. Give a project's folder,"
        " .tar.gz or .zip, a git URL, or a requirement such as hnswlib==0.8.0."
    )


def _fetch_url(
    text: str, given: Mapping[str, Any], scratch: Path, say: Callable[[str], None]
) -> Fetched:
    url = parse_git_url(text)
    if not url:
        raise InputError(
            f"Cannot fetch {without_credentials(text)!r}."
            " Give the URL of a git repository or an archive."
        )
    options = {**({"package-dir": url.subdirectory} if url.subdirectory else {}), **given}
    say(f"Fetching {without_credentials(text)}")
    if not text.startswith("git+") and is_archive_name(url.name.partition("?")[0]):
        with Indexes(read_index_settings()) as indexes:
            return Fetched(str(indexes.download(ListedFile.at(text), scratch)), options)
    archive = scratch / f"{url.name}.tar.gz"
    # With the commit's time on every file, a commit always gives the same archive, so a farm
    # finds its earlier build.
    committed = check_out(url, scratch / "checkout")
    packed = pack(scratch / "checkout", archive, options, modified=committed)
    assert packed.contents
    for note in notes_on(packed.contents):
        say(note)
    return Fetched(str(archive), packed.options, origin=packed.contents.origin())


def download_sdist(
    indexes: Indexes, release: Release, folder: Path, allowed_hashes: Collection[str] = ()
) -> Path:
    """Saves the release's source distribution: one that the lock names, if it names any."""
    locked = [file for file in release.sdists if not file.stated_hashes.isdisjoint(allowed_hashes)]
    sdist = locked[0] if locked else release.sdist
    if not sdist:
        raise InputError(
            f"{release.name} {release.version} has no source distribution."
            " Give its git URL instead."
        )
    return indexes.download(sdist, folder, allowed_hashes)


def rebuild_options(
    wheels: PublishedWheels,
    given: Mapping[str, Any],
    default_archs: Sequence[str],
    say: Callable[[str], None],
) -> dict[str, Any]:
    """`given`, with the release's name and version, and its wheel's contents and date."""
    release = wheels.release
    by_arch: dict[str, set[str]] = {}
    times = []
    for arch in given.get("archs") or default_archs:
        target = Target(target_pythons(given)[0], arch)
        wheel = wheels.reference_for(target, libc_minor_of(given.get("image", "")))
        wheel = wheel or _nearest_wheel(wheels, target)
        by_arch[arch] = contents_of(wheel) if wheel else set()
        times.append(wheel and wheels.upload_time(wheel))
    published = as_option(by_arch)
    if not published:
        say(
            f"{release.name} {release.version} has no published Linux wheel"
            " to compare the rebuild with."
        )
    defaults = {}
    if uploaded := max(filter(None, times), default=None):
        defaults["tools-date"] = f"{datetime.fromtimestamp(uploaded, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    contents = {"must-contain": [*published, *given.get("must-contain", [])]} if published else {}
    return {"name": release.name, "version": release.version, **defaults, **given, **contents}


def _nearest_wheel(wheels: PublishedWheels, target: Target) -> Path | None:
    """The wheel most like the target's. It does not install there, but shows what to expect."""
    python, wanted = target.python, minor_of(target.python)

    def distance(wheel: ListedFile) -> tuple[bool, int, bool, bool]:
        _, _, build_tag, tags = parse_wheel_filename(wheel.filename)
        minors = [
            int(match[1]) for tag in tags if (match := re.fullmatch(r"cp3(\d+)", tag.interpreter))
        ]
        gap = min((abs(minor - wanted) for minor in minors), default=99)
        other_threading = any(tag.abi.endswith("t") for tag in tags) != python.endswith("t")
        # One with a build tag may be an earlier rebuild, from a farm among the user's indexes.
        return bool(build_tag), gap, other_threading, bool(wheel.yanked)

    nearest_first = sorted(
        (each for each in wheels.release.wheels if target.has_platform_of(each.filename)),
        key=distance,
    )
    return next(filter(None, map(wheels.download, nearest_first)), None)

"""A project's page in a package index, read from either of its formats."""

import hashlib
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from unearth.collector import IndexHTMLParser

from allwheel._fetch.indexes import SDIST_ENDINGS

JSON_PAGE = "application/vnd.pypi.simple.v1+json"
HTML_PAGES = ("application/vnd.pypi.simple.v1+html", "text/html")


class ListedFile(BaseModel):
    """As the JSON format has it."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    core_metadata: bool | dict[str, str] | None = Field(
        default=None, validation_alias=AliasChoices("core-metadata", "dist-info-metadata")
    )
    size: int | None = None
    upload_time: str | None = None
    yanked: bool | str | None = False

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def sha256(self) -> str:
        return self.hashes.get("sha256", "").lower()

    @property
    def uploaded_at(self) -> float | None:
        with suppress(ValueError):
            return datetime.fromisoformat(self.upload_time or "").timestamp()
        return None


class Release(BaseModel):
    """One version's files."""

    version: str
    wheels: list[ListedFile] = []
    sdists: list[ListedFile] = []

    @property
    def files(self) -> list[ListedFile]:
        return [*self.sdists, *self.wheels]

    @property
    def is_yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def is_pure(self) -> bool:
        return bool(self.wheels) and all(
            wheel.filename.endswith("-any.whl") for wheel in self.wheels
        )

    @property
    def has_linux_wheel(self) -> bool:
        return any("linux" in wheel.filename.rpartition("-")[2] for wheel in self.wheels)

    @property
    def sdist(self) -> ListedFile | None:
        return min(
            self.sdists,
            key=lambda file: (bool(file.yanked), not file.filename.endswith(".gz")),
            default=None,
        )


class ProjectPage(BaseModel):
    name: str
    files: list[ListedFile]
    digest: str
    """Of the reply that it was read from."""
    etag: str = ""

    @cached_property
    def releases(self) -> dict[Version, Release]:
        """Oldest first. Files that installers would pass over are in none."""
        found: dict[Version, Release] = {}
        for file in self.files:
            with suppress(ValueError):
                version = _version_in(file.filename, self.name)
                release = found.get(version) or found.setdefault(
                    version, Release(version=str(version))
                )
                (release.wheels if file.is_wheel else release.sdists).append(file)
        return dict(sorted(found.items()))

    @cached_property
    def newest(self) -> Release | None:
        """What a plain install picks."""
        offered = [version for version, release in self.releases.items() if not release.is_yanked]
        final = [version for version in offered if not version.is_prerelease] or offered
        return self.releases[final[-1]] if final else None

    def file_named(self, filename: str) -> ListedFile | None:
        return next((file for file in self.files if file.filename == filename), None)


def _version_in(filename: str, project: str) -> Version:
    if filename.endswith(".whl"):
        name, version, _, _ = parse_wheel_filename(filename)
        if name == project:
            return version
    for ending in filter(filename.lower().endswith, SDIST_ENDINGS):
        # An old name or version may hold dashes.
        words = filename[: -len(ending)].split("-")
        for count in range(1, len(words)):
            if canonicalize_name("-".join(words[:count])) == project:
                return Version("-".join(words[count:]))
    raise ValueError(filename)


class _JsonPage(BaseModel):
    files: list[ListedFile]


def files_in(body: bytes, media_type: str, page_url: str) -> list[ListedFile]:
    """With absolute URLs. Raises ValueError for anything but a project's page."""
    # Any other kind of link would be to an installer's own disk, or a script on the farm's origin.
    return [
        file
        for file in _all_files(body, media_type, page_url)
        if file.url.startswith(("http://", "https://"))
    ]


def _all_files(body: bytes, media_type: str, page_url: str) -> list[ListedFile]:
    if media_type == JSON_PAGE:
        files = _JsonPage.model_validate_json(body).files
        return [file.model_copy(update={"url": _absolute(page_url, file.url)[0]}) for file in files]
    if media_type not in HTML_PAGES:
        raise ValueError(media_type)
    parser = IndexHTMLParser()
    parser.feed(body.decode(errors="replace"))
    base = urljoin(page_url, parser.base_url or "")
    files = [file for anchor in parser.anchors if (file := _linked_by(anchor, base))]
    # A proxy's sign-in or maintenance page also comes with status 200.
    if not files and b"pypi:repository-version" not in body:
        raise ValueError("no files")
    return files


def _absolute(base: str, link: str) -> tuple[str, str]:
    """The URL and its fragment."""
    return urldefrag(link if link.startswith("https://") else urljoin(base, link))


def _linked_by(anchor: dict[str, Any], base: str) -> ListedFile | None:
    url, fragment = _absolute(base, anchor.get("href") or "")
    filename = unquote(url.partition("?")[0].rpartition("/")[2])
    if not filename.lower().endswith((".whl", *SDIST_ENDINGS)):
        return None
    metadata = anchor.get("data-core-metadata") or anchor.get("data-dist-info-metadata") or "false"
    return ListedFile(
        filename=filename,
        url=url,
        hashes=_hashes_in(fragment),
        requires_python=anchor.get("data-requires-python") or None,
        core_metadata=_hashes_in(metadata) or metadata != "false" or None,
        upload_time=anchor.get("data-upload-time"),
        yanked=anchor.get("data-yanked") or "data-yanked" in anchor,
    )


def _hashes_in(text: str) -> dict[str, str]:
    algorithm, _, digest = text.partition("&")[0].partition("=")
    return {algorithm: digest} if digest and algorithm in hashlib.algorithms_guaranteed else {}

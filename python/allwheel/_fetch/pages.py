"""A project's page in a package index, read from either of its formats."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from html.parser import HTMLParser
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from unearth.collector import IndexHTMLParser

SDIST_ENDINGS = (".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz")
JSON_PAGE = "application/vnd.pypi.simple.v1+json"
HTML_PAGES = ("application/vnd.pypi.simple.v1+html", "text/html")
ACCEPT = f"{JSON_PAGE}, {HTML_PAGES[0]}; q=0.1, {HTML_PAGES[1]}; q=0.01"
_STATUS_METAS = {"status": "pypi:project-status", "reason": "pypi:project-status-reason"}
_PLAIN_MARKUP = r"</?(!doctype|!--|html|head|meta charset|title|body|h1|br|hr)[^<>]*>"


def is_archive_name(name: str) -> bool:
    """Whether it names a wheel or a source distribution."""
    return name.lower().endswith((".whl", *SDIST_ENDINGS))


class ListedFile(BaseModel):
    """A file that an index or a lock file lists, in the shape of the index's JSON format."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    filename: str
    url: str = Field(repr=False)  # It may hold a password.
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    core_metadata: bool | dict[str, str] | None = Field(
        default=None, validation_alias=AliasChoices("core-metadata", "dist-info-metadata")
    )
    size: int | None = None
    upload_time: str | None = None
    yanked: bool | str | None = False

    @classmethod
    def at(cls, link: str, **facts: Any) -> Self:
        """The file that an absolute URL names, with any hash in its fragment."""
        url, fragment = urldefrag(link)
        filename = unquote(url.partition("?")[0].rpartition("/")[2])
        return cls(filename=filename, url=url, hashes=_hashes_in(fragment), **facts)

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def tags(self) -> str:
        """A wheel's name from its Python tag on. Empty for any other file."""
        return "-".join(self.filename.split("-")[-3:]) if self.is_wheel else ""

    @property
    def sha256(self) -> str:
        return self.hashes.get("sha256", "").lower()

    @property
    def stated_hashes(self) -> set[str]:
        """As ALGORITHM:DIGEST."""
        return {f"{algorithm}:{value}".lower() for algorithm, value in self.hashes.items()}

    @property
    def uploaded_at(self) -> float | None:
        with suppress(ValueError):
            moment = datetime.fromisoformat(self.upload_time or "")
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return None


@dataclass(frozen=True)
class Release:
    """The files of one version of a project."""

    name: str
    version: str
    sdists: list[ListedFile]
    wheels: list[ListedFile]

    @property
    def files(self) -> list[ListedFile]:
        return [*self.sdists, *self.wheels]

    @cached_property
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
        """The source distribution to build: one that is not yanked, and a .tar.gz if possible."""
        return min(
            self.sdists,
            key=lambda file: (bool(file.yanked), not file.filename.endswith(".gz")),
            default=None,
        )


class ProjectPage(BaseModel):
    """All the files that an index lists for a project."""

    name: str
    files: list[ListedFile]
    digest: str = ""
    """Of the reply that it was read from."""
    etag: str = ""
    read_at: float = 0
    """When a farm first got that reply."""
    status: dict[str, str] = {}
    """The project's `status` and any `reason` for it (PEP 792). Empty if the index states none."""

    @property
    def is_quarantined(self) -> bool:
        return self.status.get("status") == "quarantined"

    @cached_property
    def by_sha256(self) -> dict[str, ListedFile]:
        return {file.sha256: file for file in self.files}

    @cached_property
    def releases(self) -> dict[Version, Release]:
        """Oldest first. Files that installers would pass over are in none."""
        found: dict[Version, Release] = {}
        for file in self.files:
            with suppress(ValueError):
                version = _version_in(file.filename, self.name)
                release = found.setdefault(version, Release(self.name, str(version), [], []))
                (release.wheels if file.is_wheel else release.sdists).append(file)
        return dict(sorted(found.items()))

    @property
    def strays(self) -> list[ListedFile]:
        """The files that are in no release."""
        released = {file.filename for each in self.releases.values() for file in each.files}
        return [file for file in self.files if file.filename not in released]

    @cached_property
    def newest(self) -> Release | None:
        """What a plain install picks."""
        offered = [version for version, release in self.releases.items() if not release.is_yanked]
        final = [version for version in offered if not version.is_prerelease] or offered
        return self.releases[final[-1]] if final else None

    def file_named(self, filename: str) -> ListedFile | None:
        return next((file for file in self.files if file.filename == filename), None)


def _version_in(filename: str, project: str) -> Version:
    """The version in the name of one of the project's files. Raises ValueError for any other."""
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


class _JsonStatus(BaseModel):
    status: dict[str, str | None] | None = Field(default=None, alias="project-status")


def files_in(body: bytes, content_type: str, page_url: str) -> list[ListedFile]:
    """A page's files, with absolute URLs. Raises ValueError if it is in neither format."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == JSON_PAGE:
        return [
            file.model_copy(update={"url": _absolute(page_url, file.url).partition("#")[0]})
            for file in _JsonPage.model_validate_json(body).files
        ]
    if media_type not in HTML_PAGES:
        raise ValueError(media_type)
    # unearth's own readers of whole pages lose sizes, times in HTML, and a yank with no reason.
    parser = IndexHTMLParser()
    parser.feed(body.decode(errors="replace"))
    base = urljoin(page_url, parser.base_url or "")
    files = (_linked_by(anchor, base) for anchor in parser.anchors)
    return [file for file in files if is_archive_name(file.filename)]


def page_to_pass_on(name: str, body: bytes, content_type: str, page_url: str) -> ProjectPage:
    """The page as a farm may list it. Raises ValueError for anything but a project's page."""
    files = files_in(body, content_type, page_url)
    if JSON_PAGE in content_type.lower():
        status = _JsonStatus.model_validate_json(body).status or {}
    else:
        html, metas = body.decode(errors="replace"), _MetaParser()
        metas.feed(html.partition("<a ")[0])
        status = {key: metas.contents.get(meta) for key, meta in _STATUS_METAS.items()}
        # A proxy's sign-in or maintenance page also comes with status 200.
        if not (files or "pypi:" in html or _is_bare(html, name)):
            raise ValueError("no files")
    page = ProjectPage(name=name, files=[], status={k: v for k, v in status.items() if v})
    if not page.is_quarantined:
        # Any other kind of link would be to an installer's disk, or a script on the farm's origin.
        page.files = [file for file in files if file.url.startswith(("http://", "https://"))]
    return page


class _MetaParser(HTMLParser):
    """Collects the contents of a page's <meta> tags, by name."""

    def __init__(self) -> None:
        super().__init__()
        self.contents: dict[str | None, str | None] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "meta":
            self.contents[dict(attrs).get("name")] = dict(attrs).get("content")


def _is_bare(html: str, name: str) -> bool:
    """Whether it is markup with no more than a heading that names the project."""
    text, tags = re.subn(_PLAIN_MARKUP, " ", html.lower())
    return tags > 0 and set(map(canonicalize_name, text.split())) <= {"links", "for", name}


def _absolute(base: str, link: str) -> str:
    # urljoin is slow on a page of thousands of links, and most need none.
    return link if link.startswith("https://") else urljoin(base, link)


def _linked_by(anchor: dict[str, Any], base: str) -> ListedFile:
    metadata = anchor.get("data-core-metadata") or anchor.get("data-dist-info-metadata") or "false"
    return ListedFile.at(
        _absolute(base, anchor.get("href") or ""),
        requires_python=anchor.get("data-requires-python") or None,
        core_metadata=_hashes_in(metadata) or metadata != "false" or None,
        upload_time=anchor.get("data-upload-time"),
        yanked=anchor.get("data-yanked") or "data-yanked" in anchor,
    )


def _hashes_in(text: str) -> dict[str, str]:
    return {name: value for name, value in parse_qsl(text) if name in hashlib.algorithms_guaranteed}

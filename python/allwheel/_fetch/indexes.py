"""Finds a requirement's files on the user's indexes, and downloads them. No project's code runs."""

import hashlib
import logging
import ssl
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self, cast

import httpx2
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import collect_links_from_location, is_secure_origin
from unearth.evaluator import Evaluator, is_equality_specifier
from unearth.fetchers import Fetcher, PyPIClient

from allwheel._errors import InputError, UnavailableError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._model.target import allows

# It warns of each index that lacks a project, which is usual.
logging.getLogger("unearth").addHandler(logging.NullHandler())

SDIST_ENDINGS = (".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz")
_LARGEST_DOWNLOAD = 4 * 2**30


@dataclass(frozen=True)
class File:
    name: str
    url: str = field(repr=False)
    hashes: Mapping[str, str] = field(default_factory=dict)
    """By algorithm, as the index or the lock file states them."""
    yanked: bool = False
    uploaded: datetime | None = None

    @classmethod
    def at(cls, link: Link) -> Self:
        hashes = {algorithm: values[0] for algorithm, values in (link.hash_option or {}).items()}
        return cls(
            link.filename, link.url_without_fragment, hashes, link.is_yanked, link.upload_time
        )

    @property
    def stated_hashes(self) -> set[str]:
        return {f"{algorithm}:{value}".lower() for algorithm, value in self.hashes.items()}


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    sdists: tuple[File, ...]
    wheels: tuple[File, ...]


def is_archive_name(name: str) -> bool:
    return name.lower().endswith((*SDIST_ENDINGS, ".whl"))


class _Session(PyPIClient):
    forbidden_means_absent: Collection[str] = ()

    def get(self, url: Any, **arguments: Any) -> httpx2.Response:
        """Were a broken private index passed over, a stranger's project of the same name could be built."""
        response = super().get(url, **arguments)
        host = httpx2.URL(url).host
        if response.status_code == HTTPStatus.FORBIDDEN and host not in self.forbidden_means_absent:
            raise InputError(
                f"{Link(str(url)).redacted} answered 403 Forbidden. Put its credentials in the"
                " index's URL or in ~/.netrc. If that is its answer for a project that it lacks,"
                f" set ALLWHEEL_IGNORE_403_FROM={host}."
            )
        if response.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            response.raise_for_status()
        return response


class Indexes:
    """Use it in a `with` block."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        try:
            context = (
                ssl.create_default_context(cafile=Path(settings.cert).expanduser())
                if settings.cert
                else None
            )
            if settings.client_cert:
                context = context or ssl.create_default_context()
                context.load_cert_chain(Path(settings.client_cert).expanduser())
            self._session = _Session(
                trusted_hosts=settings.trusted_hosts,
                verify=context or True,
                proxy=settings.proxy or None,
                timeout=httpx2.Timeout(180, connect=15),
                follow_redirects=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"pip's cert, client-cert or proxy setting is not usable ({error}). Correct it."
            ) from None
        self._session.forbidden_means_absent = settings.forbidden_means_absent
        main = settings.index_url or PackageFinder().sources[0]["url"]
        self._first_urls = () if settings.no_index else settings.first_index_urls
        self._urls = () if settings.no_index else (main, *settings.extra_index_urls)
        self._session.auth = MultiDomainBasicAuth(
            prompting=False, index_urls=[*self._first_urls, *self._urls]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def release(self, requirement: Requirement, pythons: Sequence[str] = ()) -> Release:
        """The newest that matches and, unless it is pinned, is not yanked and supports `pythons`."""
        name, pinned = (
            canonicalize_name(requirement.name),
            is_equality_specifier(requirement.specifier),
        )
        evaluator = Evaluator(name, ignore_compatibility=True, allow_yanked=pinned)
        by_version: dict[Version, list[Link]] = {}
        for link in self._links(name):
            package = evaluator.evaluate_link(link)
            if package and package.version and (pinned or _supports(link, pythons)):
                by_version.setdefault(Version(package.version), []).append(link)
        version = max(requirement.specifier.filter(by_version), default=None)
        if version is None:
            raise InputError(self._not_found(requirement, sorted(by_version)))
        files = [
            File.at(link) for link in sorted(by_version[version], key=lambda link: link.is_yanked)
        ]
        sdists = (
            file for ending in SDIST_ENDINGS for file in files if file.name.lower().endswith(ending)
        )
        return Release(
            name,
            str(version),
            tuple(sdists),
            tuple(file for file in files if file.name.endswith(".whl")),
        )

    def _not_found(self, requirement: Requirement, versions: list[Version]) -> str:
        if versions:
            newest = ", ".join(map(str, versions[-5:]))
            return (
                f"No release matches {requirement}. Choose another version; the newest are"
                f" {newest}."
            )
        places = [
            Link(url).redacted
            for url in (*self._first_urls, *self._urls, *self._settings.find_links)
        ]
        return (
            f"No usable release of {requirement.name} is in {', '.join(places) or 'any index'}. "
            "Check the name, the Python version and your index settings."
        )

    def _links(self, name: str) -> list[Link]:
        for url in self._first_urls:
            links = self._page(f"{url.rstrip('/')}/{name}/")
            # A farm's own index has the name, but no source.
            if any(link.filename.endswith(SDIST_ENDINGS) for link in links):
                return links
        links = [link for url in self._urls for link in self._page(f"{url.rstrip('/')}/{name}/")]
        return links + [
            link for url in self._settings.find_links for link in self._page(url, listing=True)
        ]

    def _page(self, url: str, *, listing: bool = False) -> list[Link]:
        link = Link(url) if "://" in url else Link.from_path(Path(url).expanduser().absolute())
        fetcher = cast(Fetcher, self._session)
        with _asking(link):
            if not is_secure_origin(fetcher, link):
                raise InputError(
                    f"The index {link.redacted} is not HTTPS. To use it, add it to pip's"
                    " trusted-host."
                )
            return list(collect_links_from_location(fetcher, link, expand=listing))

    def download(self, file: File, folder: Path, allowed_hashes: Collection[str] = ()) -> Path:
        """The file must have the hashes stated for it, and one of `allowed_hashes`, which are ALGORITHM:DIGEST."""
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / Path(file.name).name
        # As in pip, the bytes are taken as they come, since some servers call a .tar.gz gzip-encoded.
        download = self._session.get_stream(file.url, headers={"Accept-Encoding": "identity"})
        with _asking(Link(file.url)), download as response, path.open("wb") as saved:
            for chunk in response.raise_for_status().iter_raw():
                saved.write(chunk)
                if saved.tell() > _LARGEST_DOWNLOAD:
                    raise InputError(
                        f"{file.name} is larger than {_LARGEST_DOWNLOAD // 2**30} GB. Check its"
                        " URL."
                    )
        algorithms = {each.partition(":")[0] for each in (*file.stated_hashes, *allowed_hashes)}
        found = hashes_of(path, {"sha256", *algorithms})
        sha256 = next(each for each in found if each.startswith("sha256:"))
        if {
            each
            for each in file.stated_hashes
            if each.partition(":")[0] in hashlib.algorithms_guaranteed
        } - found:
            path.unlink()
            raise InputError(
                f"{file.name} has {sha256}, not the hash stated for it. Find out why it changed."
            )
        if allowed_hashes and found.isdisjoint(allowed_hashes):
            path.unlink()
            raise InputError(
                f"{file.name} has {sha256}, which is not among the requirement's hashes. "
                "If only wheels were locked, check this source and add its hash."
            )
        return path


def _supports(link: Link, pythons: Sequence[str]) -> bool:
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(link.requires_python or "")
        return all(allows(allowed, python) for python in pythons)
    return True


def hashes_of(path: Path, algorithms: set[str]) -> set[str]:
    found = set()
    for algorithm in algorithms & hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}:
        with path.open("rb") as file:
            found.add(f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}")
    return found


@contextmanager
def _asking(link: Link) -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPStatusError as error:
        answer = (
            f"{link.redacted} answered {error.response.status_code} {error.response.reason_phrase}."
        )
        if error.response.status_code in (401, 403):
            raise InputError(
                f"{answer} Put its credentials in the index's URL or in ~/.netrc."
            ) from None
        if error.response.is_client_error:
            raise InputError(f"{answer} Check the URL.") from None
        raise UnavailableError(f"{answer} Try again later.") from None
    except httpx2.RequestError as error:
        reason = str(error) or type(error).__name__
        raise UnavailableError(
            f"{link.redacted} does not answer ({reason}). Check your index settings."
        ) from None
    except (httpx2.InvalidURL, ValueError, KeyError):
        raise InputError(
            f"{link.redacted} is not a package index or a file on one. Check the URL."
        ) from None

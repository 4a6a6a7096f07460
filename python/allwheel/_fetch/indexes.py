"""Finds a requirement's files on the user's indexes, and downloads them."""

import hashlib
import logging
import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Self, cast

import httpx2
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import is_secure_origin
from unearth.evaluator import is_equality_specifier
from unearth.fetchers import Fetcher, PyPIClient

from allwheel._errors import InputError, UnavailableError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.pages import (
    ACCEPT,
    SDIST_ENDINGS,
    ListedFile,
    ProjectPage,
    Release,
    files_in,
    is_archive_name,
)
from allwheel._model.target import allows

# It logs what our own errors say.
logging.getLogger("unearth").addHandler(logging.NullHandler())

_ALGORITHMS = hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}
_LARGEST_DOWNLOAD = 4 * 2**30
_GIVE_CREDENTIALS = "Put its credentials in the index's URL or in ~/.netrc."


class Indexes:
    """A connection to the indexes that the settings name. Use it in a `with` block."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        try:
            self._session = PyPIClient(
                trusted_hosts=settings.trusted_hosts,
                verify=_tls_context(settings) or True,
                proxy=settings.proxy or None,
                timeout=httpx2.Timeout(180, connect=15),
                follow_redirects=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"pip's cert, client-cert or proxy setting is not usable ({error}). Correct it."
            ) from None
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
        """The newest that matches and, unless pinned, is not yanked and supports `pythons`."""
        name = canonicalize_name(requirement.name)
        files = self._files_of(name)
        if not is_equality_specifier(requirement.specifier):
            files = [file for file in files if not file.yanked and _supports(file, pythons)]
        releases = ProjectPage(name=name, files=files).releases
        version = max(requirement.specifier.filter(releases), default=None)
        if version is None:
            raise InputError(self._not_found(requirement, list(releases)))
        return releases[version]

    def _not_found(self, requirement: Requirement, versions: list[Version]) -> str:
        if versions:
            newest = ", ".join(map(str, versions[-5:]))
            return (
                f"No release matches {requirement}."
                f" Choose another version; the newest are {newest}."
            )
        places = [
            Link(url).redacted
            for url in (*self._first_urls, *self._urls, *self._settings.find_links)
        ]
        return (
            f"No usable release of {requirement.name} is in {', '.join(places) or 'any index'}. "
            "Check the name, the Python version and your index settings."
        )

    def _files_of(self, name: str) -> list[ListedFile]:
        for url in self._first_urls:
            files = self._project_files(url, name)
            # A farm's own index has the name, but no source.
            if any(file.filename.endswith(SDIST_ENDINGS) for file in files):
                return files
        files = [file for url in self._urls for file in self._project_files(url, name)]
        for place in self._settings.find_links:
            link = _link_to(place)
            is_folder = link.is_file and link.file_path.is_dir()
            for each in map(Link.from_path, link.file_path.iterdir()) if is_folder else [link]:
                if is_archive_name(each.filename):
                    self._require_secure(each)
                    files.append(ListedFile.at(each.url))
                elif not each.is_file or each.filename.endswith((".html", ".htm")):
                    files += self._page(each)
        return files

    def _project_files(self, index_url: str, name: str) -> list[ListedFile]:
        index = _link_to(index_url)
        page = "index.html" if index.is_file else ""
        return self._page(Link(f"{index.url.rstrip('/')}/{name}/{page}"))

    def _page(self, link: Link) -> list[ListedFile]:
        """The files that a page lists. Only "not found" counts as none.

        Were a broken private index passed over, a stranger's project of that name could be built.
        """
        self._require_secure(link)
        with _asking(link):
            response = self._session.get(link.url, headers={"Accept": ACCEPT})
            if response.status_code == HTTPStatus.FORBIDDEN:
                host = link.parsed.hostname
                if host in self._settings.forbidden_means_absent:
                    return []
                raise InputError(
                    f"{link.redacted} answered 403 Forbidden. {_GIVE_CREDENTIALS} If that is its"
                    f" answer for a project that it lacks, set ALLWHEEL_IGNORE_403_FROM={host}."
                )
            if response.status_code == HTTPStatus.NOT_FOUND:
                return []
            content_type = response.raise_for_status().headers["content-type"]
            return files_in(response.content, content_type, str(response.url))

    def _require_secure(self, link: Link) -> None:
        with _asking(link):
            is_secure = is_secure_origin(cast(Fetcher, self._session), link)
        if not is_secure:
            raise InputError(
                f"The index {link.redacted} is not HTTPS. To use it, add it to pip's trusted-host."
            )

    def download(
        self, file: ListedFile, folder: Path, allowed_hashes: Collection[str] = ()
    ) -> Path:
        """Saves a file, which must have its stated hashes, and one of `allowed_hashes` if any.

        Those are a lock's, as ALGORITHM:DIGEST.
        """
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / Path(file.filename).name
        # As in pip, the bytes are taken as they come: some servers call a .tar.gz gzip-encoded.
        download = self._session.get_stream(file.url, headers={"Accept-Encoding": "identity"})
        with _asking(Link(file.url)), download as response, path.open("wb") as saved:
            for chunk in response.raise_for_status().iter_raw():
                saved.write(chunk)
                if saved.tell() > _LARGEST_DOWNLOAD:
                    raise InputError(
                        f"{file.filename} is larger than {_LARGEST_DOWNLOAD // 2**30} GB."
                        " Check its URL."
                    )
        stated = {each for each in file.stated_hashes if each.partition(":")[0] in _ALGORITHMS}
        found = hashes_of(path, algorithms_of([*stated, *allowed_hashes]))
        if not stated <= found:
            fault = "not the hash stated for it. Find out why it changed."
        elif allowed_hashes and found.isdisjoint(allowed_hashes):
            fault = (
                "which is not among the requirement's hashes."
                " If only wheels were locked, check this source and add its hash."
            )
        else:
            return path
        (sha256,) = hashes_of(path, {"sha256"})
        path.unlink()
        raise InputError(f"{file.filename} has {sha256}, {fault}")


def algorithms_of(hashes: Collection[str]) -> set[str]:
    return {each.partition(":")[0] for each in hashes}


def hashes_of(path: Path, algorithms: set[str]) -> set[str]:
    """A file's hashes, as ALGORITHM:DIGEST, by those of the algorithms that Python has."""
    found = set()
    for algorithm in algorithms & _ALGORITHMS:
        with path.open("rb") as file:
            found.add(f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}")
    return found


def _tls_context(settings: IndexSettings) -> ssl.SSLContext | None:
    """None unless the user has certificates of their own."""
    if not (settings.cert or settings.client_cert):
        return None
    context = ssl.create_default_context(cafile=settings.cert and Path(settings.cert).expanduser())
    if settings.client_cert:
        context.load_cert_chain(Path(settings.client_cert).expanduser())
    return context


def _link_to(place: str) -> Link:
    """`place` is a URL or a path."""
    return Link(place) if "://" in place else Link.from_path(Path(place).expanduser().absolute())


def _supports(file: ListedFile, pythons: Sequence[str]) -> bool:
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(file.requires_python or "")
        return all(allows(allowed, python) for python in pythons)
    return True


@contextmanager
def _asking(link: Link) -> Iterator[None]:
    """Turns a failed request into an error that names the URL, without its password."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        response = error.response
        answer = f"{link.redacted} answered {response.status_code} {response.reason_phrase}."
        if response.status_code in (401, 403):
            raise InputError(f"{answer} {_GIVE_CREDENTIALS}") from None
        if response.is_client_error:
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

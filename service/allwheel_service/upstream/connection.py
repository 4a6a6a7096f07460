"""Every request that the service makes for its upstream."""

import base64
import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

import httpx2

from allwheel._errors import InputError, TooLargeError
from allwheel._fetch.pages import ACCEPT, ListedFile, ProjectPage, page_to_pass_on
from allwheel_service.errors import ApiError
from allwheel_service.upstream.deadlines import client_with_deadline

_LARGEST_PAGE = 128 * 2**20
_MOST_REDIRECTS = 5
# A reply that keeps trickling in may take this many times the timeout.
_TIMEOUTS_PER_REPLY = 12


class UpstreamError(ApiError):
    """The upstream failed to answer properly.

    It may pass. It never means that a project does not exist.
    """

    def __init__(self, what_it_did: str, *, timed_out: bool = False) -> None:
        message = (
            f"The farm's upstream index {what_it_did}. Try again, or ask the operator to check"
            " ALLWHEEL_UPSTREAM_URL."
        )
        super().__init__(504 if timed_out else 502, "upstream_failed", message)


class UpstreamClient:
    """Fetches the upstream's pages and files. Its credentials go to its own origin alone."""

    def __init__(self, url: str, timeout: float, password_file: Path | None) -> None:
        given = httpx2.URL(url)
        self.url = httpx2.URL(f"{str(given.copy_with(userinfo=b'')).rstrip('/')}/")
        # Some indexes take a token as a part of the path, and nothing tells which part it is.
        self._path_parts = set(given.path.split("/")) - {"", "simple"}
        self._login = (given.username, given.password) if given.userinfo else None
        self._password_file = password_file
        self._user_agent = f"allwheel/{version('allwheel')}"
        self._http = client_with_deadline(silence=timeout, deadline=_TIMEOUTS_PER_REPLY * timeout)

    def _credentials(self) -> dict[str, str]:
        if not self._login:
            return {}
        user, password = self._login
        try:
            # Anew each time, as some indexes' passwords last only hours.
            password = self._password_file.read_text().strip() if self._password_file else password
        except (OSError, UnicodeError):
            raise UpstreamError("needs ALLWHEEL_UPSTREAM_PASSWORD_FILE to be readable") from None
        basic = base64.b64encode(f"{user}:{password}".encode()).decode()
        return {"Authorization": f"Basic {basic}"}

    def is_proxied(self, file: ListedFile) -> bool:
        """Whether the farm passes the file on, since its link needs or may show credentials."""
        return bool(self._login) or any(part in unquote(file.url) for part in self._path_parts)

    def page(self, name: str, known: ProjectPage | None) -> ProjectPage | None:
        """Fetches a project's page.

        None if the upstream says that it has no such project, and `known` itself if that is still
        current.
        """
        headers = {"Accept": ACCEPT, "Accept-Encoding": "gzip"}
        headers |= {"If-None-Match": known.etag} if known and known.etag else {}
        with self._asking(f"{self.url}{name}/", headers, may_leave_origin=False) as response:
            if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                return None
            if known and response.status_code == HTTPStatus.NOT_MODIFIED:
                return known
            require_success(response)
            body = self._whole_page(response)
        digest, etag = hashlib.sha256(body).hexdigest(), response.headers.get("etag", "")
        if known and (known.digest, known.etag) == (digest, etag):
            return known
        content_type = response.headers.get("content-type", "")
        try:
            page = page_to_pass_on(name, body, content_type, str(response.url))
        except ValueError:
            raise UpstreamError("answered with something other than a project's page") from None
        return page.model_copy(update={"digest": digest, "etag": etag, "read_at": time.time()})

    def _whole_page(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _LARGEST_PAGE:
                raise UpstreamError(f"sent a page of more than {_LARGEST_PAGE // 2**20} MB")
        return bytes(body)

    def opening(
        self, url: str, headers: Mapping[str, str] = {}
    ) -> AbstractContextManager[httpx2.Response]:
        """A file that a page links to.

        Read it with `iter_raw`: some servers call a .tar.gz gzip-encoded.
        """
        return self._asking(url, {**headers, "Accept-Encoding": "identity"}, may_leave_origin=True)

    def download(self, file: ListedFile, path: Path, limit: int) -> str:
        """Saves a file at `path`, checks it against the page's hashes, and returns its SHA-256."""
        algorithms = {"sha256", *file.hashes} & hashlib.algorithms_guaranteed - {
            "shake_128",
            "shake_256",
        }
        digests = {
            algorithm: hashlib.new(algorithm, usedforsecurity=False) for algorithm in algorithms
        }
        with self.opening(file.url) as response, path.open("wb") as saved:
            require_success(response)
            for chunk in response.iter_raw():
                saved.write(chunk)
                for digest in digests.values():
                    digest.update(chunk)
                if saved.tell() > limit:
                    raise TooLargeError(
                        f"{file.filename} is larger than this farm's limit of {limit:,} bytes. "
                        "Ask the operator to raise ALLWHEEL_MAX_UPLOAD_BYTES."
                    )
        if any(
            digests[each].hexdigest() != file.hashes[each].lower()
            for each in algorithms & file.hashes.keys()
        ):
            raise InputError(
                f"{file.filename} does not have the hash that the upstream states. Find out why."
            )
        return digests["sha256"].hexdigest()

    @contextmanager
    def _asking(
        self, url: str, headers: Mapping[str, str], *, may_leave_origin: bool
    ) -> Iterator[httpx2.Response]:
        try:
            with closing(
                self._after_redirects(httpx2.URL(url), headers, may_leave_origin)
            ) as response:
                yield response
        except httpx2.TimeoutException:
            raise UpstreamError("answers too slowly", timed_out=True) from None
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            raise UpstreamError(f"does not answer ({str(error) or type(error).__name__})") from None

    def _after_redirects(
        self, url: httpx2.URL, headers: Mapping[str, str], may_leave_origin: bool
    ) -> httpx2.Response:
        """The reply at the end of the redirects.

        Each request is made afresh, so that neither credentials nor cookies are carried to another
        origin.
        """
        for _ in range(_MOST_REDIRECTS):
            is_origin = (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)
            if not (is_origin or may_leave_origin):
                raise UpstreamError(
                    f"redirects a page to another site, {url.scheme}://{url.netloc.decode()}"
                )
            own = {
                **headers,
                **(self._credentials() if is_origin else {}),
                "User-Agent": self._user_agent,
            }
            response = self._http.send(
                httpx2.Request("GET", url.copy_with(userinfo=b""), headers=own), stream=True
            )
            if not response.next_request:
                return response
            response.close()
            url = response.next_request.url
        raise UpstreamError("redirects without end")


def require_success(response: httpx2.Response) -> None:
    if not response.is_success:
        raise UpstreamError(f"answered {response.status_code} {response.reason_phrase}".rstrip())

"""Writes the index's pages, as HTML or JSON."""

import gzip
import hashlib
import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from allwheel._fetch.pages import JSON_PAGE, ListedFile
from allwheel_service.index.listing import Listing
from allwheel_service.upstream.connection import UpstreamClient

_TEMPLATES = Environment(
    loader=PackageLoader("allwheel_service.index"), autoescape=True, trim_blocks=True
)


@dataclass(frozen=True)
class Body:
    """A written page. It is kept compressed, as nearly every client takes it so."""

    media_type: str
    sha256: str
    compressed: bytes


@lru_cache(maxsize=256)
def _latest(*_key: Hashable) -> dict[Hashable, Body]:
    """Room for the latest body of one page, by what it was written from."""
    return {}


def project_body(
    listing: Listing, media_type: str, connection: UpstreamClient | None, *, for_uv: bool
) -> Body:
    """A project's page. A large one has thousands of files, and is too slow to write each time."""
    own = tuple((w.row.filename, w.state, w.reason, w.is_rebuild) for w in listing.wheels)
    contents = (own, *listing.found_hashes.items(), listing.upstream and listing.upstream.digest)
    latest = _latest(listing.name, media_type, connection, for_uv, bool(own))
    if not (body := latest.get(contents)):
        body = write_body(_project_page(listing, connection, for_uv), media_type, listing.notes)
        latest.clear()
        latest[contents] = body
    return body


def _project_page(
    listing: Listing, connection: UpstreamClient | None, for_uv: bool
) -> dict[str, Any]:
    releases, upstream = listing.releases(for_uv=for_uv), listing.upstream
    shown = [file for release in releases.values() for file in release]
    shown += upstream.strays if upstream else []
    files = [_as_served(file, listing, connection) for file in shown]
    # A quarantined project has no files, so one with a restored wheel has no status.
    status = upstream.status if upstream and not (upstream.is_quarantined and files) else {}
    # From 1.1 on, a page promises sizes, which an upstream's HTML lacks.
    version = "1.0" if any(file.size is None for file in files) else "1.4" if status else "1.1"
    return {
        "meta": {"api-version": version},
        "name": listing.name,
        **({"project-status": status} if status else {}),
        "versions": list(map(str, sorted(releases))),
        "files": [file.model_dump(exclude_none=True) for file in files],
    }


def _as_served(file: ListedFile, listing: Listing, connection: UpstreamClient | None) -> ListedFile:
    """A file with any hash that the farm found, and the farm's link if need be."""
    if sha256 := listing.found_hashes.get(file.filename):
        file = file.model_copy(update={"hashes": {"sha256": sha256, **file.hashes}})
    if connection and file.url.startswith("http") and connection.is_proxied(file):
        url = f"../../files/upstream/{listing.name}/{quote(file.filename, safe='')}"
        file = file.model_copy(update={"url": url})
    return file


def write_body(page: dict[str, Any], media_type: str, notes: Sequence[str] = ()) -> Body:
    """A page from its content in the JSON format. Only the HTML format shows `notes`."""
    is_json = media_type == JSON_PAGE
    text = (
        json.dumps(page)
        if is_json
        else _TEMPLATES.get_template("simple.html").render(page, page=page, notes=notes)
    )
    sha256 = hashlib.sha256(f"{media_type}{text}".encode()).hexdigest()
    return Body(media_type, sha256, gzip.compress(text.encode(), 4, mtime=0))

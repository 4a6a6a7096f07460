"""Writes the index's pages, as HTML or JSON."""

import gzip
import hashlib
import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader
from packaging.version import Version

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


@dataclass(frozen=True)
class _PageKey:
    """All that a project's page depends on.

    A large project's has thousands of files, and is too slow to write for each request.
    """

    listing: Listing = field(compare=False)
    contents: Hashable
    media_type: str
    connection: UpstreamClient | None


def project_body(listing: Listing, media_type: str, connection: UpstreamClient | None) -> Body:
    own = repr((listing.own_files, listing.notes, sorted(listing.found_hashes.items())))
    contents = (listing.name, own, listing.upstream and listing.upstream.digest)
    return _project_body(_PageKey(listing, contents, media_type, connection))


@lru_cache(maxsize=256)
def _project_body(key: _PageKey) -> Body:
    listing = key.listing
    theirs = listing.upstream.files if listing.upstream else []
    files = [*(_as_served(file, key) for file in theirs), *listing.own_files]
    versions = {
        *map(Version, listing.own_versions),
        *(listing.upstream.releases if listing.upstream else ()),
    }
    page = {
        # Version 1.1 promises sizes, which an upstream's HTML lacks.
        "meta": {"api-version": "1.0" if any(file.size is None for file in files) else "1.1"},
        "name": listing.name,
        "versions": list(map(str, sorted(versions))),
        "files": [file.model_dump(exclude_none=True) for file in files],
    }
    return write_body(page, key.media_type, listing.notes)


def _as_served(file: ListedFile, key: _PageKey) -> ListedFile:
    """An upstream's file with any hash that the farm found, and the farm's link if need be."""
    if sha256 := key.listing.found_hashes.get(file.filename):
        file = file.model_copy(update={"hashes": {"sha256": sha256, **file.hashes}})
    if key.connection and key.connection.is_proxied(file):
        url = f"../../files/upstream/{key.listing.name}/{quote(file.filename, safe='')}"
        file = file.model_copy(update={"url": url})
    return file


def write_body(page: dict[str, Any], media_type: str, notes: Sequence[str] = ()) -> Body:
    """A page from its content in the JSON format. Only the HTML format shows `notes`."""
    is_json = media_type == JSON_PAGE
    text = (
        json.dumps(page)
        if is_json
        else _TEMPLATES.get_template("simple.html").render(page, notes=notes)
    )
    sha256 = hashlib.sha256(f"{media_type}{text}".encode()).hexdigest()
    return Body(media_type, sha256, gzip.compress(text.encode(), 4, mtime=0))

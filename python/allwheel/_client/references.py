"""Sends a fetched source to a farm, with the published wheel for each job that the farm will make of it."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from allwheel._client.connection import RefusalError
from allwheel._client.full_client import FullClient
from allwheel._client.resources import BAD_REFERENCE, Build, UploadTerms
from allwheel._errors import InputError
from allwheel._fetch.published import PublishedWheels
from allwheel._model.target import Target, libc_minor_of
from allwheel._source.archives import unpack
from allwheel._source.project import read_project
from allwheel._source.selection import choose_pythons

_WITHOUT = "The build is not compared with the published wheel's tests and speed"


def submit_with_references(
    client: FullClient,
    archive: Path,
    options: dict[str, Any],
    published: PublishedWheels | None,
    say: Callable[[str], object],
) -> Build:
    """A farm that would take the source alone still builds it."""
    if not published:
        return client.submit(archive, options)
    terms = client.upload_terms()
    if not terms:
        say(f"{_WITHOUT}: the farm is too old to take one.")
    elif references := references_for(archive, options, published, terms):
        try:
            return client.submit(archive, options, references=references)
        except RefusalError as error:
            if error.code not in ("too_large", BAD_REFERENCE):
                raise
            build = client.submit(archive, options)
            say(f"{_WITHOUT}: the farm refused it. {error}")
            return build
    return client.submit(archive, options)


def references_for(archive: Path, given: dict[str, Any], published: PublishedWheels, terms: UploadTerms) -> list[Path]:
    with tempfile.TemporaryDirectory(prefix="allwheel-") as folder:
        try:
            root = unpack(archive, Path(folder), terms.source_limits, given.get("package-dir", ""))
            project = read_project(root, given)
            options = project.common_options
            pythons = choose_pythons(project, options, terms.pythons)
        except InputError:
            # Whether the source will do is for the farm to say.
            return []
    libc_minor = libc_minor_of(options.image or terms.image)
    targets = (Target(python, arch) for arch in options.archs or terms.archs for python in pythons)
    return list(dict.fromkeys(filter(None, (published.reference_for(target, libc_minor) for target in targets))))

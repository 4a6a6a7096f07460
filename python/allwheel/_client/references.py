"""Sends a fetched source to a farm, with the published wheel for each job that the farm will make of it."""

import tempfile
from pathlib import Path
from typing import Any

from allwheel._api.builds import Build, UploadTerms
from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._errors import InputError
from allwheel._fetch.published import PublishedWheels
from allwheel._model.options import Options
from allwheel._model.target import ANY_LIBC_MINOR, Target, libc_minor_of
from allwheel._source.archive.unpacking import unpack
from allwheel._source.project import read_project
from allwheel._source.selection import choose_pythons


def submit_with_references(
    client: Client, archive: Path, options: dict[str, Any], published: PublishedWheels | None
) -> Build:
    """The source never goes alone, since its wheel would replace one that it was not compared with."""
    references = (
        references_for(archive, options, published, client.upload_terms()) if published else []
    )
    try:
        return client.submit(archive, options, references=references, fetched=True)
    except RefusalError as error:
        if references and error.code == "too_large":
            advice = (
                "The upload includes the published wheel for each Python, so fewer Pythons at a"
                " time may fit."
            )
            raise RefusalError(f"{error} {advice}", code=error.code) from None
        raise


def references_for(
    archive: Path, given: dict[str, Any], published: PublishedWheels, terms: UploadTerms
) -> list[Path]:
    with tempfile.TemporaryDirectory(prefix="allwheel-") as folder:
        try:
            root = unpack(archive, Path(folder), terms.source_limits, given.get("package-dir", ""))
            project = read_project(root, given)
            options = project.common_options
            pythons = choose_pythons(project, options, terms.pythons)
        except InputError:
            # Whether the source will do is for the farm to say.
            options = Options.from_json(given)
            pythons = list(options.python or terms.pythons)
    libc_minor = libc_minor_of(options.image or terms.image)
    targets = (Target(python, arch) for arch in options.archs or terms.archs for python in pythons)
    # With one that needs a newer C library than the image has, the job holds its wheel and says why.
    found = (
        published.reference_for(each, libc_minor) or published.reference_for(each, ANY_LIBC_MINOR)
        for each in targets
    )
    return list(dict.fromkeys(filter(None, found)))

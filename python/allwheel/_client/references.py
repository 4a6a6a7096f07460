"""Sends a fetched source to a farm, with the published wheel for each of its jobs."""

from pathlib import Path
from typing import Any

from allwheel._api.builds import Build, UploadTerms
from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._errors import InputError
from allwheel._fetch.published import PublishedWheels
from allwheel._model.options import Configuration, Options
from allwheel._model.origin import Origin
from allwheel._model.target import ANY_LIBC_MINOR, Target, libc_minor_of
from allwheel._source.planner import plan_build


def submit_with_references(
    client: Client,
    archive: Path,
    options: dict[str, Any],
    published: PublishedWheels | None,
    origin: Origin | None = None,
) -> Build:
    """Uploads them together. Alone, its wheel would replace one that it was not compared with."""
    references = (
        references_for(archive, options, published, client.upload_terms()) if published else []
    )
    try:
        return client.submit(archive, options, references=references, fetched=True, origin=origin)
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
    """The published wheel for each job that a farm with these terms will plan."""
    try:
        with plan_build(archive, given, terms.capabilities) as plan:
            jobs = plan.jobs
    except InputError:
        # Whether the source will do is for the farm to say.
        options = Options.from_json(given)
        jobs = {
            Target(python, arch): Configuration(options)
            for arch in options.archs or terms.archs
            for python in options.python or terms.pythons
        }
    # Given one that needs a newer C library than the image has, the job holds its wheel.
    found = (
        published.reference_for(target, libc_minor_of(job.options.image or terms.image))
        or published.reference_for(target, ANY_LIBC_MINOR)
        for target, job in jobs.items()
    )
    return list(dict.fromkeys(filter(None, found)))

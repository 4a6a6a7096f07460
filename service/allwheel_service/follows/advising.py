"""Spares the farm a follow of a package whose rebuild would gain nothing."""

import time
from collections.abc import Mapping
from typing import Any

from packaging.specifiers import SpecifierSet

from allwheel._errors import InputError
from allwheel._fetch.pages import ProjectPage
from allwheel._model.target import Target
from allwheel_service.builds import intake, releases
from allwheel_service.db.models import FollowRow
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.follows.wanted import record_advice


def refuse_if_kept(
    farm: Farm, page: ProjectPage, also: SpecifierSet, options: Mapping[str, Any]
) -> None:
    """Refuses a new follow if the advice is `keep` for its newest release and the one in `also`."""
    with farm.database.reading() as session:
        if session.get(FollowRow, page.name):
            return
    pythons = options.get("python") or farm.settings.pythons
    archs = options.get("archs") or intake.terms(farm).archs
    chosen = (releases.choose_release(page, each, pythons) for each in (SpecifierSet(), also))
    for release in {each.version: each for each in chosen}.values():
        supported = [each for each in pythons if releases.supports(release, [each])] or pythons
        targets = [Target(python, arch) for python in supported for arch in archs]
        try:
            advice = releases.advice_for(farm, release, targets)
        except (ApiError, InputError):
            # The follow reports a download that fails, and tries it again.
            return
        if release is page.newest:
            record_advice(farm, release, advice, time.time())
        if advice.action != "keep":
            return
    releases.source_of(page.name, release)
    message = (
        f"{page.name} {release.version} is best kept as published: {advice.reason}."
        f" To build it anyway, run 'allwheel follow {page.name}'."
    )
    raise ApiError(422, "advised_keep", message)

"""When an earlier build of the same upload no longer stands in for a new one."""

from allwheel._errors import InputError
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.scheduling.fleet import Fleet


def is_outdated(build: BuildRow, fleet: Fleet) -> bool:
    """Whether a wheel of the build is yanked, or lacks a level that the workers now run."""
    is_yanked = any(wheel.yanked_reason is not None for wheel in build.wheels)
    return is_yanked or any(_lacks_a_level(job, fleet) for job in build.jobs)


def _lacks_a_level(job: JobRow, fleet: Fleet) -> bool:
    """Whether a new job would ship or test a level that this one does not."""
    if not job.levels or not fleet.runnable_levels:
        return False
    try:
        today = fleet.levels_for(job)
    except InputError:
        return False
    return any(
        level.name not in job.levels["shipped"]
        or (level.name in job.levels["untested"] and level not in today.untested)
        for level in today.shipped
    )

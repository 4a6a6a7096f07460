"""When an earlier build of the same upload no longer stands in for a new one."""

from allwheel._errors import InputError
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.scheduling.fleet import Fleet


def is_outdated(build: BuildRow, fleet: Fleet) -> bool:
    """Whether a wheel of the build is yanked or recalled, or lacks a level of the workers."""
    is_yanked = any(wheel.yanked_reason is not None for wheel in build.wheels)
    is_recalled = any(wheel.recall_reason and not wheel.is_restored for wheel in build.wheels)
    return is_yanked or is_recalled or any(_lacks_a_level(job, fleet) for job in build.jobs)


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

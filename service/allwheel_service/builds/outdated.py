"""When an earlier build of the same upload no longer stands in for a new one."""

from allwheel._errors import InputError
from allwheel._model.options import Configuration
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.scheduling.fleet import Fleet


def is_outdated(build: BuildRow, fleet: Fleet) -> bool:
    is_yanked = any(wheel.yanked_reason is not None for wheel in build.wheels)
    return is_yanked or any(_lacks_a_level(job, fleet) for job in build.jobs)


def _lacks_a_level(job: JobRow, fleet: Fleet) -> bool:
    """One that a new job would ship, or would test. Having more levels than that is no lack."""
    if not job.levels or not fleet.runnable_levels:
        return False
    try:
        today = fleet.choose_levels(Configuration.from_json(job.options).options, job.arch)
    except InputError:
        return False
    return any(
        level.name not in job.levels["shipped"]
        or (level.name in job.levels["untested"] and level not in today.untested)
        for level in today.shipped
    )

"""What becomes of the queued builds if a worker is retired."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.operators import Retirement
from allwheel._errors import InputError
from allwheel._model.options import Configuration
from allwheel_service.db.models import JobRow
from allwheel_service.scheduling.fleet import Fleet


def retirement(session: Session, fleet: Fleet, worker_id: str) -> Retirement:
    rest = fleet.without(worker_id)
    lost = fleet.runnable_levels - rest.runnable_levels
    failing, reduced, waiting = set(), set(), set()
    stranded = select(JobRow).where(JobRow.state == "queued", JobRow.top_level.in_(lost))
    for job in session.scalars(stranded) if lost else ():
        if not rest.kinds:
            waiting.add(job.build_id)
            continue
        try:
            rest.choose_levels(Configuration.from_json(job.options).options, job.arch)
            reduced.add(job.build_id)
        except InputError:
            failing.add(job.build_id)
    return Retirement(failing=_ids(failing), reduced=_ids(reduced - failing), waiting=_ids(waiting))


def _ids(numbers: set[int]) -> list[str]:
    return list(map(str, sorted(numbers)))

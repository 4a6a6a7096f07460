"""What the page of workers shows."""

from typing import Any

from allwheel_service.builds.views import Views
from allwheel_service.db.rows import job_row
from allwheel_service.farm import Farm

_MOST_WAITING = 50


def read(farm: Farm, views: Views) -> dict[str, Any]:
    everyone, fleet = views.workers(), views.fleet
    busy = {each.id: job_row(views.session, each.job_id) for each in everyone if each.job_id}
    return {
        "workers": sorted(everyone, key=lambda worker: worker.state == "retired"),
        "jobs": busy,
        "titles": {
            worker_id: views.build(str(job.build_id)).title for worker_id, job in busy.items()
        },
        "warnings": {each.id: str(fleet.retirement(each)) for each in fleet.everyone},
        "has_worker": bool(fleet.online),
        "waiting": views.waiting_builds(_MOST_WAITING),
        "queues": views.queues(),
        "jobs_without_level": views.jobs_without_level(),
        "broker_answers": farm.broker_answers,
    }

"""Workers and their queues."""

from fastapi import APIRouter

from allwheel._api.builds import Page
from allwheel._api.operators import Queue, Retirement, Worker
from allwheel_service.db.rows import worker_row
from allwheel_service.routes.access import IS_ADMIN, MAY_READ, TheFarm, TheViews

router = APIRouter(prefix="/api/v1", tags=["Workers"], dependencies=[MAY_READ])


@router.get("/workers")
def list_workers(views: TheViews) -> Page[Worker]:
    """Lists the registered workers."""
    return Page[Worker](items=views.workers())


@router.get("/workers/{worker_id}/retire-check")
def check_retirement(worker_id: str, views: TheViews) -> Retirement:
    """Says what retiring a worker would do to the queued builds."""
    return views.fleet.retirement(worker_row(views.session, worker_id))


@router.post("/workers/{worker_id}/retire", dependencies=[IS_ADMIN])
def retire_worker(worker_id: str, farm: TheFarm, views: TheViews) -> Worker:
    """Stops counting on a worker's levels.

    If it is running, it finishes its job and exits. Needs the admin role.
    """
    with farm.changing() as session:
        worker = worker_row(session, worker_id)
        worker.retired = True
    return views.worker(worker)


@router.get("/queues")
def list_queues(views: TheViews) -> Page[Queue]:
    """Counts the queued and running jobs of each level."""
    return Page[Queue](items=views.queues())

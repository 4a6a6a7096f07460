"""The dashboard's pages."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.templating import Jinja2Templates
from jinja2 import Environment, PackageLoader

from allwheel_service import event_log
from allwheel_service.routes.access import MAY_READ, TheViews

_router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)
_templates = Jinja2Templates(env=Environment(loader=PackageLoader(__name__), autoescape=True))
_LOG_LINES = 500


def install(app: FastAPI) -> None:
    app.include_router(_router)


@_router.get("/")
def builds_page(request: Request, views: TheViews, after: str | None = None) -> Response:
    return _templates.TemplateResponse(request, "builds.html", {"page": views.builds(after=after)})


@_router.get("/builds/{build_id}")
def build_page(request: Request, views: TheViews, build_id: str) -> Response:
    build = views.build(build_id)
    logs = {
        job.id: event_log.events_after(views.session, int(job.id), job.last_event_id - _LOG_LINES) for job in build.jobs
    }
    return _templates.TemplateResponse(request, "build.html", {"build": build, "logs": logs})

"""The FastAPI application: all routes, the error replies and the dashboard."""

from importlib.metadata import version

import anyio
from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline

from allwheel._api.builds import ErrorReply
from allwheel_service import dashboard
from allwheel_service.farm import Farm
from allwheel_service.routes import (
    builds,
    failures,
    files,
    follows,
    groups,
    index,
    internal,
    links,
    monitoring,
    operators,
    projects,
    uploads,
    upstream,
)

# Unpacking takes a core, and memory for each file's name.
_UPLOADS_UNPACKED_AT_ONCE = 2
_WAITS_FOR_UPSTREAM_AT_ONCE = 200
_WAITS_FOR_STORE_AT_ONCE = 40


def create_app(farm: Farm | None) -> FastAPI:
    """The application that serves `farm`. Without one, it can only describe its routes."""
    app = FastAPIOffline(
        title="Allwheel",
        version=version("allwheel"),
        summary=(
            "Upload a Python extension project, and get one tested wheel that holds every CPU"
            " level."
        ),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": ErrorReply, "description": "Refused"}},
    )
    app.state.farm = farm
    app.state.unpacking = anyio.CapacityLimiter(_UPLOADS_UNPACKED_AT_ONCE)
    app.state.asking_upstream = anyio.CapacityLimiter(_WAITS_FOR_UPSTREAM_AT_ONCE)
    app.state.asking_store = anyio.CapacityLimiter(_WAITS_FOR_STORE_AT_ONCE)
    failures.add_handlers(app)

    # FastAPI reads a JSON body before it looks at the token.
    small_requests = APIRouter(max_body_size=2**18)
    for module in (builds, groups, projects, operators, monitoring, index, files, links, upstream):
        small_requests.include_router(module.router)
    for router in (
        uploads.router,
        follows.router,
        small_requests,
        internal.router,
        internal.files_router,
    ):
        app.include_router(router)
    dashboard.install(app)
    return app

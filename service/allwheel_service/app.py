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
    index,
    internal,
    keys,
    monitoring,
    projects,
    publishing,
    tokens,
    uploads,
    upstream,
    workers,
)
from allwheel_service.routes.access import POOL_SIZES


def create_app(farm: Farm | None) -> FastAPI:
    """The application that serves `farm`. Without one, it can only describe its routes."""
    app = FastAPIOffline(
        title="Allwheel",
        version=version("allwheel"),
        summary=(
            "Upload a Python extension project, and get one tested wheel"
            " that holds every CPU level."
        ),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": ErrorReply, "description": "Refused"}},
    )
    app.state.farm = farm
    app.state.pools = {pool: anyio.CapacityLimiter(size) for pool, size in POOL_SIZES.items()}
    failures.add_handlers(app)

    # FastAPI reads a JSON body before it looks at the token.
    small_requests = APIRouter(max_body_size=2**18)
    for module in (
        builds,
        projects,
        workers,
        tokens,
        keys,
        publishing,
        monitoring,
        index,
        files,
        upstream,
    ):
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

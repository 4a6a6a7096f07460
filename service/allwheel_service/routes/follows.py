"""Followed projects, and those that are asked for and not followed."""

from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.datastructures import FormData, UploadFile

from allwheel._api.builds import Page, ResubmitRequest
from allwheel._api.upstream import Follow, Wanted
from allwheel._errors import InputError
from allwheel_service import names
from allwheel_service.builds import releases
from allwheel_service.db.rows import build_row, follow_row
from allwheel_service.follows import editing
from allwheel_service.follows.views import all_follows, follow_of
from allwheel_service.follows.wanted import most_wanted
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, Uploader, base_url, in_pool
from allwheel_service.routes.builds import Limit
from allwheel_service.routes.uploads import FORM_SCHEMA, options_in, read_form, receive, workload_in
from allwheel_service.settings import LONGEST_DELAY_HOURS
from allwheel_service.views import open_views

router = APIRouter(prefix="/api/v1", tags=["Upstream"], dependencies=[MAY_READ])
_FIELDS = {name: FORM_SCHEMA["properties"][name] for name in ("options", "workload")}
_FORM = {"content": {"multipart/form-data": {"schema": {"type": "object", "properties": _FIELDS}}}}


@router.get("/follows")
def list_follows(views: TheViews) -> Page[Follow]:
    """Lists the followed projects, by name."""
    return Page[Follow](items=all_follows(views))


@router.put("/follows/{project}", openapi_extra={"requestBody": _FORM})
async def follow(
    project: str,
    request: Request,
    farm: TheFarm,
    caller: Uploader,
    also: Annotated[str, Query(description="One more release to build now, such as `==1.2`.")] = "",
    delay_hours: Annotated[
        float | None, Query(ge=0, le=LONGEST_DELAY_HOURS, description="How old a release must be.")
    ] = None,
    like: Annotated[
        str, Query(description="A build whose options and workload to use, in place of a form.")
    ] = "",
    unless_keep: Annotated[
        bool, Query(description="Refuse a new follow with no workload if its advice is `keep`.")
    ] = False,
) -> Follow:
    """Builds the upstream's newest release of a project, and each new one. Needs the upload role.

    A form replaces the stored options and workload. With no body, they stay, and a new follow
    takes those of the project's last published build.
    """
    name = names.valid_name(project)
    names.upstream_of(farm)
    wanted = releases.parse_versions(also)

    def start(options: dict[str, object] | None, workload: UploadFile | None) -> Follow:
        with ExitStack() as stack:
            template = None
            if like:
                with farm.database.reading() as session:
                    template = editing.BuildTemplate.like(build_row(session, like), name)
            elif options is not None:
                template = editing.BuildTemplate(
                    options, receive(farm, stack, workload) if workload else None
                )
            editing.follow(
                farm, caller, name, template, wanted, delay_hours, unless_keep=unless_keep
            )
        with open_views(farm, base_url(request), caller) as views:
            return follow_of(views, follow_row(views.session, name))

    if (
        request.headers.get("content-length", "0") == "0"
        and "transfer-encoding" not in request.headers
    ):
        return await in_pool(request, "upstream", lambda: start(None, None))
    async with read_form(request, farm, caller) as form:
        _check_fields(form, like)
        options, workload = await options_in(form), workload_in(form)
        return await in_pool(request, "upstream", lambda: start(options, workload))


def _check_fields(form: FormData, like: str) -> None:
    if like:
        raise InputError("Give either 'like' or a form, not both.")
    if unknown := form.keys() - _FIELDS:
        raise InputError(
            f"A follow's form has no field {min(unknown)!r}. Its fields are 'options' and"
            " 'workload'."
        )


# FastAPI reads a JSON body before it looks at the token.
@router.patch("/follows/{project}", status_code=204, max_body_size=2**18)
def change_follow(project: str, body: ResubmitRequest, farm: TheFarm, caller: Uploader) -> None:
    """Changes some of a follow's options, and starts no build. Needs the upload role."""
    editing.change_options(farm, caller, names.valid_name(project), body.options)


@router.delete("/follows/{project}/releases/{version}", status_code=204)
def dismiss_release(project: str, version: str, farm: TheFarm, caller: Uploader) -> None:
    """Marks a followed release as skipped, which clears its failure. Needs the upload role."""
    editing.dismiss(farm, caller, names.valid_name(project), version)


@router.delete("/follows/{project}", status_code=204)
def stop_following(project: str, farm: TheFarm, caller: Uploader) -> None:
    """Stops building a project's new releases. Its wheels stay. Needs the upload role."""
    editing.stop(farm, caller, names.valid_name(project))


@router.get("/wanted")
def list_wanted(views: TheViews, limit: Limit = 50) -> Page[Wanted]:
    """Lists the compiled packages that installers asked for and that are not followed, most wanted
    first.
    """
    return Page[Wanted](items=most_wanted(views, limit))

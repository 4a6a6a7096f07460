"""The two ways to start a build: our own, and the one that twine and `uv publish` speak."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Annotated, Any

import anyio.to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from allwheel._api.builds import Build, UploadTerms
from allwheel._errors import InputError, TooLargeError
from allwheel._model.origin import Origin
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import intake
from allwheel_service.builds.inputs import Input, Inputs, receiving
from allwheel_service.farm import Farm
from allwheel_service.routes.access import TheFarm, Uploader, check_version, start_build

router = APIRouter(tags=["Builds"])

_LARGEST_FIELD = 2**20
_MOST_FILES = 64
# What a form may hold beside its file. twine sends the project's whole description.
_FORM_ALLOWANCE = 2 * 2**20
# The form is parsed by hand, as a declared one would be read in full before the token is checked.
FORM_SCHEMA: dict[str, Any] = {
    "type": "object",
    "required": ["source"],
    "properties": {
        "source": {
            "type": "string",
            "format": "binary",
            "description": "The project, as a `.tar.gz` or `.zip`.",
        },
        "reference": {
            "type": "array",
            "items": {"type": "string", "format": "binary"},
            "description": "The published wheels that ours will replace, at most one for each job.",
        },
        "workload": {
            "type": "string",
            "format": "binary",
            "description": "An archive of one folder, in a copy of which `benchmark-command` runs.",
        },
        "options": {"type": "string", "description": "A JSON object of build options."},
        "origin": {
            "type": "string",
            "description": "A JSON object with the source's `repository`, `commit` and `tag`.",
        },
        "retry_of": {
            "type": "string",
            "description": (
                "A finished build that this one corrects. Its options, references and workload"
                " stay unless the form changes them. In `options`, null takes one out."
            ),
        },
        "fetched": {
            "type": "boolean",
            "description": (
                "The source is from an index or a URL, so only `--runner host` lets it run on a"
                " host."
            ),
        },
    },
}


@router.post(
    "/api/v1/builds",
    status_code=202,
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"multipart/form-data": {"schema": FORM_SCHEMA}},
        }
    },
)
async def submit(request: Request, farm: TheFarm, caller: Uploader) -> Build:
    """Starts a build. Needs the upload role.

    The same files, options and image give the earlier build, unless `rebuild` is set or that build
    failed, was cancelled, has a yanked wheel or a lost file, or lacks a level that a worker now
    runs.
    """
    async with read_form(request, farm, caller) as form:
        return await _accept(request, farm, caller, form, "source")


@router.get("/api/v1/upload-terms")
def get_upload_terms(farm: TheFarm, _caller: Uploader) -> UploadTerms:
    """Tells a client which references to send, and how large a workload may be.

    Needs the upload role.
    """
    return intake.terms(farm)


@router.get("/api/v1/upload-check", status_code=204, dependencies=[Depends(check_version)])
def check_upload(
    farm: TheFarm, caller: Uploader, size: Annotated[int, Query(ge=0, description="In bytes.")]
) -> None:
    """Gives the refusal that an upload of this size would get for the token or the limits,
    without sending it.
    """
    _check_size(farm, size)
    with farm.database.reading() as session:
        intake.check_room(session, farm.settings, caller)


# twine gives up at any redirect.
@router.post("/legacy", include_in_schema=False)
@router.post("/legacy/", include_in_schema=False)
async def upload_as_to_pypi(request: Request, farm: TheFarm, caller: Uploader) -> Response:
    """Starts a build of a source distribution from twine or `uv publish`."""
    async with read_form(request, farm, caller) as form:
        if form.get(":action") != "file_upload":
            raise InputError(
                "This URL takes only the 'file_upload' action. Use 'twine upload' or 'uv publish'."
            )
        if form.get("filetype") != "sdist":
            raise InputError(
                "A ready-made wheel is refused: the farm publishes only what it has compiled and"
                " tested itself. Upload the source distribution (.tar.gz)."
            )
        build = await _accept(request, farm, caller, form, "content")
    return PlainTextResponse(f"Build {build.id} is {build.state}: {build.url}\n")


def _check_size(farm: Farm, size: int) -> None:
    if size > farm.settings.max_upload_bytes:
        raise TooLargeError(
            f"The upload is larger than this farm's limit of {farm.settings.max_upload_bytes:,}"
            " bytes. Leave out what the build does not need, or ask the operator to raise"
            " ALLWHEEL_MAX_UPLOAD_BYTES."
        )


@asynccontextmanager
async def read_form(request: Request, farm: Farm, caller: Caller) -> AsyncIterator[FormData]:
    """The request's multipart form, which is refused as soon as it passes a limit."""
    declared = int(request.headers.get("content-length", 0))
    await anyio.to_thread.run_sync(check_upload, farm, caller, declared - _FORM_ALLOWANCE)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InputError("The request must be a multipart form. With curl, use -F source=@FILE.")

    async def body() -> AsyncGenerator[bytes, None]:
        received = 0
        async for chunk in request.stream():
            received += len(chunk)
            _check_size(farm, received - _FORM_ALLOWANCE)
            # Files spill to disk, but text stays in memory.
            texts = (value for _, value in parser.items if isinstance(value, str))
            if sum(map(len, texts)) > _FORM_ALLOWANCE:
                raise TooLargeError(
                    "The form's text fields are too large. Send the source as a file:"
                    " -F source=@FILE."
                )
            yield chunk

    parser = MultiPartParser(
        request.headers, body(), max_files=_MOST_FILES, max_part_size=_LARGEST_FIELD
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InputError(
            f"The form cannot be read: {error.message} With curl, use -F source=@FILE."
        ) from None
    try:
        yield form
    finally:
        await form.close()


def _files(form: FormData, field: str) -> list[UploadFile]:
    files = [each for each in form.getlist(field) if isinstance(each, UploadFile)]
    if len(files) < len(form.getlist(field)):
        raise InputError(
            f"The form's {field!r} is text, not a file. With curl, use -F {field}=@FILE."
        )
    return files


def workload_in(form: FormData) -> UploadFile | None:
    workloads = _files(form, "workload")
    if len(workloads) > 1:
        raise InputError(
            "The form has more than one file named 'workload'. Pack them as one folder."
        )
    return next(iter(workloads), None)


async def options_in(form: FormData) -> dict[str, Any]:
    """The form's build options, which are not yet checked."""
    field = form.get("options")
    # curl's options=@FILE makes it a file, and options=<FILE a text.
    text = (
        await field.read(_LARGEST_FIELD)
        if isinstance(field, UploadFile)
        else (field or "").encode()
    )
    advice = 'Send an object such as {"python": ["3.12"]}.'
    try:
        options = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"The field 'options' is not valid JSON ({error}). {advice}") from None
    if not isinstance(options, dict):
        raise InputError(f"The field 'options' is not a JSON object. {advice}")
    return options


def _origin_in(form: FormData, proved: Origin | None) -> Origin | None:
    """The origin that CI's token proved, unless the form states another commit."""
    if not (text := form.get("origin")):
        return proved
    try:
        stated = Origin.model_validate_json(str(text)).as_stated()
    except ValidationError:
        raise InputError(
            "The field 'origin' is not valid. Send a JSON object with the commit's whole hash as"
            " 'commit', and any 'repository' and 'tag'."
        ) from None
    if proved and proved.commit == stated.commit:
        return proved.model_copy(update={"modified": stated.modified})
    return stated


def receive(farm: Farm, stack: ExitStack, file: UploadFile) -> Input:
    """An uploaded file as a build's input, which lasts as long as `stack`."""
    return stack.enter_context(receiving(farm.store, file.file, file.filename or ""))


async def _accept(
    request: Request, farm: Farm, caller: Caller, form: FormData, field: str
) -> Build:
    """Starts the build that a form asks for. `field` holds its source."""
    file = form.get(field)
    if not isinstance(file, UploadFile):
        raise InputError(f"The form has no file named {field!r}. With curl, use -F {field}=@FILE.")
    references, workload = _files(form, "reference"), workload_in(form)
    fetched = form.get("fetched", "false")
    if fetched not in ("true", "false"):
        raise InputError("The field 'fetched' must be true or false.")
    given = await options_in(form)
    # A fetched source is not the CI job's own checkout.
    origin = _origin_in(form, None if fetched == "true" else caller.origin)
    _check_size(farm, sum(each.size or 0 for each in (file, *references, workload) if each))

    def accept() -> int:
        with ExitStack() as stack:
            take = partial(receive, farm, stack)
            source = take(file)
            if str(form.get("sha256_digest", "")).lower() not in ("", source.sha256):
                raise InputError(
                    "The file does not have the SHA-256 that was sent with it. Upload it again."
                )
            inputs = Inputs(
                source,
                tuple(map(take, references)),
                take(workload) if workload else None,
                fetched == "true",
                origin,
            )
            if earlier := form.get("retry_of"):
                return intake.retry(farm, caller, str(earlier), given, inputs)
            return intake.accept(farm, caller, inputs, given)

    return await start_build(request, caller, "unpacking", accept)

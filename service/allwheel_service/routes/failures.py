"""Gives every failure the one shape, {"error": {"code", "message"}}."""

import errno
import logging
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from allwheel._api.workers import encodable
from allwheel._errors import InputError, TooLargeError
from allwheel_service.errors import ApiError
from allwheel_service.store import StoreUnavailableError

_log = logging.getLogger("allwheel.service")
_DISK_FULL = ApiError(
    507, "disk_full", "The service's disk is full. Ask the operator to make room, then try again."
)
_EXPECTED = (
    ApiError,
    InputError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OSError,
    exc.OperationalError,
    exc.TimeoutError,
)


def add_handlers(app: FastAPI) -> None:
    # Starlette logs the traceback of whatever reaches the handler for Exception.
    for kind in (*_EXPECTED, Exception):
        app.add_exception_handler(kind, error_reply)


def as_api_error(error: Exception) -> ApiError:
    """The reply that an exception gets."""
    match error:
        case ApiError():
            return error
        case TooLargeError():
            return ApiError(413, "too_large", str(error))
        case InputError():
            return ApiError(400, "bad_input", str(error))
        case RequestValidationError():
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            if problem["type"] == "value_error":
                return ApiError(400, "bad_input", str(problem["ctx"]["error"]))
            return ApiError(
                400,
                "bad_input",
                f"The request's {place} is not valid: {problem['msg']}. See /docs.",
            )
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return ApiError(
                error.status_code, code, f"{error.detail}. The routes are listed at /docs."
            )
        case ClientDisconnect():
            return ApiError(400, "bad_input", "The request was cut short. Send it again.")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return _DISK_FULL
        case exc.OperationalError() if getattr(error.orig, "sqlite_errorname", "") == "SQLITE_FULL":
            return _DISK_FULL
        case exc.OperationalError() | exc.TimeoutError():
            return ApiError(
                503, "unavailable", "The service's database does not answer. Try again shortly."
            )
    return ApiError(
        500, "internal", "The service failed. Its log has the cause: tell the operator."
    )


async def error_reply(request: Request, error: Exception) -> Response:
    """The JSON reply for an exception. One that is the service's own fault is logged too."""
    refusal = as_api_error(error)
    if refusal.status >= 500 and isinstance(error, _EXPECTED):
        # The store's and the database's errors have more to tell the operator than the caller.
        cause = getattr(error, "orig", getattr(error, "detail", error))
        _log.error("%s (%s)", refusal, cause, exc_info=error if refusal.status == 500 else None)
    headers = error.headers if isinstance(error, HTTPException) else None
    if refusal.status == 401:
        headers = {"WWW-Authenticate": 'Basic realm="Allwheel"'}
    elif isinstance(refusal, StoreUnavailableError):
        headers = {"Retry-After": "3"}
    message = encodable(str(refusal))
    body = {"error": {"code": refusal.code, "message": message}}
    if not request.scope["path"].startswith(("/_/oidc/", "/.well-known/pytp")):
        return JSONResponse(body, refusal.status, headers)
    # Clients of trusted publishing read RFC 9457's fields, and PyPI's list.
    problem = {
        "status": refusal.status,
        "title": HTTPStatus(refusal.status).phrase,
        "detail": message,
        "errors": [{"code": refusal.code, "description": message}],
    }
    return JSONResponse(body | problem, refusal.status, headers, "application/problem+json")

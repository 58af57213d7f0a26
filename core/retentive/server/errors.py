"""Turning errors into responses, each with a `detail` that names the cause and the remedy."""

import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.responses import Response

from retentive import InvalidInputError, NotFoundError, RetentiveError, UserRequiredError
from retentive.server.guards import refusal

logger = logging.getLogger("retentive")
_FAULTS_SHOWN = 5


class Error(BaseModel):
    """Why a request failed, and what to do."""

    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": meaning}
    for status, meaning in {
        400: "A value cannot be used. Nothing was written.",
        401: "The key is missing, unknown or revoked.",
        403: "The key does not reach that.",
        404: "Nothing that the key reaches has that id.",
        413: "The body is too large.",
        422: "The request does not fit its schema.",
        429: "The key has made too many requests. See `Retry-After`.",
        503: "The store or the embedder failed. Send it again, with the same `Idempotency-Key`.",
    }.items()
}


def explain_errors(app: FastAPI) -> None:
    """Has the app answer Retentive's errors, and requests that do not fit a schema."""

    @app.exception_handler(RetentiveError)
    async def failed(request: Request, error: RetentiveError) -> Response:
        return response_to(error, is_operator=request.state.caller.is_operator)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return refusal(422, "Send the body as JSON, with `Content-Type: application/json`.")
        faults = (f"{'.'.join(map(str, each['loc'])):.200}: {each['msg']}" for each in error.errors()[:_FAULTS_SHOWN])
        return refusal(422, f"{'; '.join(faults)}. The schemas are at /openapi.json.")


def response_to(error: RetentiveError, *, is_operator: bool) -> Response:
    """Returns the response to one of Retentive's errors."""
    status, detail = status_of(error, is_operator=is_operator)
    return refusal(status, detail, {"Retry-After": "1"} if status == 503 else None)


def status_of(error: RetentiveError, *, is_operator: bool) -> tuple[int, str]:
    """Returns an error's status and detail. A fault of the store names its address, which is for the operator alone."""
    if isinstance(error, InvalidInputError | UserRequiredError):
        return 400, str(error)
    if isinstance(error, NotFoundError):
        return 404, str(error)
    logger.error("A request failed: %s", error)
    return 503, str(error) if is_operator else "The store is failing. Try again; the server's log has the cause."

"""Every error as RFC 9457 problem+json."""

import json
import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from topicd.core.db.engine import is_disk_full
from topicd.core.errors import ConflictError, QueueFullError, format_detail
from topicd.core.limits import TooLargeError
from topicd.models.errors import InvalidInputError, NotFoundError, TopicdError, UnavailableError

MEDIA_TYPE = "application/problem+json"
STATUS_BY_ERROR_TYPE = {
    TooLargeError: 413,
    NotFoundError: 404,
    ConflictError: 409,
    QueueFullError: 429,
    UnavailableError: 503,
}
RETRY_AFTER = {429: {"Retry-After": "30"}}
MAX_REPORTED_ERRORS = 5
MAX_DETAIL_CHARACTERS = 100_000

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["unknown_model"])
    detail: str = Field(
        description="The cause and the fix.", examples=["There is no model 'x'. GET /models lists them."]
    )


OPENAPI_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, description in {"4XX": "The request is invalid", "5XX": "The service is unavailable"}.items()
}


def build_problem_response(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(detail) > MAX_DETAIL_CHARACTERS:  # It quotes a huge value, and ends with the fix.
        detail = f"{detail[:500]}…{detail[-500:]}"
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    # Not orjson, because `detail` may contain a lone surrogate.
    return Response(json.dumps(dict(body)), status, headers, MEDIA_TYPE)


def build_batch_error(max_documents: int) -> TooLargeError:
    return TooLargeError("batch_too_large", f"One call takes up to {max_documents:,} documents. Split the request.")


def convert_validation_errors(errors: Iterable[Mapping[str, Any]], *loc_prefix: str) -> InvalidInputError:
    """Merge pydantic's `errors`. In each, `loc_prefix + loc` is the source (`query`, `body`) and the field."""
    code = "invalid_request"
    causes: dict[str, list[str]] = {}
    for error in errors:
        source, *path = loc_prefix + tuple(error["loc"])
        # After a query parameter's name, `path` only names members of its union type.
        name = ".".join(map(str, path if source == "body" else path[:1])) or source
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "too_long" and name in ("documents", "text"):
            return build_batch_error(error["ctx"]["max_length"])
        if error["type"] == "json_invalid":
            name, message = "body", f"not valid JSON at character {name}: {error['ctx']['error']}"
        elif name == "body":
            message = "send a JSON object, with Content-Type: application/json"
        elif source == "query" and error["type"] == "extra_forbidden":
            code, message = "unknown_option", "no such option here; /docs lists them"
        elif source == "query" and code != "unknown_option":
            code = "invalid_option"
        causes.setdefault(name, []).append(message)
    summaries = [f"{name}: {', or '.join(messages)}" for name, messages in list(causes.items())[:MAX_REPORTED_ERRORS]]
    return InvalidInputError(code, "; ".join(summaries) + ".")


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(TopicdError)
    async def handle_topicd_error(_: Request, error: TopicdError) -> Response:
        status = next((status for cls, status in STATUS_BY_ERROR_TYPE.items() if isinstance(error, cls)), 422)
        return build_problem_response(status, error.code, format_detail(error), RETRY_AFTER.get(status))

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return await handle_topicd_error(request, convert_validation_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> Response:
        detail = f"{error.detail.rstrip('.')}. /docs lists the routes and what they take."
        code = HTTPStatus(error.status_code).name.lower()
        return build_problem_response(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def handle_client_disconnect(_: Request, __: ClientDisconnect) -> Response:
        return build_problem_response(400, "incomplete_body", "The connection closed before the body ended. Resend it.")

    @app.exception_handler(OperationalError)
    @app.exception_handler(PoolTimeoutError)
    async def handle_database_error(_: Request, error: Exception) -> Response:
        log.error("The database failed", exc_info=error)
        detail = "The database is unreachable, busy or full. Try again shortly."
        if is_disk_full(error):
            detail = "The database's disk is full. Delete a model or a corpus."
        return build_problem_response(503, "database_unavailable", detail)

"""Parsing and validating a JSON body without blocking the event loop, and in bounded memory."""

import json
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from topicd.app.errors import build_batch_error, convert_validation_errors
from topicd.app.executors import PARSERS, run_in
from topicd.app.schemas.inference import MAX_DOCUMENTS
from topicd.core.json_parser import Container, JsonPath, SlicedParser
from topicd.models.errors import InvalidInputError, TopicdError

MAX_INLINE_BYTES = 2**14
"""A body up to this size is within every limit below, and is parsed in less time than a switch to a thread takes."""
MAX_VALUES = 5_000_000
MAX_CONTAINERS = 200_000
MAX_KEYS = 1_000_000
MAX_LIST_ITEMS = 1_000_000
MAX_OBJECT_KEYS = 10_000


class JsonBodyRoute(APIRoute):
    """The `route_class` of every router with a JSON body. `APIRoute` parses and validates on the event loop."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        if self.body_field is None:
            return handler
        schema: Any = self.body_field.field_info.annotation

        async def handle_request(request: Request) -> Response:
            try:
                return await handler(_ValidatingRequest(request, schema))
            except HTTPException as error:
                if isinstance(error.__cause__, TopicdError):  # FastAPI wraps whatever `json()` raises in a 400.
                    raise error.__cause__ from None
                raise

        return handle_request


class _ValidatingRequest(Request):
    def __init__(self, request: Request, schema: type[BaseModel]) -> None:
        super().__init__(request.scope, request.receive)
        self._schema = schema

    async def json(self) -> BaseModel:
        """Return an instance of the schema, which FastAPI does not validate again."""
        body = await self.body()
        if len(body) <= MAX_INLINE_BYTES:
            return parse_body(body, self._schema)
        return await run_in(PARSERS)(parse_body)(body, self._schema)


def parse_body[BodyT: BaseModel](body: bytes, schema: type[BodyT]) -> BodyT:
    if len(body) <= MAX_INLINE_BYTES:
        value = json.loads(body)
    else:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        value = SlicedParser(text, json.JSONDecoder(), partial(_check_limits, schema)).parse()
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        raise convert_validation_errors(error.errors(include_url=False, include_input=False), "body") from None


def _check_limits(schema: type[BaseModel], parser: SlicedParser, path: JsonPath, container: Container) -> None:
    is_list = isinstance(container, list)
    if is_list and path == ("documents",) and "documents" in schema.model_fields and len(container) > MAX_DOCUMENTS:
        raise build_batch_error(MAX_DOCUMENTS)
    container_limit = (MAX_LIST_ITEMS, "items in one list") if is_list else (MAX_OBJECT_KEYS, "keys in one object")
    for count, limit, unit in (
        (parser.value_count, MAX_VALUES, "values"),
        (parser.container_count, MAX_CONTAINERS, "lists and objects"),
        (parser.key_count, MAX_KEYS, "keys"),
        (len(container), *container_limit),
    ):
        if count > limit:
            detail = f"body: over {limit:,} {unit}. Check it against /docs, or split it."
            raise InvalidInputError("invalid_request", detail)

"""Parses a request's (name, value) pairs into a pydantic model, and describes that model as OpenAPI parameters."""

import functools
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from topicd.app.errors import convert_validation_errors
from topicd.models.errors import InvalidInputError


@functools.cache
def _get_field_schemas(options_type: type[BaseModel]) -> dict[str, dict[str, Any]]:
    properties: dict[str, dict[str, Any]] = options_type.model_json_schema()["properties"]
    return properties


def parse_options[OptionsT: BaseModel](options_type: type[OptionsT], pairs: Iterable[tuple[str, Any]]) -> OptionsT:
    schemas = _get_field_schemas(options_type)
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name not in schemas:
            raise InvalidInputError("unknown_option", f"{name!r} is not an option here. Use: {', '.join(schemas)}.")
        if schemas[name].get("type") == "array":
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise InvalidInputError("invalid_option", f"{name} is given twice, with different values. Give it once.")
    try:
        return options_type.model_validate(values)
    except ValidationError as error:
        raise convert_validation_errors(error.errors(), "query") from error


def build_openapi_parameters(options_type: type[BaseModel]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "in": "query",
            "required": options_type.model_fields[name].is_required(),
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in _get_field_schemas(options_type).items()
        if "$ref" not in schema.get("items", {})  # A list of objects belongs in the body.
    ]

"""Global flags, and flags derived from the API's pydantic models."""

import inspect
import pkgutil
from collections.abc import Collection, Sequence
from typing import Annotated, Any, override

import typer
from typer.core import TyperCommand, TyperGroup

from topicd.app.cli.errors import exit_on_error

ModelFlag = Annotated[
    str | None, typer.Option("--model", "-m", help="A model's id or name. Needed once there are several.")
]
_GLOBAL_FLAGS = {
    "url": Annotated[
        str | None, typer.Option(help="A running service, by default TOPICD_URL. Without one, TOPICD_DATA_DIR is used.")
    ],
    "json": Annotated[bool | None, typer.Option("--json", help="Write JSON, and nothing else, to standard output.")],
}
_METAVARS = {"integer": "N", "number": "X"}


def get_global_flag(ctx: typer.Context, name: str) -> Any:
    return ctx.meta.get("global_flags", {}).get(name)


def get_options(ctx: typer.Context) -> dict[str, Any]:
    """Return the derived flags that were passed, as strings. The service validates them and applies the defaults."""
    return dict(ctx.meta.get("options", {}))


class _LazyFlagsMixin:
    """Derives flags only for `--help` or an undeclared flag, because the pydantic models are slow to import."""

    params: list[Any]
    _lazy_params: Sequence[Any] = ()

    def derive_flags(self) -> dict[str, Any]:
        return {}

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        self._add_flags(_GLOBAL_FLAGS)
        declared = {"-", "--", *(name for parameter in self.params for name in parameter.opts)}
        if any(argument.startswith("-") and argument.partition("=")[0] not in declared for argument in args):
            self._add_flags(self.derive_flags())
        extra_args = super().parse_args(ctx, args)  # type: ignore[misc]
        for flag in self._lazy_params:
            if (value := ctx.params.pop(flag.name)) not in (None, (), []):
                ctx.meta.setdefault("global_flags" if flag.name in _GLOBAL_FLAGS else "options", {})[flag.name] = value
        return extra_args

    def _add_flags(self, annotations: dict[str, Any]) -> None:
        existing = {parameter.name for parameter in self._lazy_params}
        added = _build_parameters({name: value for name, value in annotations.items() if name not in existing})
        self.params, self._lazy_params = [*self.params, *added], [*self._lazy_params, *added]

    def invoke(self, ctx: Any) -> Any:
        with exit_on_error():
            return super().invoke(ctx)  # type: ignore[misc]


class Command(_LazyFlagsMixin, TyperCommand):
    pass


class Group(_LazyFlagsMixin, TyperGroup):
    pass


def create_command_class(*schema_paths: str, exclude: Collection[str] = ()) -> type[Command]:
    """Return a command class with a flag per field of each pydantic model, as `module:Class` relative to `topicd`."""
    excluded = {"model", "after", "limit", *exclude}  # Commands declare --model and --limit, and the client paginates.

    class SchemaCommand(Command):
        @override
        def derive_flags(self) -> dict[str, Any]:
            fields: dict[str, Any] = {}
            for path in schema_paths:
                fields |= pkgutil.resolve_name(f"topicd.{path}").model_json_schema()["properties"]
            return {name: _build_flag(name, fields[name]) for name in fields if name not in excluded}

    return SchemaCommand


def _build_flag(name: str, schema: dict[str, Any]) -> Any:
    variants = [variant for variant in schema.get("anyOf", [schema]) if variant.get("type") != "null"]
    flag, default = f"--{name.replace('_', '-')}", schema.get("default")
    help_text = schema.get("description", "") + ("" if default in (None, []) else f" Default: {str(default).lower()}.")
    if variants[0].get("type") == "boolean":
        return Annotated[bool | None, typer.Option(f"{flag}/--no-{flag[2:]}", help=help_text, show_default=False)]
    values = [item.get("enum") or [item.get("const") or _METAVARS.get(item.get("type"), "TEXT")] for item in variants]
    option = typer.Option(flag, help=help_text, metavar="|".join(value for choices in values for value in choices))
    return Annotated[list[str] | None, option] if variants[0].get("type") == "array" else Annotated[str | None, option]


def _build_parameters(annotations: dict[str, Any]) -> list[Any]:
    """Return Click parameters for `annotations`. Typer derives them only from a function's signature."""

    def stub(**_: Any) -> None:
        pass

    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in annotations]
    stub.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    stub.__annotations__ = annotations
    app = typer.Typer(add_completion=False)
    app.command()(stub)
    return list(typer.main.get_command(app).params)

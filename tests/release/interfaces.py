"""Lists of the public names of the API, the CLI and the client. This module also runs on each released version."""

import inspect
import re
from importlib.metadata import entry_points

import pydantic
from typer.testing import CliRunner

import topicd


def list_api_names(spec):
    """Return a line for each operation id, parameter, field, type and enum value. Schema names are not public."""
    names = set()

    def add_schema(prefix, schema, ancestors=()):
        if reference := schema.get("$ref"):
            if reference not in ancestors:
                add_schema(prefix, spec["components"]["schemas"][reference.rpartition("/")[2]], (*ancestors, reference))
            return
        if "type" in schema:
            names.add(f"{prefix}: {schema['type']}")
        names.update(f"{prefix} = {value}" for value in _list_values(schema))
        for name, field in schema.get("properties", {}).items():
            add_schema(f"{prefix}.{name}", field, ancestors)
        for branch in [*schema.get("anyOf", []), *schema.get("oneOf", [])]:
            add_schema(prefix, branch, ancestors)
        if "items" in schema:
            add_schema(f"{prefix}[]", schema["items"], ancestors)

    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            names.add(f"{route} operationId {operation['operationId']}")
            for parameter in operation.get("parameters", []):
                add_schema(f"{route} {parameter['in']} {parameter['name']}", parameter["schema"])
            for part, body in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                names.add(f"{route} {part}")
                for media_type, content in body.get("content", {}).items():
                    add_schema(f"{route} {part} {media_type} ", content.get("schema", {}))
    return names


def list_required_parameters(spec):
    return {
        (method, path, parameter["name"])
        for path, operations in spec["paths"].items()
        for method, operation in operations.items()
        for parameter in operation.get("parameters", [])
        if parameter.get("required")
    }


def list_cli_names(*command):
    """Return a line for each command and flag that `--help` lists."""
    cli = entry_points(group="console_scripts")["topicd"].load()
    result = CliRunner().invoke(cli, [*command, "--help"])
    assert result.exit_code == 0, result.output
    options, _, subcommands = result.output.partition("\nOptions:\n")[2].partition("\nCommands:\n")
    declarations = " ".join(re.findall(r"^  (-\S+(?:(?:,| /) -\S+)*)", options, re.MULTILINE))
    names = {" ".join(["topicd", *command, flag]) for flag in re.findall(r"--?\w[\w-]*", declarations)}
    for subcommand in re.findall(r"^  (\S+)", subcommands, re.MULTILINE):
        names |= list_cli_names(*command, subcommand)
    return names


def list_client_names(client, model_zip):
    """Return a line for each public attribute and parameter, keyed by the call that returns the object."""
    model, loaded = client.model("merged"), topicd.load(model_zip)
    corpus, trends = model.corpus(), model.trends("date")
    inference = model.infer("rocket orbit", explain=True)
    objects = {
        "client": client,
        "client.corpus()": corpus,
        "client.erase()": client.erase(corpus, ["T-1"], dry_run=True),
        "client.job()": client.jobs()[0],
        "client.names()": client.names()[0],
        "client.preview()": client.preview(["The rocket reached orbit."]),
        "model": model,
        "model.info": model.info,
        "model.compare()": model.compare()[0],
        "model.documents()": next(model.documents()),
        "model.infer()": inference,
        "model.infer().words": inference.words[0][0],
        "model.map()": model.map()[0],
        "model.neighbors(kind=topic)": model.neighbors(0, kind="topic")[0],
        "model.neighbors(kind=word)": model.neighbors(0)[0],
        "model.search()": model.search("rocket")[0],
        "model.topic()": model.topic(0),
        "model.tree()": model.tree()[0],
        "model.trends()": trends,
        "model.trends().items": trends.items[0],
        "model.words()": model.words(0)[0],
        "load()": loaded,
        "load().infer()": loaded.infer("rocket"),
        "load().manifest": loaded.manifest,
        "load().manifest.options": loaded.manifest.options,
        "ServiceError": topicd.ServiceError("code", "detail"),
    }
    names = {f"topicd.{name}" for name in topicd.__all__}
    names |= _list_parameters("topicd.Client", topicd.Client) | _list_parameters("topicd.load", topicd.load)
    for accessor, value in objects.items():
        is_data = isinstance(value, pydantic.BaseModel)
        for name in {*type(value).model_fields} if is_data else {*dir(value)} - {*dir(tuple), *dir(Exception)}:
            if not name.startswith("_"):
                names.add(f"{accessor}.{name}")
                if inspect.ismethod(method := getattr(value, name)):
                    names |= _list_parameters(f"{accessor}.{name}", method)
    return names


def _list_parameters(prefix, function):
    code = inspect.unwrap(function.__init__ if inspect.isclass(function) else function).__code__
    positional = [name for name in code.co_varnames[: code.co_argcount] if name != "self"]
    keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    return {f"{prefix}({index}: {name})" for index, name in enumerate(positional)} | {
        f"{prefix}({name}=)" for name in [*positional, *keywords]
    }


def _list_values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])

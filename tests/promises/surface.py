"""Describes the public surface as lines, one fact each, so that a promise is kept if its line is
still there.

What a caller must pass is one fact, so that a new required argument breaks it and a new optional
one does not.
"""

import inspect
import json
import re
import runpy
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import click
import pytest
from pydantic import BaseModel
from pydantic_settings import BaseSettings

import allwheel

RELEASED = Path(__file__).parent / "aebc4de"
ROOT = Path(__file__).parents[2]


def broken(section, facts):
    """The section's recorded facts that are not among `facts`."""
    sections = (RELEASED / "surface.txt").read_text().split("\n\n")
    (promised,) = (
        lines[1:] for lines in map(str.splitlines, sections) if lines[0] == f"[{section}]"
    )
    assert promised
    offered = set(facts)
    # What requires nothing now still takes every call that it took.
    return sorted(
        each
        for each in set(promised) - offered
        if re.sub(r"(?<= requires )\(.*", "()", each) not in offered
    )


def python_facts():
    for name in allwheel.__all__:
        yield f"{name} is exported"
        value = getattr(allwheel, name)
        if inspect.isfunction(value):
            yield from _signature(name, value)
        elif not inspect.isclass(value):
            continue
        elif issubclass(value, Exception):
            yield f"{name}.exit_status = {getattr(value, 'exit_status', None)}"
            bases = [base.__name__ for base in value.__mro__[1:]]
            yield from (
                f"{name} derives from {base}"
                for base in bases
                if base in (*allwheel.__all__, "Exception")
            )
        elif issubclass(value, BaseModel):
            schema = value.model_json_schema(mode="serialization")
            yield from _fields(name, schema, schema.get("$defs", {}))
            for member, _ in inspect.getmembers_static(
                value, lambda each: isinstance(each, property)
            ):
                if not hasattr(BaseModel, member):
                    yield f"{name}.{member} is a property"
        else:
            for member, method in inspect.getmembers(value, inspect.isfunction):
                if member.endswith("__") or not member.startswith("_"):
                    yield from _signature(f"{name}.{member}", method)


def _signature(name, function):
    parameters = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    parameters = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    yield (
        f"{name} requires"
        f" ({', '.join(each.name for each in parameters if each.default is each.empty)})"
    )
    for position, each in enumerate(parameters):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes {each.name}{default} at {position}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name}{default} by name"


def _fields(place, schema, definitions, entered=()):
    """A JSON schema's fields, down to those in `entered`, which are described elsewhere."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name not in entered:
            yield from _fields(place, definitions[name], definitions, (*entered, name))
    for choice in schema.get("anyOf", ()):
        yield from _fields(place, choice, definitions, entered)
    if "items" in schema:
        yield from _fields(f"{place}[]", schema["items"], definitions, entered)
    yield from (f"{place} can be {value}" for value in schema.get("enum", ()))
    for name, field in schema.get("properties", {}).items():
        yield f"{place}.{name}: {_type(field, definitions)}"
        yield from _fields(f"{place}.{name}", field, definitions, (*entered, *allwheel.__all__))


def _type(schema, definitions):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return name if name in allwheel.__all__ else _type(definitions[name], definitions)
    if "anyOf" in schema:
        return " or ".join(_type(choice, definitions) for choice in schema["anyOf"])
    if "items" in schema:
        return f"list of {_type(schema['items'], definitions)}"
    return schema.get("format") or schema.get("type", "any")


def command_facts():
    # Stops `python -m allwheel` as it enters its root command, wherever that is defined.
    with (
        mock.patch.object(click.Command, "main", autospec=True, return_value=0) as entry,
        pytest.raises(SystemExit),
    ):
        runpy.run_module("allwheel", run_name="__main__")
    yield from _command("allwheel", entry.call_args.args[0], None)


def _command(name, command, parent):
    context = click.Context(command, parent, **command.context_settings)
    parameters = command.params
    # Not from get_params, which keeps the help option of whichever context asked first.
    yield from (f"{name} {spelling}: switch" for spelling in command.get_help_option_names(context))
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    required = [_spellings(each, arguments)[-1] for each in parameters if each.required]
    yield f"{name} requires ({', '.join(required)})"
    for each in parameters:
        facts = each.to_info_dict()
        shape = (
            "switch"
            if facts.get("is_flag")
            else "many"
            if each.multiple or each.nargs == -1
            else "one"
        )
        default = facts["default"]
        ending = (
            f", default {default}" if isinstance(default, str | int | float) and default else ""
        )
        for spelling in _spellings(each, arguments):
            yield f"{name} {spelling}: {shape}{ending}"
            yield from (
                f"{name} {spelling} can be {choice}" for choice in facts["type"].get("choices", ())
            )
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _command(f"{name} {child}", command.get_command(context, child), context)


def _spellings(parameter, arguments):
    if parameter in arguments:
        return [f"argument {arguments.index(parameter) + 1}"]
    return [*parameter.opts, *parameter.secondary_opts]


def setting_facts():
    """A setting counts if the manual names it and the code has it, as a field of its settings or by
    its full name.
    """
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    documented = set(re.findall(r"(?:`|\bALLWHEEL_)(?:ALLWHEEL_)?([A-Z_]+)\b", manual))
    texts = [
        (ROOT / "docker-compose.yml").read_text(),
        *(path.read_text() for path in (ROOT / "csrc").rglob("*.[ch]")),
    ]
    for package in ("allwheel", "allwheel_service", "allwheel_workers"):
        folder = Path(find_spec(package).origin).parent
        for path in folder.rglob("*.py"):
            text = path.read_text()
            texts += re.findall(r'"ALLWHEEL_[A-Z_]+"', text)
            if "pydantic_settings" in text:
                import_module(
                    ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(
                        ".__init__"
                    )
                )
    named = set(re.findall(r'(?:"|\$\{)ALLWHEEL_([A-Z_]+)', "\n".join(texts)))
    yield from (f"ALLWHEEL_{name}" for name in sorted(named & documented))
    for settings in _subclasses(BaseSettings):
        for name, field in settings.model_fields.items():
            if settings.model_config["env_prefix"] == "ALLWHEEL_" and name.upper() in documented:
                yield f"ALLWHEEL_{name.upper()}"
                if isinstance(field.default, int | float):
                    yield (
                        f"ALLWHEEL_{name.upper()} defaults to"
                        f" {json.dumps(field.default).removesuffix('.0')}"
                    )


def _subclasses(base):
    for each in base.__subclasses__():
        yield each
        yield from _subclasses(each)


def route_facts(openapi):
    definitions = openapi["components"]["schemas"]
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            parameters = [each for each in operation.get("parameters", ()) if each["in"] != "path"]
            required = [each["name"] for each in parameters if each.get("required")]
            for each in parameters:
                place, schema = f"{route} {each['in']} {each['name']}", each["schema"]
                default = f", default {schema['default']}" if "default" in schema else ""
                yield f"{place}: {_type(schema, definitions)}{default}"
                yield from _fields(place, schema, definitions)
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                schema = definitions.get(
                    body["schema"].get("$ref", "").rpartition("/")[2], body["schema"]
                )
                required += schema.get("required", ())
                yield f"{route} takes {media_type}"
                yield from _fields(f"{route} body", schema, definitions)
            yield f"{route} requires ({', '.join(sorted(required))})"
            yield from _replies(route, operation["responses"], definitions)


def _replies(route, responses, definitions):
    for status, reply in responses.items():
        # All routes refuse in one shape.
        place = f"{route} {status}" if status.startswith("2") else "refusal"
        if "content" not in reply:
            yield f"{place}: empty"
        for media_type, content in reply.get("content", {}).items():
            yield f"{place}: {media_type} {_type(content.get('schema', {}), definitions)}"
            yield from _fields(
                f"{place} reply", content.get("schema", {}), definitions, allwheel.__all__
            )


def document_facts(place, value):
    """The fields of a JSON document, and the types of those that are set."""
    yield place
    if value is not None:
        yield f"{place}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, list):
        for each in value:
            yield from document_facts(f"{place}[]", each)
    elif isinstance(value, dict):
        # The keys of these are data.
        is_map = place.endswith((".seconds", ".variants", ".features_above_level"))
        for key, each in value.items():
            yield from document_facts(f"{place}.{'*' if is_map else key}", each)

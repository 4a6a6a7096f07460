"""Writes docs/reference/ from the code. `make docs` runs it.

The text comes from each command's help, each option's meaning and each field's docstring.
"""

import ast
import dataclasses
import inspect
import itertools
import re
import tomllib
from pathlib import Path

import click
import yaml
from pydantic import ByteSize

import allwheel
from allwheel._cli.main import cli
from allwheel._cpu.levels import LEVELS
from allwheel._model import findings, system_packages
from allwheel._model.options import SPECS
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings
from allwheel_service.app import create_app
from allwheel_service.settings import ServiceSettings
from allwheel_workers.settings import WorkerSettings

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- Generated from the code by `make docs`. Do not edit. -->"
# The other methods of Client serve the command line, and may change.
CLIENT_METHODS = (
    *("submit", "build", "builds", "wait", "events", "download"),
    *("cancel", "retry", "wheels", "yank", "unyank"),
)


def table(head, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def code(*words):
    return ", ".join(f"`{word}`" for word in words)


def field_docstrings(cls):
    """The string that follows each field in a class's source, by the field's name."""
    [definition] = ast.parse(inspect.getsource(cls)).body
    return {
        field.target.id: after.value.value
        for field, after in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def commands():
    yield "# Commands"
    yield from _command(click.Context(cli, info_name="allwheel"))


def _command(context):
    command = context.command
    yield f"## {context.command_path}"
    yield code(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
    yield inspect.cleandoc(command.help).replace("\b\n", "")
    flags = [each for each in command.params if isinstance(each, click.Option)]
    if {flag.opts[0] for flag in flags} >= {f"--{key}" for key in SPECS}:
        yield "It also takes every [build option](options.md) as a flag."
        flags = [flag for flag in flags if flag.opts[0].removeprefix("--") not in SPECS]
    if records := list(filter(None, (flag.get_help_record(context) for flag in flags))):
        yield table(["Flag", "Meaning"], [(code(usage), text) for usage, text in records])
    if command.epilog:
        examples = inspect.cleandoc(command.epilog).replace("\b\n", "")
        yield f"```text\n{examples}\n```"
    if isinstance(command, click.Group):
        for name, child in sorted(command.commands.items()):
            yield from _command(click.Context(child, context, name))


def options():
    def kind(spec):
        return (
            f"switch, {'on' if spec.default else 'off'}" if spec.shape == "switch" else spec.shape
        )

    yield "# Build options"
    yield "Each is a flag, a key of `[tool.allwheel]` and a key of an upload's `options`."
    rows = [(code(key), kind(spec), spec.meaning) for key, spec in SPECS.items()]
    yield table(["Option", "Type", "Meaning"], rows)


def settings():
    yield "# Settings"
    yield "Each is an environment variable. Sizes take a unit, as in `2GiB`."
    models = {"Builds": BuilderSettings, "The service": ServiceSettings, "Workers": WorkerSettings}
    for title, model in models.items():
        meanings = field_docstrings(model)
        rows = [
            (code(f"ALLWHEEL_{name.upper()}"), _default(field), meanings.get(name, ""))
            for name, field in model.model_fields.items()
        ]
        yield f"## {title}"
        yield inspect.cleandoc(model.__doc__ or "")
        yield table(["Variable", "Default", "Meaning"], rows)


def _default(field):
    """Empty for a default that depends on the machine; the field's docstring describes those."""
    if field.validation_alias:
        return code(*field.validation_alias.choices[1:])
    match field.default:
        case bool(is_on):
            return "on" if is_on else "off"
        case ByteSize() as size:
            return size.human_readable().replace(".0", "")
        case int() | float() as number:
            return str(number)
    return ""


def finding_codes():
    yield "# Findings"
    yield "[How a wheel is verified](../verification.md) explains the verdict and the reference."
    groups = {"refuse": findings.REFUSING, "hold": findings.HOLDING, "only note": findings.NOTING}
    for effect, meanings in groups.items():
        yield f"## Findings that {effect}"
        yield table(["Code", "Meaning"], [(code(key), text) for key, text in meanings.items()])


def report():
    yield "# The report"
    yield "It is the file `WHEEL.report.json`. Later releases only add fields."
    shown = [Report]
    for cls in shown:
        annotations, meanings = inspect.get_annotations(cls, eval_str=True), field_docstrings(cls)
        shown += [part for part in _records_in(annotations.values()) if part not in shown]
        rows = [
            (code(name), code(_type_name(annotation)), meanings.get(name, ""))
            for name, annotation in annotations.items()
        ]
        yield f"## {cls.__name__}"
        yield table(["Field", "Type", "Meaning"], rows)


def _records_in(annotations):
    """The dataclasses and pydantic models that these types mention, each once."""
    found = []
    for each in annotations:
        is_record = dataclasses.is_dataclass(each) or hasattr(each, "model_fields")
        found += [each] if is_record else _records_in(getattr(each, "__args__", ()))
    return list(dict.fromkeys(found))


def _type_name(annotation):
    """Without module names, and spelled the same on every Python."""
    name = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(annotation))
    return re.sub(r"^Optional\[(.*)\]$", r"\1 | None", name)


def client():
    yield "# Python API"
    functions = {
        "Client": allwheel.Client,
        **{f"Client.{name}": getattr(allwheel.Client, name) for name in CLIENT_METHODS},
        "load": allwheel.load,
        "get_include": allwheel.get_include,
    }
    for name, function in functions.items():
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name != "self"
        ]
        yield f"## {name}"
        yield code(f"{name}{inspect.Signature(parameters)}")
        yield inspect.getdoc(function) or ""


def action():
    definition = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    yield "# The GitHub action"
    yield definition["description"]
    rows = [
        (code(name), each["default"] and code(each["default"]), each["description"])
        for name, each in definition["inputs"].items()
    ]
    yield table(["Input", "Default", "Meaning"], rows)
    rows = [(code(name), each["description"]) for name, each in definition["outputs"].items()]
    yield table(["Output", "Meaning"], rows)


def levels():
    yield "# CPU levels"
    yield "Within an architecture, each level includes those above it in the table."
    rows = [
        (code(level.name), level.summary, (level.qemu_cpu or "none").partition(",")[0])
        for level in LEVELS
    ]
    yield table(["Level", "Adds", "CPU that QEMU emulates"], rows)


def packages():
    source = Path(system_packages.__file__).with_suffix(".toml")
    yield "# System packages"
    yield "Another `NAME` is tried as `libNAME-dev`, `NAME-devel` and the like, and as itself."
    rows = [
        (code(name), code(*row["apt"].split()), code(*row["dnf"].split()))
        for name, row in tomllib.loads(source.read_text(encoding="utf-8")).items()
    ]
    yield table(["Name", "apt", "dnf"], rows)


def rest_api():
    api = create_app(None).openapi()
    yield "# REST API"
    yield "[Scripting a farm](../api.md) has examples and the error codes."
    yield "## Routes"
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            yield f"### `{method.upper()} {path}`"
            yield from _operation(operation)
    yield "## Objects"
    for name, schema in api["components"]["schemas"].items():
        if not name.startswith("Page_"):
            yield f"### {name}"
            yield schema.get("description", "")
            yield _fields("Field", schema["properties"])


def _operation(operation):
    yield operation["description"]
    body = operation.get("requestBody", {"content": {}})
    if form := body["content"].get("multipart/form-data"):
        yield _fields("Form field", form["schema"]["properties"])
    elif body["content"]:
        yield f"Takes {_content(body)}."
    parameters = operation.get("parameters", [])
    if query := {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}:
        yield _fields("Query", query)
    status, reply = next(iter(operation["responses"].items()))
    yield (
        f"Answers {status} with {_content(reply)}." if "content" in reply else f"Answers {status}."
    )


def _content(message):
    media_type, content = next(iter(message["content"].items()))
    return _json_type(content["schema"]) if content.get("schema") else code(media_type)


def _fields(heading, fields):
    rows = [
        (code(name), _json_type(field), field.get("description", ""))
        for name, field in fields.items()
    ]
    return table([heading, "Type", "Meaning"], rows)


def _json_type(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        item = name.removeprefix("Page_").rstrip("_")
        return f"{'a page of ' if item != name else ''}[{item}](#{item.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_json_type, schema["anyOf"]))
    if "enum" in schema:
        return code(*schema["enum"])
    if schema["type"] == "array":
        return f"list of {_json_type(schema['items'])}"
    return {"date-time": "time", "binary": "file"}.get(schema.get("format"), schema["type"])


PAGES = {
    "commands.md": commands,
    "options.md": options,
    "settings.md": settings,
    "findings.md": finding_codes,
    "report.md": report,
    "levels.md": levels,
    "system-packages.md": packages,
    "action.md": action,
    "python.md": client,
    "rest-api.md": rest_api,
}


def contents():
    yield "# Reference"
    yield "\n".join(f"- [{next(page())[2:]}]({name})" for name, page in PAGES.items())


def pages():
    """Each page's text, by its file name."""
    return {
        name: "\n\n".join([NOTICE, *filter(None, page())]) + "\n"
        for name, page in {"README.md": contents, **PAGES}.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")

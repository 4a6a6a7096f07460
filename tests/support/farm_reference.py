"""Writes the second half of docs/api.md from the service's OpenAPI description."""

from pathlib import Path

from allwheel_service.app import create_app

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
MARK = "<!-- The rest is written by tests/support/farm_reference.py. -->"


def with_reference(page):
    api = create_app(None).openapi()
    lines = [page.partition(MARK)[0] + MARK, "", "## Routes"]
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            lines += ["", f"### `{method.upper()} {path}`", "", *_operation(operation)]
    lines += ["", "## Objects"]
    for name, schema in api["components"]["schemas"].items():
        if not name.startswith("Page_"):
            about = [schema["description"], ""] if "description" in schema else []
            lines += ["", f"### {name}", "", *about, *_table("Field", schema["properties"])]
    return "\n".join(lines) + "\n"


def _operation(operation):
    status, reply = next(iter(operation["responses"].items()))
    answer = f"Answers {status}{f' with {_content(reply)}' if 'content' in reply else ''}."
    lines = [operation["description"], ""]
    query = {
        each["name"]: each["schema"]
        for each in operation.get("parameters", [])
        if each["in"] == "query"
    }
    body = operation.get("requestBody", {"content": {}})
    if form := body["content"].get("multipart/form-data"):
        lines += [*_table("Form field", form["schema"]["properties"]), ""]
    elif body["content"]:
        answer = f"Takes {_content(body)}. {answer}"
    return [*lines, *([*_table("Query", query), ""] if query else []), answer]


def _content(message):
    media_type, content = next(iter(message["content"].items()))
    return _type(content["schema"]) if content.get("schema") else f"`{media_type}`"


def _table(heading, fields):
    rows = [
        f"| `{name}` | {_type(field)} | {field.get('description', '')} |"
        for name, field in fields.items()
    ]
    return [f"| {heading} | Type | Meaning |", "|---|---|---|", *rows]


def _type(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        item = name.removeprefix("Page_").rstrip("_")
        return f"{'a page of ' if item != name else ''}[{item}](#{item.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema["type"] == "array":
        return f"list of {_type(schema['items'])}"
    return {"date-time": "time", "binary": "file"}.get(schema.get("format"), schema["type"])


if __name__ == "__main__":
    PAGE.write_text(with_reference(PAGE.read_text()))

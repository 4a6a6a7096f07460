"""What a setup.py seems to pass to `setup`. Only running it would tell for sure."""

import ast
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.utils import InvalidName, canonicalize_name

from allwheel._text import text_of

# Parsing takes hundreds of times a text's size in memory.
_LONGEST = 200_000


def likely_name(package: Path) -> str | None:
    """The one name that it gives: a literal, or a variable that only ever holds one."""
    variables: dict[str, list[ast.expr]] = {}
    arguments = []
    for node in _nodes(package):
        match node:
            case ast.Assign([ast.Name(variable)], value):
                variables.setdefault(variable, []).append(value)
            case ast.Call(ast.Name("setup") | ast.Attribute(attr="setup")):
                arguments += node.keywords

    def values_of(expression: ast.expr) -> list[ast.expr]:
        return variables.get(getattr(expression, "id", ""), [expression])

    given = [each.value for each in arguments if each.arg == "name"]
    # As in setup(**facts).
    tables = [
        _items(table) for each in arguments if not each.arg for table in values_of(each.value)
    ]
    given += [table["name"] for table in tables if "name" in table]
    names = {getattr(value, "value", None) for each in given for value in values_of(each)}
    with suppress(InvalidName):
        if len(names) == 1 and isinstance(name := names.pop(), str):
            return canonicalize_name(name, validate=True)
    return None


def scm_keyword(package: Path) -> dict[str, Any] | None:
    """Its `use_scm_version`, if that is on. A value that only running it would tell is None."""
    for node in _nodes(package):
        match node:
            case ast.keyword("use_scm_version", ast.Dict() as table):
                return {key: _literal(value) for key, value in _items(table).items()}
            case ast.keyword("use_scm_version", ast.Constant(is_on)):
                return {} if is_on else None
            case ast.keyword("use_scm_version"):
                return {"version_scheme": None}
    return None


def _nodes(package: Path) -> list[ast.AST]:
    """Every node of the package's setup.py. There are none if it cannot be parsed."""
    text = text_of(package / "setup.py")
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(text if len(text) <= _LONGEST else "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _items(table: ast.expr) -> dict[Any, ast.expr]:
    """The items of `{...}` or `dict(...)`."""
    match table:
        case ast.Dict(keys, values):
            return {str(_literal(key)): value for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("dict")):
            return {each.arg: each.value for each in table.keywords}
    return {}


def _literal(node: ast.expr | None) -> Any:
    with suppress(ValueError, TypeError, SyntaxError):
        return ast.literal_eval(node or "")
    return None

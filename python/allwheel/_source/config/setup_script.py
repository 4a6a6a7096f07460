"""What a setup.py seems to call its project. Only running it would tell for sure."""

import ast
import warnings
from contextlib import suppress
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from allwheel._source.build_files import text_of

# Parsing takes hundreds of times a text's size in memory.
_LONGEST = 200_000


def likely_name(package: Path) -> str | None:
    """The one name that it passes to `setup`, as a literal or through a variable that only ever holds one."""
    text = text_of(package / "setup.py")
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text if len(text) <= _LONGEST else "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    variables: dict[str, list[ast.expr]] = {}
    for node in nodes:
        for target in node.targets if isinstance(node, ast.Assign) else ():
            if isinstance(target, ast.Name) and isinstance(node, ast.Assign):
                variables.setdefault(target.id, []).append(node.value)

    def values_of(expression: ast.expr) -> list[ast.expr]:
        return (
            variables.get(expression.id, [expression])
            if isinstance(expression, ast.Name)
            else [expression]
        )

    given = []
    for keyword in (
        each for node in nodes if _calls(node, "setup") for each in getattr(node, "keywords", ())
    ):
        if keyword.arg == "name":
            given.append(keyword.value)
        elif keyword.arg is None:
            given += [name for table in values_of(keyword.value) for name in _names_in(table)]
    names = {getattr(value, "value", None) for each in given for value in values_of(each)}
    with suppress(InvalidName):
        if len(names) == 1 and isinstance(name := names.pop(), str):
            return canonicalize_name(name, validate=True)
    return None


def _calls(node: ast.AST, function: str) -> bool:
    return isinstance(node, ast.Call) and function in (
        getattr(node.func, "id", ""),
        getattr(node.func, "attr", ""),
    )


def _names_in(table: ast.expr) -> list[ast.expr]:
    if isinstance(table, ast.Dict):
        pairs = zip(table.keys, table.values, strict=True)
        return [
            value for key, value in pairs if isinstance(key, ast.Constant) and key.value == "name"
        ]
    if isinstance(table, ast.Call) and _calls(table, "dict"):
        return [each.value for each in table.keywords if each.arg == "name"]
    return []

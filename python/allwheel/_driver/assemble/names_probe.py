"""A script that imports a wheel's modules from a folder, and writes down their names and constants.

Its argument is a request from matching.py. The result has a line of JSON for each module.
"""

import importlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import cast

_SET_BY_THE_IMPORT = (
    "__file__",
    "__path__",
    "__cached__",
    "__builtins__",
    "__loader__",
    "__spec__",
)
_DEEPEST, _DEEPEST_VALUE = 3, 5


def described(value: object, depth: int = 0) -> str:
    """A simple value or a collection of them in full, and anything else by its type."""
    kind = type(value)
    if value is None or kind in (bool, int, float, complex, str, bytes):
        return ascii(value)
    if depth < _DEEPEST_VALUE and kind in (tuple, list, set, frozenset, dict):
        items = value.items() if isinstance(value, dict) else cast("Iterable[object]", value)
        parts = [described(each, depth + 1) for each in items]
        return f"{kind.__name__}({', '.join(parts if kind in (tuple, list) else sorted(parts))})"
    with suppress(Exception):
        if hasattr(kind, "__members__") or issubclass(kind, int):
            number = getattr(value, "value", None) or int(cast("int", value))
            return f"{kind.__name__}({described(number, depth + 1)})"
    # The type of a function tells Cython 3 from 0.29, which divides differently.
    return f"<{kind.__name__}>"


def names_in(owner: object, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each name with its value, also in classes and in submodules without a file, as cffi's lib."""
    for name, value in list(vars(owner).items()):
        yield name, "" if name in _SET_BY_THE_IMPORT else described(value)
        is_inner = isinstance(value, type) or (
            isinstance(value, ModuleType) and not getattr(value, "__spec__", None)
        )
        if is_inner and depth < _DEEPEST and not name.startswith("__"):
            with suppress(Exception):
                yield from ((f"{name}.{inner}", text) for inner, text in names_in(value, depth + 1))


def main() -> None:
    request_file = Path(sys.argv[1])
    request = json.loads(request_file.read_bytes())
    tree = Path(request["tree"])
    sys.path[:0] = map(str, [tree, *tree.glob("*.data/p*lib")])
    with request_file.with_suffix(".result").open("w", buffering=1) as result:
        for path, name in request["modules"].items():
            print(f"Importing {name}", flush=True)
            # One that fails has no line.
            with suppress(Exception, SystemExit):
                names = dict(names_in(importlib.import_module(name)))
                print(json.dumps([path, names]), file=result)


if __name__ == "__main__":
    main()

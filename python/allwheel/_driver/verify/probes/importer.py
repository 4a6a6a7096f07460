"""Loads a wheel's binaries in the test environment, and writes down what went wrong.

Its argument is a JSON file, whose lists are all optional: `packages` by name, `modules` and
`libraries` by their paths below site-packages, and the `tolerated` names that may fail. The answer
goes beside it, with the suffix .result.
"""

import ctypes
import importlib
import importlib.machinery
import json
import os
import sys
import sysconfig
from collections import defaultdict
from contextlib import suppress


def module_name(path: str) -> str:
    """The dotted name of an extension module, or "" if no import statement could reach the file."""
    *folders, file = path.split("/")
    stem, dot, suffix = file.partition(".")
    parts = [*folders, stem]
    is_extension = dot + suffix in importlib.machinery.EXTENSION_SUFFIXES
    if is_extension and all(map(str.isidentifier, parts)):
        return ".".join(parts).removesuffix(".__init__")
    return ""


def keeps_subnormals(smallest: float = 5e-324) -> bool:
    """False once flush-to-zero is on. The parameter keeps the sum from being folded early."""
    return (smallest + smallest).hex() != (0.0).hex()


def mapped_files() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") :].strip() for line in maps if "/" in line}


def main(request_file: str) -> None:
    with open(request_file, "rb") as file:
        request = defaultdict(list, json.load(file))
    del sys.path[0]
    imported, errors, missing = [], {}, []
    was_exact = keeps_subnormals()
    for name in [*request["packages"], *filter(None, map(module_name, request["modules"]))]:
        print(f"Importing {name}", flush=True)
        try:
            importlib.import_module(name)
            imported.append(name)
        except Exception as error:
            if "does not define module export function" not in str(error):
                errors[name] = f"{type(error).__name__}: {error}"[:1000]
                print(errors[name], flush=True)
            if (
                isinstance(error, ModuleNotFoundError)
                and (error.name or "").split(".")[0] != name.split(".")[0]
            ):
                missing.append(name)
    for path in request["libraries"]:
        print(f"Loading {path}", flush=True)
        # One that needs symbols from its loader cannot be opened alone.
        with suppress(OSError):
            ctypes.CDLL(f"{sysconfig.get_path('platlib')}/{path}")
    result = {
        "imported": imported,
        "errors": errors,
        "missing": missing,  # Those that lack another package.
        "flush_suspects": sorted(mapped_files()) if was_exact and not keeps_subnormals() else [],
    }
    with open(request_file.removesuffix(".json") + ".result", "w") as result_file:
        json.dump(result, result_file)
    sys.exit(os.EX_SOFTWARE if errors.keys() - request["tolerated"] else 0)


if __name__ == "__main__":
    main(sys.argv[1])

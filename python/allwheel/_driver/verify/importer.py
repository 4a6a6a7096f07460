"""A script that loads a wheel's binaries in the test environment, and writes down what went wrong."""

import ctypes
import importlib
import importlib.machinery
import json
import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path, PurePosixPath


def module_name(path: str) -> str:
    """Empty if no import statement could reach the file."""
    file = PurePosixPath(path)
    stem, dot, suffix = file.name.partition(".")
    parts = [*file.parent.parts, stem]
    importable = dot + suffix in importlib.machinery.EXTENSION_SUFFIXES and all(map(str.isidentifier, parts))
    return ".".join(parts).removesuffix(".__init__") if importable else ""


def keeps_subnormals(smallest: float = 5e-324) -> bool:
    return (smallest + smallest).hex() != (0.0).hex()


def mapped_files() -> set[str]:
    with Path("/proc/self/maps").open(errors="surrogateescape") as maps:
        return {line[line.index("/") :].strip() for line in maps if "/" in line}


def main() -> None:
    request_file = Path(sys.argv[1])
    request = json.loads(request_file.read_bytes())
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
            if isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0] != name.split(".")[0]:
                missing.append(name)
    for path in request["libraries"]:
        print(f"Loading {path}", flush=True)
        # One that needs symbols from its loader cannot be opened alone.
        with suppress(OSError):
            ctypes.CDLL(f"{sysconfig.get_path('platlib')}/{path}")
    suspects = sorted(mapped_files()) if was_exact and not keeps_subnormals() else []
    result = {"imported": imported, "errors": errors, "missing": missing, "flush_suspects": suspects}
    request_file.with_suffix(".result").write_text(json.dumps(result))
    sys.exit(os.EX_SOFTWARE if errors.keys() - request["tolerated"] else 0)


if __name__ == "__main__":
    main()

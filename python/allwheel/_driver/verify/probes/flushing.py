"""Finds which of a wheel's binaries make the process flush subnormal numbers to zero.

An import loads whatever its package and its libraries need. So each file is opened alone, those
that it needs first, and the floating-point mode is put back after each.
"""

import _imp
import ctypes
import importlib
import json
import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from importer import keeps_subnormals, mapped_files, module_name  # type: ignore[import-not-found]

_SITE = sysconfig.get_path("platlib")


def _open(file: str) -> None:
    # ctypes would bind every symbol at once, which fails for a file that needs its loader's.
    ctypes.CDLL(None).dlopen(os.fsencode(f"{_SITE}/{file}"), os.RTLD_LAZY)


def _files_mapped_with(file: str) -> int:
    """A sort key: a file always maps more than anything that it needs."""
    child = os.fork()
    if not child:
        _open(file)
        os._exit(min(len(mapped_files()), 255))
    return os.waitpid(child, 0)[1]


def find_culprits(files: dict[str, str], modules: list[str]) -> list[str]:
    """The module names or paths to blame. `files` has the file with each binary's code, by path."""
    culprits = set()
    libm, exact_mode = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(256)
    libm.fegetenv(exact_mode)

    def watch(name: str, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        finally:
            if not keeps_subnormals():
                culprits.add(name)
                libm.fesetenv(exact_mode)

    names = {path: (path in modules and module_name(path)) or path for path in files}
    for path in sorted(files, key=lambda path: _files_mapped_with(files[path])):
        watch(names[path], _open, files[path])
    # A module may also set the mode when Python starts it, rather than when it is opened.
    create, execute = _imp.create_dynamic, _imp.exec_dynamic
    vars(_imp).update(
        create_dynamic=lambda spec, *more: watch(spec.name, create, spec, *more),
        exec_dynamic=lambda module: watch(getattr(module, "__name__", ""), execute, module),
    )
    for name in filter(None, map(module_name, modules)):
        with suppress(Exception):
            watch("", importlib.import_module, name)
    return sorted(culprits.intersection(names.values()))


if __name__ == "__main__":
    del sys.path[0]
    request = Path(sys.argv[1])
    answer = find_culprits(**json.loads(request.read_bytes()))
    request.with_suffix(".result").write_text(json.dumps(answer))

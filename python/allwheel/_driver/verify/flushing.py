"""A script that finds which of a wheel's binaries make the process flush subnormal numbers.

An import loads whatever its package and its libraries need. So each file is opened alone, those that it needs first,
and the floating-point mode is put back after each.
"""

from __future__ import annotations

import _imp
import ctypes
import importlib
import json
import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from importer import keeps_subnormals, mapped_files, module_name  # type: ignore[import-not-found]

_SITE = sysconfig.get_path("platlib")


def _open(file: str) -> None:
    with suppress(OSError):
        # ctypes would bind every symbol at once, which fails for a file that needs some from its loader.
        ctypes.CDLL(None).dlopen(os.fsencode(f"{_SITE}/{file}"), os.RTLD_LAZY)


def _files_mapped_with(file: str) -> int:
    """A file always comes with more than anything that it needs."""
    child = os.fork()
    if not child:
        _open(file)
        os._exit(min(len(mapped_files()), 255))
    return os.waitpid(child, 0)[1]


class _Search:
    def __init__(self) -> None:
        self.culprits: set[str] = set()
        self._libm = ctypes.CDLL("libm.so.6")
        self._exact_mode = ctypes.create_string_buffer(256)
        self._libm.fegetenv(self._exact_mode)

    def watch(self, name: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        finally:
            if not keeps_subnormals():
                self.culprits.add(name)
                self._libm.fesetenv(self._exact_mode)

    def watch_initialisers(self) -> None:
        """For a module that sets the mode when Python starts it, rather than when it is opened."""
        create, execute = _imp.create_dynamic, _imp.exec_dynamic
        vars(_imp).update(
            create_dynamic=lambda spec, *more: self.watch(spec.name, partial(create, spec, *more)),
            exec_dynamic=lambda module: self.watch(
                getattr(module, "__name__", ""), partial(execute, module)
            ),
        )


def main() -> None:
    """The argument is a JSON file with the file that has each binary's code, by its path, and the modules' paths."""
    request = Path(sys.argv[1])
    files, modules = json.loads(request.read_bytes())
    del sys.path[0]
    names = {path: (path in modules and module_name(path)) or path for path in files}
    search = _Search()
    for path in sorted(files, key=lambda path: _files_mapped_with(files[path])):
        search.watch(names[path], partial(_open, files[path]))
    search.watch_initialisers()
    for name in filter(None, map(module_name, modules)):
        with suppress(Exception):
            search.watch("", partial(importlib.import_module, name))
    request.with_suffix(".result").write_text(
        json.dumps(sorted(search.culprits & set(names.values())))
    )


if __name__ == "__main__":
    main()

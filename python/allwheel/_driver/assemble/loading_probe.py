"""A script that loads each binary in a new process, and writes down what is then true.

Its argument is a request from loading.py. Each line of the result is a fact: the binary's path, the
kind of fact, and the name that it is about.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SECONDS = 60
_libc = ctypes.CDLL(None)
_libc.dlopen.restype = _libc.dlsym.restype = ctypes.c_void_p
_libc.dlsym.argtypes = (ctypes.c_void_p, ctypes.c_char_p)
_libc.dlclose.argtypes = (ctypes.c_void_p,)


def is_loaded(name: str) -> bool:
    handle = _libc.dlopen(os.fsencode(name), os.RTLD_LAZY | os.RTLD_NOLOAD)
    return bool(handle) and not _libc.dlclose(handle)


def is_mapped(start_of_path: str) -> bool:
    return os.fsencode(start_of_path) in Path("/proc/self/maps").read_bytes()


def facts(tree: str, binary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    path, variant = f"{tree}/{binary['path']}", f"{tree}/{binary['variant']}"
    handle = _libc.dlopen(os.fsencode(path), os.RTLD_NOW)
    if handle and binary["waits_for_hook"]:
        # As its init hook would, which is not called, since that needs the project's dependencies.
        _libc.dlopen(os.fsencode(variant), os.RTLD_NOW)
    if not handle or not is_loaded(variant):
        return
    yield "loads", ""
    yield from (
        ("symbol", name) for name in binary["symbols"] if _libc.dlsym(handle, os.fsencode(name))
    )
    yield from (("name", name) for name in binary["names"] if is_loaded(name))
    yield from (("file", name) for name in binary["files"] if is_mapped(f"{tree}/{name}"))
    if binary["is_module"]:
        return
    variables = {**os.environ, "LD_PRELOAD": path}
    if not subprocess.run(
        [sys.executable, "-IS", "-c", ""], env=variables, timeout=_SECONDS, check=False
    ).returncode:
        yield "preloads", ""
    if not _libc.dlclose(handle) and not is_mapped(variant):
        yield "unloads", ""


def main() -> None:
    request_file = Path(sys.argv[1])
    request = json.loads(request_file.read_bytes())
    with request_file.with_suffix(".result").open("wb", buffering=0) as result:
        for binary in request["binaries"]:
            if child := os.fork():
                os.waitpid(child, 0)
                continue
            try:
                signal.alarm(2 * _SECONDS)
                for fact in facts(request["tree"], binary):
                    result.write(json.dumps([binary["path"], *fact]).encode() + b"\n")
            finally:
                os._exit(0)


if __name__ == "__main__":
    main()

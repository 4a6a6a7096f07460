"""Runs under Wine as $CC or $CXX, and has Linux's MinGW cross-compiler do the work: python mingw.py
g++ ARGUMENTS.
"""

import ctypes
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_unix_name = ctypes.CDLL("kernel32").wine_get_unix_file_name
_unix_name.argtypes, _unix_name.restype = [ctypes.c_wchar_p], ctypes.c_char_p


def on_linux(path):
    """A folder that is not there, as setuptools names some, stays as it is."""
    return (_unix_name(str(path)) or os.fsencode(path)).decode()


def translated(word):
    match = re.fullmatch(r"(-[IL])?([^-].*\\.*)", word)
    return f"{match[1] or ''}{on_linux(match[2])}" if match else word


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    folder, status = shlex.quote(on_linux(scratch)), Path(scratch, "status")
    command = shlex.join(
        [f"/usr/bin/x86_64-w64-mingw32-{sys.argv[1]}-posix", *map(translated, sys.argv[2:])]
    )
    script = f"""export PATH=/usr/bin:/bin TMP={folder} TEMP={folder}
        (cd {shlex.quote(on_linux(Path.cwd()))} && {command}) >{folder}/output 2>&1
        echo $? >{folder}/ending && mv {folder}/ending {folder}/status
    """
    Path(scratch, "script").write_bytes(script.encode())
    # Wine starts a Linux program, but cannot wait for one.
    subprocess.run(["start.exe", "/unix", "/bin/sh", on_linux(Path(scratch, "script"))], check=True)
    deadline = time.monotonic() + 1800
    while not status.exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    sys.stdout.buffer.write(Path(scratch, "output").read_bytes())
    sys.exit(int(status.read_text()))

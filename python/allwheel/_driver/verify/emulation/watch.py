"""Logs the binaries that load, and illegal instructions, as lines of JSON.

It is copied into the test environment, where every Python process of an emulated run starts it.
"""

from __future__ import annotations

import _imp
import atexit
import ctypes
import faulthandler
import json
import mmap
import os
import signal
import sys
from contextlib import suppress

# Under emulation, each import is slow.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SA_SIGINFO = 4
_LONGEST_INSTRUCTION = 15
# and rsp, -16; mov rax, ...; call rax
_ALIGN_STACK, _LOAD_ADDRESS, _CALL = b"\x48\x83\xe4\xf0", b"\x48\xb8", b"\xff\xd0"
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


class _Action(ctypes.Structure):
    """C's struct sigaction."""

    _fields_ = (
        ("handler", ctypes.c_size_t),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("_", ctypes.c_void_p),
    )


class _Place(ctypes.Structure):
    """C's Dl_info."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("_", ctypes.c_void_p),
    )


class Watch:
    """Making one installs its hooks, which keep it alive."""

    def __init__(self) -> None:
        self.log = os.environ.get("_ALLWHEEL_WATCH", os.devnull)
        # The launcher sets this to its own id, which exec keeps. A child that escaped has another.
        self.emulated = os.environ.get("_ALLWHEEL_EMULATED") == str(os.getpid())
        self.libc = ctypes.CDLL(None)
        self.handler = _Handler(self.on_illegal_instruction)
        self.action = _Action(self._entry_point(), flags=_SA_SIGINFO)
        self.create_dynamic = _imp.create_dynamic
        self.enable_faulthandler = faulthandler.enable
        vars(_imp)["create_dynamic"] = self.on_import
        vars(faulthandler)["enable"] = self.on_faulthandler
        atexit.register(self.on_exit)
        self.catch_illegal_instructions()

    def _entry_point(self) -> int:
        address = ctypes.cast(self.handler, ctypes.c_void_p).value or 0
        if os.uname().machine != "x86_64":
            return address
        # QEMU 7 enters a signal handler with a misaligned stack, on which Python crashes.
        self.stub = mmap.mmap(
            -1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        )
        self.stub.write(_ALIGN_STACK + _LOAD_ADDRESS + address.to_bytes(8, "little") + _CALL)
        return ctypes.addressof(ctypes.c_char.from_buffer(self.stub))

    def catch_illegal_instructions(self) -> None:
        self.libc.sigaction(signal.SIGILL, ctypes.byref(self.action), None)

    def write(self, **entry: object) -> None:
        with suppress(OSError), open(self.log, "ab", buffering=0) as file:
            file.write(json.dumps({**entry, "emulated": self.emulated}).encode() + b"\n")

    def on_import(self, spec: Any, *more: Any) -> Any:
        self.write(file=spec.origin, module=spec.name)
        module = self.create_dynamic(spec, *more)
        self.write(file=spec.origin)
        return module

    def on_faulthandler(self, *arguments: Any, **keywords: Any) -> None:
        """pytest turns it on, and it would lose the instruction's address."""
        self.enable_faulthandler(*arguments, **keywords)
        self.catch_illegal_instructions()

    def on_exit(self) -> None:
        """Finds what ctypes, cffi or another library loaded."""
        environment = os.path.realpath(sys.prefix)
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            for file in {line[line.index("/") :].strip() for line in maps if environment in line}:
                self.write(file=file)

    def on_illegal_instruction(self, number: int, information: int, _context: int) -> None:
        # The offsets are those of si_code and si_addr in siginfo_t.
        was_sent = ctypes.c_int.from_address(information + 8).value <= 0
        if not was_sent:
            address = ctypes.c_void_p.from_address(information + 16)
            place = _Place()
            self.libc.dladdr(address, ctypes.byref(place))
            start = address.value or 0
            code = ctypes.string_at(start, _LONGEST_INSTRUCTION).hex()
            self.write(
                file=os.fsdecode(place.file or b"generated code"),
                offset=start - place.base,
                instruction=code,
            )
        os._exit(128 + number)

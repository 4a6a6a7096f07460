"""What the shim changes in one command, what it asks the compiler for that, and the record that it leaves."""

from __future__ import annotations

import marshal
import os
from _blake2 import blake2b

from .machine_flags import KEPT, features_in_macros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ABOVE_IN_PARENT = "_ALLWHEEL_SHIM_ABOVE"
"""Set while a compiler runs, since rustc calls cc to link."""
ASKED_IN_PARENT = "_ALLWHEEL_SHIM_ASKED"


class Rewrite:
    """One compile's flags, and the list of what was changed."""

    def __init__(self, config: dict[str, Any], compiler: str) -> None:
        self.config = config
        self.compiler = compiler
        self.changes: list[tuple[str, str]] = []
        self.cancelling: list[str] = []
        self.asks_for: list[str] = []

    def add(self, *flags: str) -> list[str]:
        self.changes += [("added", flag) for flag in flags]
        return list(flags)

    def apply(self, flag: str, action: str, replacement: str | None) -> list[str]:
        if flag in self.config["drop_flags"]:
            action, replacement = "dropped", None
        if action:
            self.changes.append((action, flag))
        return [replacement] if replacement else []

    def meant(self, flags: list[str]) -> list[str]:
        """Those of the project's flags that say what its code needs, wherever it is built."""
        set_aside = {flag for action, flag in self.changes if action in ("replaced", "dropped")}
        return [flag for flag in flags if flag not in set_aside]

    @property
    def above(self) -> list[str]:
        return [flag for action, flag in self.changes if action == KEPT]

    def ask(self, arguments: list[str]) -> str | None:
        """The compiler's answer, remembered for the whole build."""
        note = os.path.join(self.config["probes"], digest(self.compiler, *arguments))
        if not os.path.exists(note):
            import subprocess

            done = subprocess.run(
                [self.compiler, *arguments], capture_output=True, stdin=subprocess.DEVNULL
            )
            with open(f"{note}.{os.getpid()}", "wb") as file:
                file.write(b"" if done.returncode else done.stdout)
            os.replace(file.name, note)
        with open(note, errors="replace") as text:
            return text.read() or None

    def macros(self, flags: list[str]) -> str | None:
        return self.ask([*flags, "-dM", "-E", "-x", "c", os.devnull])

    def c_features(self, flags: list[str]) -> frozenset[str] | None:
        definitions = self.macros(flags)
        return features_in_macros(definitions) if definitions else None

    def rust_features(self, flags: list[str]) -> frozenset[str] | None:
        settings = self.ask([*flags, "--print", "cfg"]) or ""
        return (
            frozenset(
                line.split('"')[1]
                for line in settings.split()
                if line.startswith("target_feature=")
            )
            or None
        )

    def record(self, status: int, sources: list[str], **more: object) -> None:
        record = {
            "compiler": self.compiler,
            "ok": not status,
            "sources": [os.path.abspath(source) for source in sources],
            "changes": self.changes,
            "above": self.above if sources else os.environ.get(ABOVE_IN_PARENT, "").split(),
            "asks_for": self.asks_for if sources else os.environ.get(ASKED_IN_PARENT, "").split(),
            "cancelling": self.cancelling,
            **more,
        }
        with open(self.config["records"], "ab", buffering=0) as file:
            file.write(marshal.dumps(record))


def digest(*texts: str) -> str:
    return blake2b(os.fsencode("\0".join(texts)), digest_size=10).hexdigest()

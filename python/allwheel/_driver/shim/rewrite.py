"""What the shim changes in one command, what it asks the compiler, and the record it leaves."""

from __future__ import annotations

import marshal
import os

from .files import digest, read, write
from .machine_flags import KEPT, cancelling, features_in_macros, level_asked_for
from .settings import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .machine_flags import Probe

ABOVE_IN_PARENT = "_ALLWHEEL_SHIM_ABOVE"
"""Set while a compiler runs, since rustc calls cc to link."""
ASKED_IN_PARENT = "_ALLWHEEL_SHIM_ASKED"


class Rewrite:
    """One compile's flags, and the list of what was changed."""

    def __init__(self, compiler: str) -> None:
        self.compiler = compiler
        self.changes: list[tuple[str, str]] = []
        self.cancelling: list[str] = []
        self.asks_for: list[str] = []

    def add(self, *flags: str) -> list[str]:
        self.changes += [("added", flag) for flag in flags]
        return list(flags)

    def apply(self, flag: str, action: str, replacement: str | None) -> list[str]:
        """Records what is done with a flag of the project, and returns what takes its place."""
        if flag in settings.drop_flags:
            action, replacement = "dropped", None
        if action:
            self.changes.append((action, flag))
        return [replacement] if replacement else []

    def weigh(
        self, used: list[str], own: list[str], level: list[str], baseline: list[str], probe: Probe
    ) -> None:
        """Notes which of the `used` machine flags cancel the level, and what the `own` ask for."""
        self.cancelling = cancelling(used, level, baseline, probe)
        # Only the others say what the code needs, wherever it is built.
        set_aside = {flag for action, flag in self.changes if action in ("replaced", "dropped")}
        meant = [flag for flag in own if flag not in set_aside]
        self.asks_for = level_asked_for(meant, baseline, settings.signs, probe)

    @property
    def above(self) -> list[str]:
        """The project's flags that were kept although they go beyond the level."""
        return [flag for action, flag in self.changes if action == KEPT]

    def ask(self, arguments: list[str]) -> str:
        """What the compiler prints, or nothing if it fails. All builds share the answer."""
        note = os.path.join(settings.work, "probes", digest(self.compiler, *arguments))
        if not os.path.exists(note):
            import subprocess

            done = subprocess.run(
                [self.compiler, *arguments], capture_output=True, stdin=subprocess.DEVNULL
            )
            fresh = f"{note}.{os.getpid()}"
            write(fresh, b"" if done.returncode else done.stdout)
            os.replace(fresh, note)
        return os.fsdecode(read(note))

    def macros(self, flags: list[str]) -> str:
        """The compiler's definitions under these flags, or nothing if it rejects them."""
        return self.ask([*flags, "-dM", "-E", "-x", "c", os.devnull])

    @property
    def is_clang(self) -> bool:
        return "__clang__" in self.macros(settings.flags)

    def c_features(self, flags: list[str]) -> frozenset[str] | None:
        definitions = self.macros(flags)
        return features_in_macros(definitions) if definitions else None

    def rust_features(self, flags: list[str]) -> frozenset[str] | None:
        lines = self.ask([*flags, "--print", "cfg"]).split()
        features = (line.split('"')[1] for line in lines if line.startswith("target_feature="))
        return frozenset(features) or None

    def record(self, status: int, sources: list[str], **more: object) -> None:
        """Appends this call for `toolchain.records.Record`, in one write."""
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
        with open(f"{settings.folder}/records", "ab", buffering=0) as file:
            file.write(marshal.dumps(record))

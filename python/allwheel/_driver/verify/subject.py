"""The wheel under test, installed, with the ways to load it and to see what really loaded."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..commands import Done
from ..output import Step
from ..protocol import Delivery, Run
from .testbed import Testbed


@dataclass(frozen=True)
class Imports:
    """What an import check loads. Files are relative to site-packages."""

    packages: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)


class Subject:
    def __init__(self, delivery: Delivery) -> None:
        self.plan = delivery.plan
        self.workspace = self.plan.workspace
        self.testbed = Testbed(self.plan, Path(self.workspace.root, "testbed"), self.workspace.inbox / delivery.wheel)
        self.binaries = delivery.binaries
        self.levels = {level for each in self.binaries for level in each.variants} or {self.plan.levels[0].name}
        self._kept = {each.path for each in self.binaries if each.baseline_reason}
        self.trace = self.testbed.folder / "trace"

    @cached_property
    def _names(self) -> dict[Path, str]:
        names = (name for each in self.binaries for name in (each.path, *each.variants.values()))
        return {(self.testbed.venv.site_packages / name).resolve(): name for name in names}

    def own_name(self, file: str) -> str | None:
        """The name in the wheel of a file that was loaded, if it is the wheel's."""
        return self._names.get(Path(file).resolve())

    def traced(self, variables: Mapping[str, str], level: str = "") -> dict[str, str]:
        """Starts a new trace, and returns the variables for a run that writes to it."""
        self.trace.write_bytes(b"")
        for log in self._loader_logs():
            log.unlink()
        # With no forwarder to tell of a binary, the loader does.
        loader = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{self.trace}.loader"} if self._kept else {}
        return {**variables, **loader, "_ALLWHEEL_TRACE": str(self.trace), "ALLWHEEL_LEVEL": level}

    def _loader_logs(self) -> list[Path]:
        return list(self.trace.parent.glob(f"{self.trace.name}.loader.*"))

    def loaded_a_kept_binary(self) -> bool:
        """Whether the traced run loaded one of those that stay at the baseline."""
        logs = (log.read_text(errors="surrogateescape") for log in self._loader_logs())
        files = {file for log in logs for file in re.findall(r"calling init: (.*)", log)}
        return any(self.own_name(file) in self._kept for file in files)

    def levels_loaded(self) -> set[str]:
        entries = (line.partition(" ") for line in set(self.trace.read_text(errors="surrogateescape").splitlines()))
        return {level for level, _, file in entries if self.own_name(file)}

    def imports(self, level: str) -> Imports:
        """A module that is wholly above the level is left to its package, which must guard it."""
        guarded = [each.path for each in self.binaries if level in each.guarded_levels]
        own = [each for each in self.binaries if (each.variants or each.baseline_reason) and each.path not in guarded]
        return Imports(
            packages=packages_of(guarded),
            modules=[each.path for each in own if each.kind == "module"],
            libraries=[each.path for each in own if each.kind == "library"],
        )

    def import_command(self, imports: Imports, tolerated: Collection[str] = ()) -> str:
        request = self.testbed.folder / "imports.json"
        request.write_text(json.dumps({**vars(imports), "tolerated": list(tolerated)}))
        request.with_suffix(".result").unlink(missing_ok=True)
        return shlex.join(["python", str(Path(__file__).with_name("importer.py")), str(request)])

    def import_result(self) -> dict[str, Any] | None:
        """None if the import check crashed."""
        result = self.testbed.folder / "imports.result"
        return dict(json.loads(result.read_bytes())) if result.exists() else None

    def run(self, step: Step, command: str, variables: Mapping[str, str], seconds: float | None = None) -> Done:
        return self.testbed.run(step, command, variables, seconds=seconds)


def packages_of(paths: list[str]) -> list[str]:
    tops = {path.partition("/")[0] for path in paths if "/" in path}
    return sorted(filter(str.isidentifier, tops))


def tested(done: Done) -> Run:
    """A passing run for the report, with its counts if it was pytest's or unittest's."""
    run = Run("tested", seconds=round(done.seconds, 2))
    pytest = re.findall(r"(?m)^.*\b\d+ (?:passed|skipped)\b.* in [\d.]+s.*$", done.tail)
    unittest = re.findall(r"(?m)^Ran (\d+) tests? in .*\n+OK(.*)", done.tail)
    if pytest:
        counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", pytest[-1])}
        return replace(run, passed=counts.get("passed", 0), skipped=counts.get("skipped", 0))
    if unittest:
        skipped = sum(map(int, re.findall(r"skipped=(\d+)", unittest[-1][1])))
        return replace(run, passed=max(int(unittest[-1][0]) - skipped, 0), skipped=skipped)
    return run

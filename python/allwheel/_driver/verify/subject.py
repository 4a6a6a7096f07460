"""The wheel under test, installed, with the ways to load it and to see what really loaded."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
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
        self.levels = {level for each in self.binaries for level in each.variants}
        self.trace = self.testbed.folder / "trace"
        self._files = {name for each in self.binaries for name in (each.path, *each.variants.values())}

    def own_name(self, file: str) -> str | None:
        """The name in the wheel of a file that was loaded, if it is the wheel's."""
        site, path = self.testbed.venv.site_packages.resolve(), Path(file).resolve()
        name = str(path.relative_to(site)) if site in path.parents else None
        return name if name in self._files else None

    def traced(self, variables: Mapping[str, str], level: str = "") -> dict[str, str]:
        """Starts a new trace, and returns the variables for a run that writes to it."""
        self.trace.write_bytes(b"")
        return {**variables, "_ALLWHEEL_TRACE": str(self.trace), "ALLWHEEL_LEVEL": level}

    def levels_loaded(self) -> set[str]:
        entries = (line.partition(" ") for line in set(self.trace.read_text(errors="surrogateescape").splitlines()))
        return {level for level, _, file in entries if self.own_name(file)}

    def imports(self, level: str) -> Imports:
        """A module that is wholly above the level is left to its package, which must guard it."""
        guarded = [each.path for each in self.binaries if level in each.guarded_levels]
        forwarded = [each for each in self.binaries if each.variants and each.path not in guarded]
        return Imports(
            packages=packages_of(guarded),
            modules=[each.path for each in forwarded if each.kind == "module"],
            libraries=[each.path for each in forwarded if each.kind == "library"],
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

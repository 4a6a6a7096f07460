"""The wheel under test, installed, with the ways to load it and to see what really loaded."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..commands import Done
from ..output import StageError, Step, report
from ..protocol import REFUSED, Finding, Run, VerifyInput
from .loader_log import LoaderLog
from .testbed import Testbed


@dataclass(frozen=True)
class Imports:
    """What an import check loads. Files are relative to site-packages."""

    packages: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)


class Subject:
    def __init__(self, delivery: VerifyInput, folder: Path | None = None) -> None:
        self.plan = delivery.plan
        self.workspace = self.plan.workspace
        folder = folder or Path(self.workspace.root, "testbed")
        self.testbed = Testbed(self.plan, folder, self.workspace.inbox / delivery.wheel)
        self.binaries = delivery.binaries
        lowest = {each.variants.get(each.level, each.path) for each in self.binaries}
        self.publishers_files = lowest if delivery.lowest_is_published else set()
        self.levels = {level for each in self.binaries for level in each.variants} or {
            self.plan.levels[0].name
        }
        self._kept = {each.path for each in self.binaries if each.baseline_reason}
        self.trace = self.testbed.folder / "trace"
        self.loader = LoaderLog(self.testbed.folder / "loader")

    @cached_property
    def _names(self) -> dict[Path, str]:
        names = (name for each in self.binaries for name in (each.path, *each.variants.values()))
        return {(self.testbed.venv.site_packages / name).resolve(): name for name in names}

    def own_name(self, file: str) -> str | None:
        """The name in the wheel of a file that was loaded, if it is the wheel's."""
        return self._names.get(Path(file).resolve())

    def own_names(self, files: Iterable[str]) -> set[str]:
        return set(filter(None, map(self.own_name, set(files))))

    def paths_of(self, files: set[str]) -> set[str]:
        """The binaries that these files of the wheel are, or are variants of."""
        return {each.path for each in self.binaries if files & {each.path, *each.variants.values()}}

    def traced(self, variables: Mapping[str, str], level: str = "") -> dict[str, str]:
        """Starts a new trace, and returns the variables for a run that writes to it."""
        self.trace.write_bytes(b"")
        self.loader.clear()
        # With no forwarder to tell of a binary, the loader does.
        loader = self.loader.start() if self._kept else {}
        return {**variables, **loader, "_ALLWHEEL_TRACE": str(self.trace), "ALLWHEEL_LEVEL": level}

    def loaded_a_kept_binary(self) -> bool:
        """Whether the traced run loaded one of those that stay at the baseline."""
        return bool(self.own_names(self.loader.files()) & self._kept)

    def files_loaded(self) -> set[str]:
        """The wheel's files that the forwarders or the loader told of in the traced run."""
        return self.variants_loaded() | self.own_names(self.loader.files())

    def variants_loaded(self) -> set[str]:
        return self.own_names(file for _, file in self._forwarded())

    def levels_loaded(self) -> set[str]:
        return {level for level, file in self._forwarded() if self.own_name(file)}

    def _forwarded(self) -> list[tuple[str, str]]:
        entries = (
            line.partition(" ")
            for line in set(self.trace.read_text(errors="surrogateescape").splitlines())
        )
        return [(level, file) for level, _, file in entries]

    def imports(self, level: str) -> Imports:
        """A module that is wholly above the level is left to its package, which must guard it."""
        guarded = [each.path for each in self.binaries if level in each.guarded_levels]
        own = [
            each
            for each in self.binaries
            if (each.variants or each.baseline_reason) and each.path not in guarded
        ]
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

    def flushing(
        self, step: Step, level: str, suspects: list[str], variables: Mapping[str, str]
    ) -> list[str]:
        """Which of these loaded files are the wheel's and turn on flush-to-zero, by their modules' names or paths."""
        own = self.own_names(suspects)
        files = {
            each.path: file
            for each in self.binaries
            if (file := each.variants.get(level, each.path)) in own
        }
        if not files:
            return []
        request, result = (
            self.testbed.folder / "flushing.json",
            self.testbed.folder / "flushing.result",
        )
        modules = [
            each.path for each in self.binaries if each.kind == "module" and each.path in files
        ]
        request.write_text(json.dumps([files, modules]))
        result.unlink(missing_ok=True)
        command = shlex.join(["python", str(Path(__file__).with_name("flushing.py")), str(request)])
        self.run(step, command, {**variables, "ALLWHEEL_LEVEL": level})
        return (
            list(json.loads(result.read_bytes()))
            if result.exists()
            else ["one of the wheel's modules"]
        )

    def refuse(self, step: Step, findings: list[Finding], log_tail: str = "") -> None:
        """Reports findings that refuse a wheel. Unless all are accepted, the job ends, since more runs cannot help."""
        report(*findings)
        if standing := [each.message for each in findings if not self.plan.accepts(each)]:
            raise StageError(step, " ".join(standing), log_tail, code=REFUSED)

    def run(
        self, step: Step, command: str, variables: Mapping[str, str], seconds: float | None = None
    ) -> Done:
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
        skipped = sum(counts.get(word, 0) for word in ("skipped", "deselected", "xfailed"))
        return replace(run, passed=counts.get("passed", 0), skipped=skipped)
    if unittest:
        skipped = sum(map(int, re.findall(r"skipped=(\d+)", unittest[-1][1])))
        return replace(run, passed=max(int(unittest[-1][0]) - skipped, 0), skipped=skipped)
    return run

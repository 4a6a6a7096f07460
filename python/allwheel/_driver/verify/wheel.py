"""The wheel under test: its environment, the ways to load it, and what each run really loaded."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from ..commands import Done
from ..output import StageError, Step, report
from ..protocol import REFUSED, EmulatedPass, Finding, Run, VerifyInput
from .loader_log import LoaderLog
from .testbed import Testbed


class WheelUnderTest(Testbed):
    """A test environment with the given wheel in it, and what its runs have shown so far.

    A *path* is a binary's ordinary name below site-packages. A *file* is that or one of its
    variants. A *level* is a level's name.
    """

    def __init__(self, given: VerifyInput, folder: str = "testbed") -> None:
        workspace = given.plan.workspace
        super().__init__(given.plan, Path(workspace.root, folder), workspace.inbox / given.wheel)
        self.given = given
        self.binaries = given.binaries
        self.lowest = self.plan.levels[0].name
        self.levels = {level for each in self.binaries for level in each.variants} or {self.lowest}
        self.environ: dict[str, str] = {}
        """The variables of every run. `activate` sets them."""
        self.import_errors: dict[str, dict[str, str]] = {}
        """By level and module."""
        self.emulated_passes: list[EmulatedPass] = []
        self.loaded_natively: set[str] = set()
        self.loader = LoaderLog(self.folder / "loader")
        self._kept = {each.path for each in self.binaries if each.baseline_reason}
        self._trace = self.folder / "trace"

    def activate(self, step: Step) -> None:
        """Gets ready for runs, in the phase that has no network."""
        self.environ = self.variables(step)
        if self.start_up_files():
            self.swap_in(step, self.wheel, self.environ)

    def forced(self, level: str) -> dict[str, str]:
        """The variables for a run on a level. With an empty name, the forwarders choose."""
        return {**self.environ, "ALLWHEEL_LEVEL": level}

    def traced(self, level: str) -> dict[str, str]:
        """Like `forced`, and starts a new trace of what gets loaded."""
        self._trace.write_bytes(b"")
        self.loader.clear()
        # With no forwarder to tell of a binary, the loader does.
        loader = self.loader.start() if self._kept else {}
        return {**self.forced(level), **loader, "_ALLWHEEL_TRACE": str(self._trace)}

    @cached_property
    def _files(self) -> dict[Path, str]:
        return {
            (self.venv.site_packages / file).resolve(): file
            for each in self.binaries
            for file in (each.path, *each.variants.values())
        }

    def own_file(self, loaded: str) -> str | None:
        """The wheel's name for a file that was loaded, if it is the wheel's."""
        return self._files.get(Path(loaded).resolve())

    def own_files(self, loaded: Iterable[str]) -> set[str]:
        return set(filter(None, map(self.own_file, set(loaded))))

    def variants_loaded(self) -> set[str]:
        """The files that the forwarders opened in the traced run."""
        return {file for file, _ in self._opened()}

    def levels_loaded(self) -> set[str]:
        return {level for _, level in self._opened()}

    def _opened(self) -> list[tuple[str, str]]:
        lines = set(self._trace.read_text(errors="surrogateescape").splitlines())
        entries = (line.partition(" ") for line in lines)
        return [(own, level) for level, _, file in entries if (own := self.own_file(file))]

    def paths_loaded(self) -> set[str]:
        """The binaries that the traced run loaded, whichever variant it was."""
        files = self.own_files(self.loader.files()) | self.variants_loaded()
        return {each.path for each in self.binaries if files & {each.path, *each.variants.values()}}

    def loaded_baseline_only(self) -> bool:
        """Whether the traced run loaded a binary that stays at the baseline, and no variant."""
        return not self._opened() and bool(self.own_files(self.loader.files()) & self._kept)

    def loaded_level(self, level: str) -> bool:
        """Whether the traced run loaded code that was compiled for this level."""
        return level in self.levels_loaded() or (
            level == self.lowest and self.loaded_baseline_only()
        )

    def require_loaded(self, step: Step, level: str, what: str) -> None:
        """Fails a traced run that loaded another level, or nothing of the wheel."""
        loaded = self.levels_loaded()
        if level in loaded or self.loaded_baseline_only():
            return
        if loaded:
            cause = (
                f"{what} loaded {', '.join(sorted(loaded))} instead. "
                "It must leave ALLWHEEL_LEVEL as it is."
            )
        else:
            cause = (
                f"{what} never loaded the installed wheel's compiled code, so it proves nothing. "
                "It must use this environment's python, keep its variables, and not import the "
                "source tree. Tools and optional dependencies belong in test-requires. "
                + " ".join(self.import_errors.get(level, {}).values())
            )
        raise StageError(step, cause.strip())

    def imports(self, level: str) -> dict[str, list[str]]:
        """The request for probes/importer.py that loads a level.

        A module that is wholly above the level is left to its package, which must guard it.
        """
        guarded = [each.path for each in self.binaries if level in each.guarded_levels]
        own = [
            each
            for each in self.binaries
            if (each.variants or each.baseline_reason) and each.path not in guarded
        ]
        return {
            "packages": packages_of(guarded),
            "modules": [each.path for each in own if each.kind == "module"],
            "libraries": [each.path for each in own if each.kind == "library"],
        }

    def probe_command(self, script: str, **request: object) -> str:
        """Writes a request for a script in probes/, and returns the command that runs it."""
        file = self.folder / "probe.json"
        file.write_text(json.dumps(request))
        file.with_suffix(".result").write_text("null")
        return shlex.join(["python", f"{Path(__file__).parent}/probes/{script}", str(file)])

    def probe_result(self) -> Any:
        """The last probe's answer, or None if it crashed."""
        return json.loads((self.folder / "probe.result").read_bytes())

    def refuse(self, step: Step, findings: list[Finding], log_tail: str = "") -> None:
        """Reports findings that refuse a wheel, and ends the job unless all are accepted."""
        report(*findings)
        if standing := [each.message for each in findings if not self.plan.accepts(each)]:
            raise StageError(step, " ".join(standing), log_tail, code=REFUSED)


def packages_of(paths: list[str]) -> list[str]:
    """The top-level packages that hold these files."""
    tops = {path.partition("/")[0] for path in paths if "/" in path}
    return sorted(filter(str.isidentifier, tops))


def passing_run(done: Done) -> Run:
    """A passing test command for the report, with its counts if it was pytest or unittest."""
    passed = skipped = None
    if summaries := re.findall(r"(?m)^.*\b\d+ (?:passed|skipped)\b.* in [\d.]+s.*$", done.tail):
        passed = _total(r"(\d+) passed\b", summaries[-1])
        skipped = _total(r"(\d+) (?:skipped|deselected|xfailed)\b", summaries[-1])
    elif summaries := re.findall(r"(?m)^Ran (\d+) tests? in .*\n+OK(.*)", done.tail):
        ran, details = summaries[-1]
        skipped = _total(r"skipped=(\d+)", details)
        passed = max(int(ran) - skipped, 0)
    return Run("tested", seconds=round(done.seconds, 2), passed=passed, skipped=skipped)


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))

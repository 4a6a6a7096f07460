"""One run of a found suite. A test that hangs or kills Python costs only itself: the rest go on in a new process."""

from __future__ import annotations

import json
import shlex
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...commands import Done
from ...output import Step
from ...protocol import Suite
from ..testbed import Testbed

_PLUGIN = "_allwheel_suite"
# Starting Python and importing a file can be slow however quick the tests are.
_SHORTEST_PATIENCE = 30
_SECONDS_TO_EXIT = 15
_TAIL_BYTES = 3000


@dataclass(frozen=True)
class Result:
    outcome: Literal["passed", "skipped", "failed", "crashed", "hung"]
    seconds: float = 0
    text: str = ""

    @property
    def is_bad(self) -> bool:
        return self.outcome not in ("passed", "skipped")


@dataclass
class Outcomes:
    results: dict[str, Result] = field(default_factory=dict)
    """In the order in which they ran. A file that fails or skips as a whole counts as one test."""
    collected: set[str] = field(default_factory=set)
    broken_start: Result | None = None
    """pytest did not get as far as a test."""
    bad_exit: str = ""
    """How a process ended that had run all its tests, if not well."""

    def of(self, name: str) -> Result | None:
        """None if the time ran out before it. A test that pytest did not find counts as skipped."""
        around = (
            self.results.get(str(each))
            for each in (Path(file_of(name)), *Path(file_of(name)).parents)
        )
        missing = (
            None
            if name in self.collected
            else Result("skipped", text="pytest does not find it here.")
        )
        return self.results.get(name) or next(filter(None, around), self.broken_start) or missing

    def count(self, outcome: str) -> int:
        return sum(result.outcome == outcome for result in self.results.values())


def file_of(name: str) -> str:
    return name.partition("::")[0]


class Harness:
    def __init__(self, testbed: Testbed, suite: Suite) -> None:
        self._testbed = testbed
        self._suite = suite
        self._log, self._output = testbed.folder / "suite.jsonl", testbed.folder / "suite.txt"
        shutil.copyfile(
            Path(__file__).with_name("plugin.py"), testbed.venv.site_packages / f"{_PLUGIN}.py"
        )
        # pytest looks upwards for a configuration, and must not find one of this machine's.
        (testbed.folder / "pytest.ini").touch()

    def command(
        self,
        wanted: list[str] | None,
        seconds: float,
        done: list[str],
        seconds_to_collect: float = 0,
    ) -> str:
        """A shell command that runs the `wanted` tests in that order, or else all that fit."""
        request = self._testbed.folder / "suite.json"
        limits = {"seconds": seconds, "seconds_to_collect": seconds_to_collect}
        request.write_text(
            json.dumps({"log": str(self._log), "wanted": wanted, "done": done, **limits})
        )
        self._log.write_bytes(b"")
        project, cwd = self._testbed.workspace.project, self._testbed.cwd
        copying = shlex.join(["cp", "-R", "--parents", "-t", str(cwd), "--", *self._suite.sources])
        ours = f"-p {_PLUGIN} -p no:cacheprovider --rootdir=. --tb=short --no-summary -q"
        lines = [
            f": >{shlex.quote(str(self._log))}; exec >{shlex.quote(str(self._output))} 2>&1",
            f"(cd {shlex.quote(str(project))} && {copying})" if self._suite.sources else "",
            f"export PYTHONHASHSEED=0 _ALLWHEEL_SUITE={shlex.quote(str(request))}",
            f"{self._suite.command} {ours}",
        ]
        return "\n".join(lines)

    def run(
        self,
        step: Step,
        variables: Mapping[str, str],
        wanted: list[str] | None,
        seconds: float,
        patience: float,
    ) -> Outcomes:
        """`patience` is how long one test may take."""
        outcomes, left = Outcomes(), seconds
        while left > 0:
            command = self.command(wanted, left, list(outcomes.results))
            watch = _Watch(self._log, patience)
            done = self._testbed.run(
                step, command, variables, seconds=left + seconds + patience, is_stuck=watch
            )
            is_first = not outcomes.collected
            if not self.read(outcomes, done, step):
                break
            left -= time.monotonic() - (
                watch.collected_at if is_first and outcomes.collected else watch.started_at
            )
        return outcomes

    def read(self, outcomes: Outcomes, done: Done, step: Step) -> bool:
        """Adds the last process's results. True if it ended early, at a test that is now known."""
        running, last = self.running(), ""
        for entry in _entries(self._log.read_bytes()):
            last = entry["event"]
            if last == "collected":
                outcomes.collected.update(entry["names"])
            elif last == "ended":
                outcomes.results[entry["name"]] = Result(
                    entry["outcome"], entry.get("seconds", 0), entry["text"]
                )
        if last == "finished":
            outcomes.bad_exit = done.ending if done.status != 0 else ""
            return False
        text = f"{self._tail()}\nPython {done.ending}.".strip()
        result = Result("hung" if done.status is None else "crashed", text=text)
        if not running:
            outcomes.broken_start = None if outcomes.collected else result
            step.say("log", result.text)
            return False
        step.say("log", f"{running} {result.outcome}.")
        outcomes.results[running] = result
        return True

    def running(self) -> str:
        """The test or file that the last process did not finish, if any."""
        last = _entries(self._log.read_bytes())[-1:]
        return "".join(entry["name"] for entry in last if entry["event"] == "started")

    def _tail(self) -> str:
        with self._output.open("rb") as file:
            file.seek(max(self._output.stat().st_size - _TAIL_BYTES, 0))
            return file.read().decode(errors="replace").strip()


def _entries(log: bytes) -> list[dict[str, Any]]:
    entries = []
    for line in log.splitlines():
        # A process may be killed in the middle of a line.
        with suppress(ValueError):
            entries.append(json.loads(line))
    return entries


class _Watch:
    """True once the log has been still for too long. It is outside the process, which a hang in C code would stop."""

    def __init__(self, log: Path, patience: float) -> None:
        self.started_at = self.collected_at = self._changed_at = time.monotonic()
        self._log = log
        self._patience = patience
        self._limit = max(patience, _SHORTEST_PATIENCE)
        self._read = 0

    def __call__(self) -> bool:
        with self._log.open("rb") as file:
            file.seek(self._read)
            lines = file.read().rpartition(b"\n")[0]
        now = time.monotonic()
        if lines:
            self._read, self._changed_at = self._read + len(lines) + 1, now
        for entry in _entries(lines):
            if entry["event"] == "collected":
                self.collected_at, self._limit = now, self._patience
            elif entry["event"] == "finished":
                self._limit = _SECONDS_TO_EXIT
        return now - self._changed_at > self._limit

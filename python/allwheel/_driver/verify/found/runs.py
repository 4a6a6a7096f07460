"""Runs a found suite through plugin.py, and reads its log.

A test that hangs or kills Python costs only itself: the rest go on in a new process.
"""

from __future__ import annotations

import json
import shlex
import shutil
import time
from collections.abc import Iterable, Mapping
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
_SHORTEST_START_UP = 30
_SECONDS_TO_EXIT = 15
_TAIL_BYTES = 3000


@dataclass(frozen=True)
class Result:
    """How one test ended."""

    outcome: Literal["passed", "skipped", "failed", "crashed", "hung"]
    seconds: float = 0
    text: str = ""

    @property
    def is_bad(self) -> bool:
        return self.outcome not in ("passed", "skipped")


@dataclass
class Outcomes:
    """How a run of the suite ended."""

    results: dict[str, Result] = field(default_factory=dict)
    """In the order in which they ran. A file that fails or skips as a whole counts as one test."""
    collected: set[str] = field(default_factory=set)
    broken_start: Result | None = None
    """pytest did not get as far as a test."""
    bad_exit: str = ""
    """How a process ended that had run all its tests, if not well."""

    def of(self, name: str) -> Result | None:
        """A test's result, or that of its file or folder, or None if the time ran out first."""
        file = Path(file_of(name))
        for each in (name, file, *file.parents):
            if result := self.results.get(str(each)):
                return result
        if self.broken_start or name in self.collected:
            return self.broken_start
        return Result("skipped", text="pytest does not find it here.")

    def seconds_of(self, *outcomes: str) -> dict[str, float]:
        """The tests that ended in one of these ways, in order, with their seconds."""
        return {
            name: each.seconds for name, each in self.results.items() if each.outcome in outcomes
        }


def file_of(name: str) -> str:
    return name.partition("::")[0]


class Harness:
    """Starts pytest in a test environment, with our plugin."""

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
        done: Iterable[str] = (),
        seconds_to_collect: float = 0,
    ) -> str:
        """A shell command that runs the `wanted` tests in that order, or else all that fit."""
        request = self._testbed.folder / "suite.json"
        values = {"log": str(self._log), "wanted": wanted, "done": list(done), "seconds": seconds}
        request.write_text(json.dumps(values | {"seconds_to_collect": seconds_to_collect}))
        self._log.write_bytes(b"")
        project, cwd = self._testbed.workspace.project, self._testbed.cwd
        copying = shlex.join(["cp", "-R", "--parents", "-t", str(cwd), "--", *self._suite.sources])
        ours = f"-p {_PLUGIN} -p no:cacheprovider --rootdir=. --tb=short --no-summary -q"
        lines = [
            # The emulator may run the command again.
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
        timeout: float,
    ) -> Outcomes:
        """Runs tests for `seconds`, not counting the first collection, and each for `timeout`."""
        outcomes, left = Outcomes(), seconds
        while left > 0:
            command = self.command(wanted, left, outcomes.results)
            watchdog = _Watchdog(self._log, timeout)
            done = self._testbed.run(
                step, command, variables, seconds=left + seconds + timeout, is_stuck=watchdog
            )
            start = watchdog.started_at if outcomes.collected else watchdog.collected_at
            self.read(step, done, outcomes)
            if not self.running():
                break
            left -= time.monotonic() - start
        return outcomes

    def read(self, step: Step, done: Done, outcomes: Outcomes | None = None) -> Outcomes:
        """The results of the last process, added to those of the ones before."""
        outcomes, event = outcomes or Outcomes(), ""
        for entry in _entries(self._log.read_bytes()):
            event = entry.pop("event")
            if event == "collected":
                outcomes.collected.update(entry["names"])
            elif event == "ended":
                name = entry.pop("name")
                outcomes.results[name] = Result(**entry)
        if event == "finished":
            outcomes.bad_exit = done.ending if done.status != 0 else ""
            return outcomes
        text = f"{self._tail()}\nPython {done.ending}.".strip()
        result = Result("hung" if done.status is None else "crashed", text=text)
        if running := self.running():
            outcomes.results[running] = result
            step.say("log", f"{running} {result.outcome}.")
        else:
            outcomes.broken_start = None if outcomes.collected else result
            step.say("log", text)
        return outcomes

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


class _Watchdog:
    """Called, it says whether the log has been still for too long.

    It is outside pytest's process, where a hang in C code would stop it too.
    """

    def __init__(self, log: Path, timeout: float) -> None:
        self.started_at = self.collected_at = self._changed_at = time.monotonic()
        self._log = log
        self._timeout = timeout
        self._limit = max(timeout, _SHORTEST_START_UP)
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
                self.collected_at, self._limit = now, self._timeout
            elif entry["event"] == "finished":
                self._limit = _SECONDS_TO_EXIT
        return now - self._changed_at > self._limit

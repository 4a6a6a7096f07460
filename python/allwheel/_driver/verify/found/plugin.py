"""A pytest plugin that runs the wanted tests within a budget, and logs their starts and ends.

It is copied into the test environment, so it imports nothing of the driver's.
"""

from __future__ import annotations

import hashlib
import json
import os
import sysconfig
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

# Public only since pytest 7, and projects pin older ones.
from _pytest.reports import CollectReport

_LONGEST_NAME = 300
_LONGEST_TEXT = 3000


def pytest_configure(config: Any) -> None:
    request = json.loads(Path(os.environ["_ALLWHEEL_SUITE"]).read_bytes())
    config.pluginmanager.register(_Runner(**request))


def _printable(text: str) -> str:
    """Tests of codecs hold lone surrogates, which the host would refuse."""
    return text.encode(errors="backslashreplace").decode()


def _file_of(name: str) -> str:
    return name.partition("::")[0]


def _text_of(report: Any) -> str:
    return _printable(report.longreprtext[-_LONGEST_TEXT:])


class _Runner:
    """Takes over pytest's loop. `Harness.command` in runs.py writes its arguments."""

    def __init__(
        self,
        log: str,
        wanted: list[str] | None,
        done: list[str],
        seconds: float,
        seconds_to_collect: float,
    ) -> None:
        self.log = log
        self.wanted = wanted
        self.files = set(map(_file_of, wanted or ()))
        self.done = set(done)
        self.seconds, self.seconds_to_collect = seconds, seconds_to_collect
        self.bases = [Path(sysconfig.get_path("platlib")).resolve(), Path.cwd().resolve()]
        # Tests replace these, and fork.
        self.clock, self.pid, self.own_pid = time.monotonic, os.getpid, os.getpid()
        self.open, self.write, self.close = os.open, os.write, os.close
        self.start = self.clock()
        self.reports: list[Any] = []
        self.spent: dict[str, float] = defaultdict(float)
        self.known_files: dict[object, str] = {}
        self.collecting: dict[str, str] = {}

    def say(self, event: str, **entry: object) -> None:
        if self.pid() != self.own_pid:
            # A test's child that fell back into pytest would run the other tests a second time.
            os._exit(0)
        descriptor = self.open(self.log, os.O_WRONLY | os.O_APPEND)
        self.write(descriptor, json.dumps({"event": event, **entry}).encode() + b"\n")
        self.close(descriptor)

    def file_of(self, node: Any) -> str:
        """A node's file. pytest's own names for installed ones vary with how they are asked for."""
        # A test may give its data as its place, but only the file that collects it brings it back.
        node = node.getparent(pytest.File) or node
        stated = getattr(node, "path", None) or node.fspath
        if stated not in self.known_files:
            path = Path(stated).resolve()
            relative = (path.relative_to(base) for base in self.bases if path.is_relative_to(base))
            self.known_files[stated] = _printable(str(next(relative, path)))
        return self.known_files[stated]

    def name_of(self, item: Any) -> str:
        name = f"{self.file_of(item)}::{_printable(item.nodeid.partition('::')[2])}"
        if len(name) <= _LONGEST_NAME:
            return name
        return f"{name[:_LONGEST_NAME]}...{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Leaves out the files that are not needed, without importing them."""
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        file = self.file_of(collector)
        is_late = self.seconds_to_collect and self.clock() - self.start > self.seconds_to_collect
        if is_late or file in self.done or (self.wanted is not None and file not in self.files):
            return CollectReport(collector.nodeid, "passed", None, [])
        self.say("started", name=file)
        self.collecting = {collector.nodeid: file}
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and report.nodeid in self.collecting:
            self.say(
                "ended",
                name=self.collecting[report.nodeid],
                outcome="skipped",
                text=_text_of(report),
            )

    def pytest_exception_interact(self, node: Any, report: Any) -> None:
        if isinstance(node, pytest.Collector):
            self.say("ended", name=self.file_of(node), outcome="failed", text=_text_of(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def pytest_runtestloop(self, session: Any) -> bool:
        items: dict[str, Any] = {}
        seen: Counter[str] = Counter()
        for item in session.items:
            # A collector of the project's own need not give each test another name.
            stated = self.name_of(item)
            seen[stated] += 1
            items[stated if seen[stated] == 1 else f"{stated}[{seen[stated]}]"] = item
        self.say("collected", names=list(items))
        names = [name for name in (items if self.wanted is None else self.wanted) if name in items]
        turns = self.in_turn([name for name in names if name not in self.done])
        name = next(turns, "")
        while name:
            # pytest tears down only the fixtures that the following test does not use.
            following = next(turns, "")
            self.run(name, items[name], items.get(following))
            name = following
        self.say("finished")
        return True

    def in_turn(self, names: list[str]) -> Iterator[str]:
        """The tests to run. A file that has used its share of the time waits for the others."""
        deadline = self.clock() + self.seconds
        share = self.seconds / max(len(set(map(_file_of, names))), 1)
        limit = share if self.wanted is None else self.seconds
        while names:
            waiting = []
            for name in names:
                if self.clock() > deadline:
                    return
                if self.spent[_file_of(name)] > limit:
                    waiting.append(name)
                else:
                    yield name
            names, limit = waiting, limit * 2

    def run(self, name: str, item: Any, following: Any) -> None:
        self.reports, start = [], self.clock()
        self.say("started", name=name)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        seconds = self.clock() - start
        self.spent[_file_of(name)] += seconds
        failures = [_text_of(report) for report in self.reports if report.failed]
        skips = [_text_of(report) for report in self.reports if report.skipped]
        passed = any(report.passed and report.when == "call" for report in self.reports)
        outcome = "failed" if failures else "passed" if passed else "skipped"
        self.say(
            "ended",
            name=name,
            outcome=outcome,
            seconds=seconds,
            text="".join([*failures, *skips][:1]),
        )

    def pytest_sessionfinish(self, session: Any) -> None:
        """The log has the failures, so a status other than 0 is the process's own fault."""
        session.exitstatus = 0

"""Finds the line of a failed command's output that says what went wrong, for the dashboard too."""

from __future__ import annotations

import re
from collections.abc import Iterable

# How compilers, linkers, build tools, test runners and Python begin an error.
# It is also valid in JavaScript.
ERROR = re.compile(
    r"\berror(\[\w+\])?: |undefined reference|^CMake Error|\bERROR: "
    r"|^E {3}|^FAIL: |^FAILED |^[\w.]*(Error|Exception)(:|$)|\bError: "
)
_LONGEST = 400
_HINT = re.compile(r"rror|ERROR|Exception|undefined|FAIL|E {3}")

_PYTEST_HEADING = re.compile(r"_+ (\w.*?) _+$")
_PYTEST_SUMMARY = re.compile(r"(?:FAILED|ERROR) (\S+\.py\S*)")
_UNITTEST_HEADING = re.compile(r"(?:FAIL|ERROR): \w+ \(")
# A traceback's frame, unless it is in Python's library, an installed package or the driver.
_OWN_FRAME = re.compile(r'  File "(?!<|.*/lib/python|.*/allwheel_driver/)(?:.*/)?(.+)", line (\d+)')
_OF_A_COMPILER = re.compile(r"\S+: (?:fatal )?error: |error\[|.*undefined reference")
# The files with which autoconf, NumPy, CMake, Meson and setup.py try what a compiler can do.
_OF_A_PROBE = re.compile(
    r"\S*(?:conftest\.|_configtest\.|CMakeTmp/|TryCompile-|meson-private/"
    r"|flagcheck\.|\btmp\w{8}\b)"
)
_AFTERMATH = re.compile(
    r"error: (?:command|could not compile|subprocess-exited)|collect2: "
    r"|clang\S*: error: linker command"
    r"|[\w.]*(?:CalledProcess|Compile|Link|Exec)Error\b"
)
_WITHIN_DIAGNOSTICS = re.compile(r"$|\s|\S+:[ \d]|\d+ +\||\.\.\.|In file included from")

_NOTHING, _AFTERMATH_RANK, _PROBE_RANK, _OTHER_RANK, _COMPILER_RANK, _TEST_RANK = range(6)


class Culprit:
    """The line that best explains a failure, of those read so far.

    A build goes on after a probe fails, and stops after a real error. So of a compiler's errors it
    is the first of the last run of them. A failed test beats those, and they beat any other error,
    of which it is the first.
    """

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._line = ""
        self._rank = _NOTHING
        self._heading = ""
        self._place = ""
        """The file and line that the traceback being read has reached."""
        self.test = ""
        """The failed test's name, where the line itself lacks it."""
        self._in_run = False
        for line in lines:
            self.read(line)

    def __str__(self) -> str:
        """One line, or nothing."""
        named = f"{self.test}: {self._line.removeprefix('E ').strip()}"
        return (named if self.test else self._line)[:_LONGEST]

    def read(self, line: str) -> bool:
        """Whether this line is the culprit so far."""
        if self._in_run and not _WITHIN_DIAGNOSTICS.match(line):
            self._in_run = False
        if line.startswith("_") and (heading := _PYTEST_HEADING.match(line)):
            self._heading = heading[1]
        place = self._place
        if frame := _OWN_FRAME.match(line):
            self._place = f"{frame[1]}:{frame[2]}: "
        elif not line.startswith(" "):
            self._place = ""
        if not _HINT.search(line):
            return False
        rank = self._rank_of(line)
        is_of_compiler = rank in (_PROBE_RANK, _COMPILER_RANK)
        is_better = rank > self._rank or (
            rank == self._rank and is_of_compiler and not self._in_run
        )
        self._in_run = self._in_run or is_of_compiler
        if is_better:
            self._line, self._rank = place + line.strip(), rank
            self.test = self._heading if line.startswith("E   ") else ""
        return is_better

    def _rank_of(self, line: str) -> int:
        if (
            (self._heading and line.startswith("E   "))
            or _PYTEST_SUMMARY.match(line)
            or _UNITTEST_HEADING.match(line)
        ):
            return _TEST_RANK
        if not ERROR.search(line):
            return _NOTHING
        text = line.lstrip()
        if _AFTERMATH.match(text):
            return _AFTERMATH_RANK
        if _OF_A_COMPILER.match(text):
            return _PROBE_RANK if _OF_A_PROBE.match(text) else _COMPILER_RANK
        return _OTHER_RANK

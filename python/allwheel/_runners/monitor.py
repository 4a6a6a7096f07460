"""Watches a job: turns the driver's output into events, and enforces the limits and a cancel."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from allwheel._cpu.instructions import describe_fault
from allwheel._cpu.levels import LEVELS
from allwheel._driver.protocol import (
    MARKER,
    STAGES,
    Event,
    EventKind,
    Finding,
    Message,
    Stop,
    Tuning,
)
from allwheel._errors import AllwheelError, BuildError, CancelledError, InputError
from allwheel._model.findings import EFFECTS
from allwheel._model.settings import BuilderSettings
from allwheel._runners import process
from allwheel._runners.disk.disk_limit import DiskLimit, DiskUse
from allwheel._runners.redaction import Redactor

_LEVEL_NAMES = {None, *(level.name for level in LEVELS)}
_MESSAGE = TypeAdapter(Message)
_Result = TypeVar("_Result")
Listener = Callable[[Event], None]


class Monitor:
    """The one place through which a job's events, findings and times pass."""

    def __init__(
        self, listener: Listener, settings: BuilderSettings, cancel: threading.Event, arch: str
    ) -> None:
        self.redact = Redactor.of_builder(settings)
        self.seconds: dict[str, float] = {}
        """The wall-clock time of each stage."""
        self.stage = "prepare"
        self.findings: list[Finding] = []
        self.tuning: Tuning | None = None
        """The result of the job's search. It outlasts an attempt, as a job searches only once."""
        self._listener = listener
        self._settings = settings
        self._cancel = cancel
        self._arch = arch
        self._since = time.monotonic()
        self._deadline = self._since + settings.time_limit
        self._logged = 0
        self._disk: DiskLimit | None = None
        self._states: dict[tuple[str, str | None], EventKind] = {}

    def emit(self, kind: EventKind, stage: str, level: str | None = None, text: str = "") -> None:
        if kind not in ("log", "note"):
            # The driver and the host each do a part of some stages.
            if self._states.get((stage, level)) == kind:
                return
            self._states[stage, level] = kind
        if kind == "started":
            self.count_time()
            self.stage = stage
        self._logged += len(text.encode(errors="replace")) + 1
        if self._logged > self._settings.log_limit:
            raise BuildError(
                f"the job printed more than {self._settings.log_limit.human_readable()}. "
                "Make it quieter, or have the operator raise ALLWHEEL_LOG_LIMIT.",
                stage=stage,
                level=level,
            )
        self._listener(Event(kind, stage, level, self.redact(text)))

    def note(self, text: str) -> None:
        """Tells the user something in the current stage."""
        self.emit("note", self.stage, text=text)

    def report(self, *findings: Finding) -> None:
        """Records findings, and logs each."""
        for finding in findings:
            self.emit(
                "log", self.stage, text=f"Found {finding.code} {finding.subject}: {finding.message}"
            )
            self.findings.append(finding)

    def count_time(self) -> None:
        """Brings `seconds` up to date."""
        now = time.monotonic()
        self.seconds[self.stage] = round(self.seconds.get(self.stage, 0) + now - self._since, 2)
        self._since = now

    @contextmanager
    def running(self, stage: str) -> Iterator[None]:
        """Around a stage that the host does itself."""
        self.emit("started", stage)
        try:
            yield
        except (BuildError, InputError):
            self._listener(Event("failed", stage))
            raise
        self.emit("passed", stage)

    def limit_disk(self, measure: Callable[[], DiskUse]) -> None:
        """Enforces the limit on disk from now on, whenever the driver runs."""
        self._disk = DiskLimit(self._settings, measure, self.note)

    @property
    def cache_is_overfull(self) -> bool:
        return bool(self._disk and self._disk.cache_is_overfull)

    def check(self) -> None:
        """Raises if the job is cancelled or out of time."""
        if self._cancel.is_set():
            raise CancelledError("The job was cancelled.")
        if time.monotonic() > self._deadline:
            raise BuildError(
                f"the job ran past its time limit of {self._settings.time_limit:g} s. Build fewer"
                " levels or run fewer tests, or have the operator raise ALLWHEEL_TIME_LIMIT.",
                stage=self.stage,
            )

    def drive(
        self,
        command: Sequence[str | Path],
        result: type[_Result],
        *,
        watchdog: Callable[[], None] = lambda: None,
        on_task: Callable[[], None] = lambda: None,
        **how: Any,
    ) -> _Result:
        """Runs a command that runs the driver, and returns the driver's result.

        `watchdog` is called every moment, and `on_task` when the build waits for the sealed
        container. `how` is for `process.stream`.
        """
        endings: list[Message] = []
        tail: deque[str] = deque(maxlen=25)

        def on_line(line: str) -> None:
            message = _parse(line)
            if not message:
                # What cibuildwheel and the engine say matters only if the driver gives no answer.
                tail.append(line[:1000])
            elif event := message.event:
                tail.extend([event.text] if event.kind == "log" else [])
                self.emit(event.kind, event.stage, event.level, event.text)
            elif message.finding or message.tuning:
                self._record(message)
            elif message.awaits_task:
                on_task()
            else:
                endings[:] = [message]

        def on_tick() -> None:
            self.check()
            watchdog()
            if self._disk:
                self._disk.check(self.stage)

        status = process.stream(command, on_line, on_tick, **how)
        if self._disk:
            self._disk.check(self.stage, at_end=True)
        if endings and endings[0].stop:
            raise self._error(endings[0].stop)
        if status or not endings:
            cause = (
                f"the runner stopped with status {status} and no result. If the log below shows no"
                " cause, the job probably went past ALLWHEEL_MEMORY_LIMIT or"
                " ALLWHEEL_PROCESS_LIMIT."
            )
            raise BuildError(cause, stage=self.stage, log_tail=self.redact("\n".join(tail)))
        try:
            return TypeAdapter(result).validate_python(endings[0].result)
        except ValidationError:
            raise BuildError(
                "the runner's result cannot be read, so nothing is proven.", stage=self.stage
            ) from None

    def _record(self, message: Message) -> None:
        if message.finding:
            self.report(message.finding)
        self.tuning = message.tuning or self.tuning

    def _error(self, stop: Stop) -> AllwheelError:
        cause = self.redact(stop.cause)
        if stop.bad_input:
            return InputError(cause[:1].upper() + cause[1:], code=stop.code)
        if stop.instruction:
            cause += (
                f" on {describe_fault(self._arch, stop.instruction)}. Some code runs above its"
                " level without a check: fix that, or leave this level out with the levels option."
            )
        return BuildError(
            cause,
            stage=stop.stage or self.stage,
            level=stop.level,
            log_tail=self.redact(stop.log_tail),
            code=stop.code,
        )


def _parse(line: str) -> Message | None:
    """The driver's message in a line, if it is a valid one: the project's code can print too."""
    try:
        message = _MESSAGE.validate_json(line.partition(MARKER)[2])
    except ValidationError:
        return None
    if message.finding and message.finding.code not in EFFECTS:
        return None
    for part in (message.event, message.stop):
        if part and (part.level not in _LEVEL_NAMES or part.stage not in (None, *STAGES)):
            return None
    return message

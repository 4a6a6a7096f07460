"""Watches a job: turns the driver's output into events, and enforces cancellation and the limits on time and logs."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from allwheel._cpu.instructions import describe_fault
from allwheel._cpu.levels import LEVELS
from allwheel._driver.output import MARKER
from allwheel._errors import AllwheelError, BuildError, CancelledError, InputError
from allwheel._model.events import Event, Kind, Listener, Stage
from allwheel._model.settings import BuilderSettings
from allwheel._runners import process
from allwheel._runners.redaction import Redactor

_LEVEL_NAMES = {None, *(level.name for level in LEVELS)}


class _Message(BaseModel):
    """The project's code runs beside the driver and could write these too."""

    kind: Kind | Literal["error", "result"]
    stage: Stage = "prepare"
    level: str | None = None
    text: str = ""
    cause: str = ""
    log_tail: str = ""
    bad_input: bool = False
    instruction: str = ""
    value: Any = None


class Monitor:
    def __init__(self, listener: Listener, settings: BuilderSettings, cancel: threading.Event, arch: str) -> None:
        self.redact = Redactor(settings)
        self.seconds: dict[str, float] = {}
        """The wall-clock time of each stage."""
        self.stage: Stage = "prepare"
        self._listener = listener
        self._settings = settings
        self._cancel = cancel
        self._arch = arch
        self._since = time.monotonic()
        self._deadline = self._since + settings.time_limit
        self._logged = 0
        self._states: dict[tuple[Stage, str | None], Kind] = {}

    def emit(self, kind: Kind, stage: Stage, level: str | None = None, text: str = "") -> None:
        if kind != "log" and kind != "note":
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

    def count_time(self) -> None:
        now = time.monotonic()
        self.seconds[self.stage] = round(self.seconds.get(self.stage, 0) + now - self._since, 2)
        self._since = now

    @contextmanager
    def running(self, stage: Stage) -> Iterator[None]:
        self.emit("started", stage)
        try:
            yield
        except (BuildError, InputError):
            self._listener(Event("failed", stage))
            raise
        self.emit("passed", stage)

    def check(self) -> None:
        if self._cancel.is_set():
            raise CancelledError("The job was cancelled.")
        if time.monotonic() > self._deadline:
            raise BuildError(
                f"the job ran past its time limit of {self._settings.time_limit:g} s. "
                "Build fewer levels or run fewer tests, or have the operator raise ALLWHEEL_TIME_LIMIT.",
                stage=self.stage,
            )

    def drive(
        self,
        command: Sequence[str | Path],
        *,
        variables: Mapping[str, str],
        folder: Path,
        feed: bytes = b"",
        clean_up: str = "",
        watchdog: Callable[[], None] = lambda: None,
    ) -> Any:
        """Runs a command that runs the driver, and returns the driver's result."""
        endings: list[_Message] = []
        tail: deque[str] = deque(maxlen=25)

        def on_line(line: str) -> None:
            message = _parse(line)
            if not message:
                # What cibuildwheel and the engine say matters only if the driver gives no answer.
                tail.append(line[:1000])
            elif message.kind == "error" or message.kind == "result":
                endings[:] = [message]
            else:
                tail.extend([message.text] if message.kind == "log" else [])
                self.emit(message.kind, message.stage, message.level, message.text)

        def on_tick() -> None:
            self.check()
            watchdog()

        status = process.stream(
            command, on_line, on_tick, variables=variables, folder=folder, feed=feed, clean_up=clean_up
        )
        if endings and endings[0].kind == "error":
            raise self._error(endings[0])
        if status or not endings:
            cause = (
                f"the runner stopped with status {status} and no result. If the log below shows no cause, the job "
                "probably went past ALLWHEEL_MEMORY_LIMIT or ALLWHEEL_PROCESS_LIMIT."
            )
            raise BuildError(cause, stage=self.stage, log_tail=self.redact("\n".join(tail)))
        return endings[0].value

    def _error(self, message: _Message) -> AllwheelError:
        cause = self.redact(message.cause)
        if message.bad_input:
            return InputError(cause[:1].upper() + cause[1:])
        if message.instruction:
            cause += (
                f" on {describe_fault(self._arch, message.instruction)}. Some code runs above its level without "
                "a check: fix that, or leave this level out with the levels option."
            )
        stage = message.stage if "stage" in message.model_fields_set else self.stage
        return BuildError(cause, stage=stage, level=message.level, log_tail=self.redact(message.log_tail))


def _parse(line: str) -> _Message | None:
    _, marker, payload = line.partition(MARKER)
    try:
        message = _Message.model_validate_json(payload) if marker else None
    except ValidationError:
        return None
    return message if message and message.level in _LEVEL_NAMES else None

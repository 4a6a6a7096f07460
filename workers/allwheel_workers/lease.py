"""A worker's hold on one job: the heartbeats that keep it, which also carry the job's events."""

import hashlib
import itertools
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, RootModel

from allwheel._api.builds import Failure
from allwheel._api.workers import (
    BATCH_CHARACTERS,
    BATCH_EVENTS,
    CHECKSUM_HEADER,
    LEASE_HEADER,
    Assignment,
    Claim,
    Heartbeat,
    Outcome,
    SentEvent,
    StoredFile,
)
from allwheel._client.connection import Connection, DiskFullError, RefusalError, ServiceFaultError
from allwheel._driver.protocol import Event
from allwheel._errors import CancelledError, UnavailableError
from allwheel._threads import running_beside

_Result = TypeVar("_Result")
_LONGEST_LINE = 20_000
_MOST_UNSENT = 100_000
# With the pauses between them, about half a minute.
_MOST_FAULTS = 20
_log = logging.getLogger("allwheel.worker")


class Lease:
    """All that a worker says to the service about one job."""

    def __init__(self, service: Connection, job_id: int, seconds: float) -> None:
        self.cancel = threading.Event()
        """Set when the job must stop: the lease is lost, or the worker is."""
        self.job_id = job_id
        self._service = service
        self._path = f"/internal/jobs/{job_id}"
        self._secret = secrets.token_hex(16)
        self._headers = {LEASE_HEADER: self._secret}
        self._beat_seconds = min(2, seconds / 4)
        self._beat_timeout = max(5, seconds / 3)
        # Others only append to it, and only the holder of `_sending` removes from its front.
        self._unsent: list[SentEvent] = []
        self._sending = threading.Lock()
        self._sent = 0

    def claim(self, worker_id: str) -> Assignment | None:
        """None if the job has ended, or another worker has it."""
        body = Claim(worker_id=worker_id, lease=self._secret).model_dump()
        reply = RootModel[Assignment | None]
        return self._persist(
            lambda: self._service.ask(reply, "POST", f"{self._path}/claim", json=body)
        ).root

    def kept_alive(self) -> AbstractContextManager[None]:
        return running_beside("heartbeat", self._beat_until)

    def listen(self, event: Event) -> None:
        """Queues an event for the next heartbeat."""
        text = event.text
        if len(text) > _LONGEST_LINE:
            text = f"{text[:_LONGEST_LINE]} [cut]"
        sent = SentEvent(
            time=time.time(), kind=event.kind, stage=event.stage, level=event.level, text=text
        )
        # A build that prints faster than the service stores is slowed, to bound our memory.
        while len(self._unsent) > _MOST_UNSENT and not self.cancel.wait(0.1):
            pass
        self._unsent.append(sent)

    def fetch(self, sha256: str, destination: Path) -> Path:
        destination.parent.mkdir(parents=True, exist_ok=True)
        path = f"{self._path}/files/{sha256}"
        self._persist(self._service.download, path, destination, sha256, headers=self._headers)
        return destination

    def private_wheels(self, requirements: list[str], folder: Path) -> dict[str, Path | None]:
        """For those with private names, and what they need: the farm's wheel, if there is one."""
        reply, path = RootModel[dict[str, StoredFile | None]], f"{self._path}/private-wheels"
        wheels = self._persist(
            lambda: self._service.ask(reply, "POST", path, json=requirements, headers=self._headers)
        ).root
        return {
            name: self.fetch(wheel.sha256, folder / wheel.filename) if wheel else None
            for name, wheel in wheels.items()
        }

    def upload(self, path: Path) -> str:
        """Returns the file's SHA-256."""
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()

            def send() -> None:
                file.seek(0)
                headers = {**self._headers, CHECKSUM_HEADER: sha256}
                self._service.send("POST", f"{self._path}/files", content=file, headers=headers)

            self._persist(send)
        return sha256

    def finish(self, outcome: Outcome) -> Outcome:
        """Returns the outcome that the service took."""
        try:
            while self._unsent:
                self._persist(self._beat)
            self._persist(self._post, "outcome", outcome)
        except ServiceFaultError as error:
            _log.warning("Job %s cannot hand in its result: %s", self.job_id, error)
            outcome = Outcome(
                failure=Failure(cause=f"The worker could not hand in the job's result. {error}")
            )
            self._persist(self._post, "outcome", outcome)
        return outcome

    def _post(self, action: str, body: BaseModel, timeout: float = 120) -> None:
        headers = {**self._headers, "Content-Type": "application/json"}
        self._service.send(
            "POST",
            f"{self._path}/{action}",
            content=body.model_dump_json(),
            headers=headers,
            timeout=timeout,
        )

    def _persist(
        self, request: Callable[..., _Result], *arguments: object, **keywords: object
    ) -> _Result:
        """Waits for the service however long it is away: an hour's work may hang on it."""
        faults = 0
        for tries in itertools.count():
            try:
                return request(*arguments, **keywords)
            except DiskFullError:
                raise
            except UnavailableError as error:
                faults += isinstance(error, ServiceFaultError)
                if faults == _MOST_FAULTS:
                    raise
                if tries == 0:
                    _log.warning("Job %s waits for the service: %s", self.job_id, error)
            if self.cancel.wait(min(0.2 * (tries + 1), self._beat_seconds)):
                break
        raise CancelledError("The job was stopped.")

    def _beat_until(self, done: threading.Event) -> None:
        beaten_at, pause = time.monotonic(), 0.2
        while not done.wait(pause):
            if not self._unsent and time.monotonic() - beaten_at < self._beat_seconds:
                continue
            asked_at = time.monotonic()
            try:
                self._beat()
            except RefusalError as error:
                _log.info("Job %s stops: %s", self.job_id, error)
                self.cancel.set()
                return
            except UnavailableError:
                pause = self._beat_seconds / 2
            else:
                beaten_at = time.monotonic()
                pause = self._pause_after(beaten_at - asked_at)

    def _pause_after(self, reply_seconds: float) -> float:
        """A busy service gets fewer and larger batches, so that logs do not crowd out all else."""
        if len(self._unsent) > BATCH_EVENTS // 10:
            return 0
        return max(0.2, min(10 * reply_seconds, self._beat_seconds))

    def _beat(self) -> None:
        """Sends one heartbeat, with the oldest unsent events. After a failure, they stay unsent."""
        with self._sending:
            sizes = itertools.accumulate(len(event.text) for event in self._unsent[:BATCH_EVENTS])
            count = sum(size <= BATCH_CHARACTERS for size in sizes)
            heartbeat = Heartbeat(sent_before=self._sent, events=self._unsent[:count])
            self._post("heartbeat", heartbeat, self._beat_timeout)
            self._sent += count
            del self._unsent[:count]

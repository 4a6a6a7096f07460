"""The Python client of a farm."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from allwheel._api.builds import (
    Build,
    Group,
    GroupRequest,
    JobEvent,
    JobStatus,
    Page,
    State,
    UploadTerms,
    Wheel,
)
from allwheel._api.operators import Health, Retirement, Token, Worker
from allwheel._api.upstream import Follow, Name
from allwheel._client.connection import TIMEOUT_SECONDS, Connection, RefusalError
from allwheel._cpu.levels import ARCHS
from allwheel._errors import InputError, UnavailableError
from allwheel._model.options import check_given
from allwheel._model.report import Report
from allwheel._source.archive.sizes import largest_parts, sizes_in
from allwheel._source.packing.contents import Contents, Purpose
from allwheel._source.packing.folder import pack_source
from allwheel._source.packing.listing import advice_on_failure
from allwheel._source.packing.workloads import take_workload

# How long `wait` bears with a service that has stopped answering, as it does while it restarts.
_OUTAGE_SECONDS = 120
_LOG = logging.getLogger("allwheel")


def path_part(text: str) -> str:
    if not text.strip("."):
        raise InputError(f"{text!r} is not a name or an id. List them with 'allwheel status'.")
    return quote(text, safe="", errors="replace")


class Client:
    """Talks to a farm. Use it in a `with` block, or call `close`.

    `url` defaults to ALLWHEEL_URL and `token` to ALLWHEEL_TOKEN; without them, to a service that this user runs on
    this machine. Methods raise `InputError` when the service refuses, and `UnavailableError` when it does not answer.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self._connection = Connection(url, token, timeout)
        self.url = self._connection.url
        # By build. The farm never learns what was left out of a folder, so only this client can name it.
        self._sent_folders: dict[str, Contents] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
        self,
        source: str | os.PathLike[str],
        options: Mapping[str, object] | None = None,
        *,
        references: Iterable[str | os.PathLike[str]] = (),
        fetched: bool = False,
    ) -> Build:
        """Uploads a project's folder, .tar.gz or .zip, or a C++ file. `options` has the keys of `[tool.allwheel]`.

        From a git checkout, only tracked files and those that `include` names are sent, and an untracked file that git
        does not ignore raises `InputError`.

        The option `workload` names a folder on this machine, which is uploaded too. `references` are the published
        wheels that ours will replace: at most one for each Python and architecture. Set `fetched` for a source that
        you took from an index or a URL: a worker then runs it on its host only with `--runner host`.
        """
        given = check_given(options or {})
        parts = [("reference", Path(each)) for each in references]
        for _, path in parts:
            if not path.is_file():
                raise InputError(
                    f"There is no file {str(path)!r}. Give the path of a published wheel."
                )
        with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch, ExitStack() as opened:
            packed = pack_source(os.fspath(source), Path(scratch), given, purpose=Purpose.UPLOAD)
            given = packed.options
            if given.get("workload"):
                workload, given = take_workload(
                    given,
                    Path(scratch),
                    self.upload_terms().capabilities.source_limits,
                    _LOG.warning,
                )
                parts += [("workload", workload)] if workload else []
            parts.insert(0, ("source", packed.archive))
            # It chose the files, and means nothing to the farm.
            given.pop("include", None)
            # httpx2 reads a refusal only after it has sent the whole file.
            self.check_upload([path for _, path in parts])
            files = [
                (
                    field,
                    (
                        path.name.encode(errors="replace").decode(),
                        opened.enter_context(path.open("rb")),
                    ),
                )
                for field, path in parts
            ]
            fields = {"options": json.dumps(given), "fetched": json.dumps(fetched)}
            build = self._connection.ask(Build, "POST", "/api/v1/builds", data=fields, files=files)
        if packed.contents:
            self._sent_folders[build.id] = packed.contents
        return build

    def upload_terms(self) -> UploadTerms:
        return self._connection.ask(UploadTerms, "GET", "/api/v1/upload-terms")

    def check_upload(self, files: Sequence[Path] = ()) -> None:
        """Raises `RefusalError` if the farm would not take these files from this client and token now."""
        sizes = {file: file.stat().st_size for file in files}
        try:
            self._connection.send(
                "GET",
                "/api/v1/upload-check",
                params={"size": sum(sizes.values())},
                checks_version=True,
            )
        except RefusalError as error:
            largest = max(sizes, key=sizes.__getitem__, default=None)
            if error.code == "too_large" and largest and (parts := sizes_in(largest)):
                whose = (
                    "its largest parts"
                    if len(sizes) == 1
                    else f"the largest parts of {largest.name}"
                )
                raise RefusalError(
                    f"{error} Unpacked, {whose} are {largest_parts(parts)}.", code=error.code
                ) from None
            raise

    def build(self, build_id: str) -> Build:
        return self._connection.ask(Build, "GET", f"/api/v1/builds/{path_part(build_id)}")

    def builds(self, *, project: str | None = None, state: State | None = None) -> Iterator[Build]:
        """Newest first. Pages are fetched as they are needed."""
        query = {key: value for key, value in (("project", project), ("state", state)) if value}
        while True:
            page = self._connection.ask(Page[Build], "GET", "/api/v1/builds", params=query)
            yield from page.items
            if not page.next:
                return
            query["after"] = page.next

    def events(self, job_id: str, *, after: int = 0) -> Iterator[JobEvent]:
        """The events that a job has so far, beyond the one whose id is `after`."""
        cursor: str | None = str(after)
        while cursor:
            path = f"/api/v1/jobs/{path_part(job_id)}/events"
            page = self._connection.ask(Page[JobEvent], "GET", path, params={"after": cursor})
            yield from page.items
            cursor = page.next

    def wait(
        self,
        build_id: str,
        *,
        timeout: float | None = None,
        on_status: Callable[[Build], object] | None = None,
        on_event: Callable[[JobStatus, JobEvent], object] | None = None,
    ) -> Build:
        """Returns the build once it has finished, in whichever state. Raises `TimeoutError` after `timeout` seconds.

        `on_status` gets the build each time it is fetched, and `on_event` each event of its jobs, once.
        """
        started = time.monotonic()
        answered_at = None
        seen: dict[str, int] = {}
        while True:
            try:
                build = self.build(build_id)
                answered_at = time.monotonic()
                if on_event:
                    self._pass_new_events(build, seen, on_event)
                if on_status:
                    on_status(build)
                if build.finished:
                    self._name_what_was_left_out(build)
                    return build
            except UnavailableError:
                if answered_at is None or time.monotonic() - answered_at > _OUTAGE_SECONDS:
                    raise
            waited = time.monotonic() - started
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"Build {build_id} has not finished after {timeout:g} seconds.")
            time.sleep(min(0.25 + waited / 200, 2))

    def _name_what_was_left_out(self, build: Build) -> None:
        contents, failure = self._sent_folders.pop(build.id, None), build.failure
        if failure and (
            advice := advice_on_failure(contents, f"{failure.cause}\n{failure.log_tail}")
        ):
            _LOG.warning("Build %s failed. %s", build.id, advice.strip())

    def _pass_new_events(
        self, build: Build, seen: dict[str, int], on_event: Callable[[JobStatus, JobEvent], object]
    ) -> None:
        for job in build.jobs:
            if job.last_event_id > seen.get(job.id, 0):
                for event in self.events(job.id, after=seen.get(job.id, 0)):
                    seen[job.id] = event.id
                    on_event(job, event)

    def download(self, wheel: Wheel, folder: str | os.PathLike[str]) -> Path:
        """Saves the wheel, checked against its hash, with its report and any debug symbols. Returns its path."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        symbols = [wheel.symbols_url.rpartition("/")[2]] if wheel.symbols_url else []
        names = (wheel.filename, *symbols, f"{wheel.filename}.report.json")
        # All arrive before any is in place, so that a failure leaves no report without its wheel.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as arriving:
            for name in names:
                sha256 = wheel.sha256 if name == wheel.filename else None
                # By name and not by the reply's URLs, so that the token goes to this service only.
                self._connection.download(
                    f"/files/{path_part(name)}", Path(arriving, Path(name).name), sha256
                )
            for name in names:
                Path(arriving, Path(name).name).replace(folder / Path(name).name)
        return folder / Path(wheel.filename).name

    def cancel(self, build_id: str) -> Build:
        return self._connection.ask(Build, "POST", f"/api/v1/builds/{path_part(build_id)}/cancel")

    def retry(self, build_id: str, options: Mapping[str, object] | None = None) -> Build:
        """Returns a new build of a finished one's source and options. `options` changes some; None takes one out."""
        path = f"/api/v1/builds/{path_part(build_id)}"
        if not options:
            return self._connection.ask(Build, "POST", f"{path}/retry")
        changed = check_given({key: value for key, value in options.items() if value is not None})
        if changed.get("include"):
            raise InputError(
                "A retry uploads nothing, so it cannot include files. Submit the source again with"
                " them."
            )
        if changed.get("workload"):
            raise InputError(
                "A retry uploads nothing, so it cannot take a workload. Submit the source again"
                " with it."
            )
        return self._connection.ask(
            Build, "POST", f"{path}/resubmit", json={"options": dict.fromkeys(options) | changed}
        )

    def wheels(self, project: str) -> list[Wheel]:
        """A project's published wheels, oldest first."""
        return self._connection.ask(
            Page[Wheel], "GET", f"/api/v1/projects/{path_part(project)}/wheels"
        ).items

    def yank(self, filename: str, reason: str = "") -> Wheel:
        """Makes installers skip the wheel unless its version is pinned."""
        return self._connection.ask(
            Wheel, "PUT", f"/api/v1/wheels/{path_part(filename)}/yank", json={"reason": reason}
        )

    def unyank(self, filename: str) -> Wheel:
        return self._connection.ask(Wheel, "DELETE", f"/api/v1/wheels/{path_part(filename)}/yank")

    # The rest serves the command line. docs/api.md lists the methods that programs may rely on.

    def health(self) -> Health:
        return self._connection.ask(Health, "GET", "/healthz")

    def report(self, job_id: str) -> Report:
        return self._connection.ask(Report, "GET", f"/api/v1/jobs/{path_part(job_id)}/report")

    def reports(self, build: Build) -> list[Report]:
        """Those of a build that has succeeded. Empty if the farm cannot read them all now."""
        with suppress(UnavailableError):
            return [self.report(job.id) for job in build.jobs] if build.summary else []
        return []

    def metadata(self, wheel: Wheel) -> bytes:
        return self._connection.send("GET", f"/files/{path_part(wheel.filename)}.metadata")

    def make_group(self, request: GroupRequest) -> Group:
        return self._connection.ask(Group, "POST", "/api/v1/groups", json=request.model_dump())

    def workers(self) -> list[Worker]:
        return self._connection.ask(Page[Worker], "GET", "/api/v1/workers").items

    def archs(self) -> list[str]:
        """Those of the workers, or all while there is none."""
        return sorted(
            {worker.arch for worker in self.workers() if worker.state != "retired"}
        ) or list(ARCHS)

    def retirement(self, worker_id: str) -> Retirement:
        return self._connection.ask(
            Retirement, "GET", f"/api/v1/workers/{path_part(worker_id)}/retire-check"
        )

    def retire(self, worker_id: str) -> Worker:
        return self._connection.ask(
            Worker, "POST", f"/api/v1/workers/{path_part(worker_id)}/retire"
        )

    def name(self, project: str) -> Name:
        return self._connection.ask(Name, "GET", f"/api/v1/names/{path_part(project)}")

    def decide_name(self, project: str, *, private: bool) -> Name:
        return self._connection.ask(
            Name, "PUT", f"/api/v1/names/{path_part(project)}", json={"private": private}
        )

    def undo_name(self, project: str) -> Name:
        return self._connection.ask(Name, "DELETE", f"/api/v1/names/{path_part(project)}")

    def follow(
        self,
        project: str,
        given: Mapping[str, Any],
        also: str,
        delay_hours: float | None,
        say: Callable[[str], object],
    ) -> Follow:
        """With nothing in `given`, the stored options stay."""
        query = {"also": also} | ({} if delay_hours is None else {"delay_hours": str(delay_hours)})
        with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch, ExitStack() as opened:
            form: dict[str, Any] = {}
            if given.get("workload"):
                workload, given = take_workload(
                    given, Path(scratch), self.upload_terms().capabilities.source_limits, say
                )
                assert workload
                self.check_upload([workload])
                name = workload.name.encode(errors="replace").decode()
                form["workload"] = (name, opened.enter_context(workload.open("rb")))
            if given:
                form["options"] = (None, json.dumps(dict(given)))
            path = f"/api/v1/follows/{path_part(project)}"
            return self._connection.ask(Follow, "PUT", path, params=query, files=form)

    def follows(self) -> list[Follow]:
        return self._connection.ask(Page[Follow], "GET", "/api/v1/follows").items

    def stop_following(self, project: str) -> None:
        self._connection.send("DELETE", f"/api/v1/follows/{path_part(project)}")

    def tokens(self) -> list[Token]:
        return self._connection.ask(Page[Token], "GET", "/api/v1/tokens").items

    def create_token(self, name: str, role: str, projects: Sequence[str]) -> Token:
        fields = {"name": name, "role": role, "projects": projects}
        return self._connection.ask(Token, "POST", "/api/v1/tokens", json=fields)

    def revoke_token(self, token_id: str) -> Token:
        return self._connection.ask(Token, "DELETE", f"/api/v1/tokens/{path_part(token_id)}")

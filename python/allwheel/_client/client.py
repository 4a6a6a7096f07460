"""The Python client of a farm."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, RootModel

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
from allwheel._api.index import Choice
from allwheel._api.operators import Health, Retirement, Token, Worker
from allwheel._api.upstream import Follow, Name
from allwheel._api.workers import encodable
from allwheel._client.connection import TIMEOUT_SECONDS, Connection, RefusalError
from allwheel._cpu.levels import ARCHS
from allwheel._errors import InputError, UnavailableError
from allwheel._model.options import check_given
from allwheel._model.origin import Origin
from allwheel._model.report import Report
from allwheel._source.archive.sizes import largest_parts, sizes_in
from allwheel._source.packing.contents import Contents, Purpose
from allwheel._source.packing.folder import pack_source
from allwheel._source.packing.listing import advice_on_failure
from allwheel._source.packing.workloads import take_workload

# How long `wait` bears with a service that has stopped answering, as it does while it restarts.
_OUTAGE_SECONDS = 120
_LOG = logging.getLogger("allwheel")
_Reply = TypeVar("_Reply", bound=BaseModel)


def _quoted(text: str) -> str:
    """The user's text as one part of a URL's path."""
    if not text.strip("."):
        raise InputError(f"{text!r} is not a name or an id. List them with 'allwheel status'.")
    return quote(text, safe="", errors="replace")


class Client:
    """Talks to a farm. Use it in a `with` block, or call `close`.

    `url` defaults to ALLWHEEL_URL and `token` to ALLWHEEL_TOKEN; without them, to a service that
    this user runs on this machine. In a CI job with no token, it uses trusted publishing. Methods
    raise `InputError` when the service refuses, and `UnavailableError` when it does not answer.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self._connection = Connection(url, token, timeout)
        self.url = self._connection.url
        # By build. The farm never learns what was left out of a folder, so only we can name it.
        self._sent_folders: dict[str, Contents] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def _ask(
        self, reply: type[_Reply], method: str, route: str, *names: str, **arguments: Any
    ) -> _Reply:
        """Calls the REST API. Each {} in `route` stands for one of `names`."""
        path = "/api/v1/" + route.format(*map(_quoted, names))
        return self._connection.ask(reply, method, path, **arguments)

    def submit(
        self,
        source: str | os.PathLike[str],
        options: Mapping[str, object] | None = None,
        *,
        references: Iterable[str | os.PathLike[str]] = (),
        fetched: bool = False,
        origin: Origin | None = None,
    ) -> Build:
        """Uploads a project's folder, .tar.gz or .zip, or a C++ file.

        `options` has the keys of `[tool.allwheel]`. Its `workload` names a folder on this machine,
        which is uploaded too. From a git checkout, only tracked files and those that `include`
        names are sent, and an untracked file that git does not ignore raises `InputError`.

        `references` are the published wheels that ours will replace: at most one for each Python
        and architecture. Set `fetched` for a source that you took from an index or a URL: a worker
        then runs it on its host only with `--runner host`. `origin` states an archive's commit; a
        checkout's is read from git.
        """
        given = check_given(options or {})
        parts = [("reference", Path(each)) for each in references]
        for _, path in parts:
            if not path.is_file():
                raise InputError(
                    f"There is no file {str(path)!r}. Give the path of a published wheel."
                )
        with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
            packed = pack_source(os.fspath(source), Path(scratch), given, purpose=Purpose.UPLOAD)
            parts.insert(0, ("source", packed.archive))
            with self._form(packed.options, parts, _LOG.warning) as (given, files):
                # It chose the files, and means nothing to the farm.
                given.pop("include", None)
                fields = {"options": json.dumps(given), "fetched": json.dumps(fetched)}
                if origin := origin or (packed.contents.origin() if packed.contents else None):
                    fields["origin"] = origin.model_dump_json()
                build = self._ask(Build, "POST", "builds", data=fields, files=files)
        if packed.contents:
            self._sent_folders[build.id] = packed.contents
        return build

    @contextmanager
    def _form(
        self, given: Mapping[str, Any], parts: list[tuple[str, Path]], say: Callable[[str], object]
    ) -> Iterator[tuple[dict[str, Any], list[Any]]]:
        """The options and the open files of an upload, with the workload that `given` names."""
        with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch, ExitStack() as opened:
            if given.get("workload"):
                limits = self.upload_terms().capabilities.source_limits
                workload, given = take_workload(given, Path(scratch), limits, say)
                parts += [("workload", workload)] if workload else []
            if parts:
                # httpx2 reads a refusal only after it has sent the whole file.
                self.check_upload([path for _, path in parts])
            files = [
                (field, (encodable(path.name), opened.enter_context(path.open("rb"))))
                for field, path in parts
            ]
            yield dict(given), files

    def upload_terms(self) -> UploadTerms:
        return self._ask(UploadTerms, "GET", "upload-terms")

    def check_upload(self, files: Sequence[Path] = ()) -> None:
        """Raises `RefusalError` if the farm would not take these files from this client now."""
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
                whose = "its largest parts"
                if len(sizes) > 1:
                    whose = f"the largest parts of {largest.name}"
                message = f"{error} Unpacked, {whose} are {largest_parts(parts)}."
                raise RefusalError(message, code=error.code) from None
            raise

    def build(self, build_id: str) -> Build:
        """Returns a build with its jobs and wheels."""
        return self._ask(Build, "GET", "builds/{}", build_id)

    def builds(self, *, project: str | None = None, state: State | None = None) -> Iterator[Build]:
        """Newest first. Pages are fetched as they are needed."""
        query = {key: value for key, value in (("project", project), ("state", state)) if value}
        while True:
            page = self._ask(Page[Build], "GET", "builds", params=query)
            yield from page.items
            if not page.next:
                return
            query["after"] = page.next

    def events(self, job_id: str, *, after: int = 0) -> Iterator[JobEvent]:
        """The events that a job has so far, beyond the one whose id is `after`."""
        cursor: str | None = str(after)
        while cursor:
            page = self._ask(
                Page[JobEvent], "GET", "jobs/{}/events", job_id, params={"after": cursor}
            )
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
        """Returns the build once it has finished, in whichever state.

        Raises `TimeoutError` after `timeout` seconds. `on_status` gets the build each time it is
        fetched, and `on_event` each event of its jobs, once.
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
        """Saves the wheel with its report, provenance and any debug symbols, and returns its path.

        The wheel is checked against its hash.
        """
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        beside = (wheel.symbols_url, wheel.provenance_url, f"{wheel.filename}.report.json")
        names = [Path(each).name for each in (wheel.filename, *beside) if each]
        # All arrive before any is in place, so that a failure leaves no report without its wheel.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as arriving:
            for name in names:
                sha256 = wheel.sha256 if name == names[0] else None
                # By name and not by the reply's URLs, so that the token goes to this service only.
                self._connection.download(f"/files/{_quoted(name)}", Path(arriving, name), sha256)
            for name in names:
                Path(arriving, name).replace(folder / name)
        return folder / names[0]

    def cancel(self, build_id: str) -> Build:
        """Stops a queued or running build."""
        return self._ask(Build, "POST", "builds/{}/cancel", build_id)

    def retry(self, build_id: str, options: Mapping[str, object] | None = None) -> Build:
        """Returns a new build of a finished one's source and options.

        `options` changes some of them, and None takes one out.
        """
        if not options:
            return self._ask(Build, "POST", "builds/{}/retry", build_id)
        changed = check_given({key: value for key, value in options.items() if value is not None})
        for key, action in (("include", "include files"), ("workload", "take a workload")):
            if changed.get(key):
                raise InputError(
                    f"A retry uploads nothing, so it cannot {action}. "
                    f"Submit the source again with the option {key}."
                )
        body = {"options": dict.fromkeys(options) | changed}
        return self._ask(Build, "POST", "builds/{}/resubmit", build_id, json=body)

    def wheels(self, project: str) -> list[Wheel]:
        """A project's published wheels, oldest first."""
        return self._ask(Page[Wheel], "GET", "projects/{}/wheels", project).items

    def yank(self, filename: str, reason: str = "") -> Wheel:
        """Makes installers skip the wheel unless its version is pinned."""
        return self._ask(Wheel, "PUT", "wheels/{}/yank", filename, json={"reason": reason})

    def unyank(self, filename: str) -> Wheel:
        """Undoes a yank."""
        return self._ask(Wheel, "DELETE", "wheels/{}/yank", filename)

    # The rest serves the command line. Programs may rely only on docs/reference/python.md.

    def health(self) -> Health:
        return self._connection.ask(Health, "GET", "/healthz")

    def yank_version(self, project: str, version: str, reason: str | None) -> list[Wheel]:
        """With None, it undoes the yank."""
        method, body = ("DELETE", None) if reason is None else ("PUT", {"reason": reason})
        route = "projects/{}/versions/{}/yank"
        return self._ask(Page[Wheel], method, route, project, version, json=body).items

    def restore(self, filename: str) -> Wheel:
        return self._ask(Wheel, "DELETE", "wheels/{}/recall", filename)

    def choices(self, project: str, version: str | None = None) -> list[Choice]:
        query = {"version": version} if version else {}
        return self._ask(Page[Choice], "GET", "projects/{}/choices", project, params=query).items

    def report(self, job_id: str) -> Report:
        return self._ask(Report, "GET", "jobs/{}/report", job_id)

    def reports(self, build: Build) -> list[Report]:
        """Those of a build that has succeeded. Empty if the farm cannot read them all now."""
        with suppress(UnavailableError):
            return [self.report(job.id) for job in build.jobs] if build.summary else []
        return []

    def install_lines(self, build: Build) -> dict[str, str]:
        return self._ask(RootModel[dict[str, str]], "GET", "builds/{}/install", build.id).root

    def provenance(self, filename: str) -> bytes:
        return self._connection.send("GET", f"/files/{_quoted(filename)}.intoto.jsonl")

    def keys(self, *, replace: bool = False) -> bytes:
        return self._connection.send("POST" if replace else "GET", "/api/v1/keys")

    def make_group(self, request: GroupRequest) -> Group:
        return self._ask(Group, "POST", "groups", json=request.model_dump())

    def workers(self) -> list[Worker]:
        return self._ask(Page[Worker], "GET", "workers").items

    def archs(self) -> list[str]:
        """The workers' architectures, or all while there is no worker."""
        in_use = {worker.arch for worker in self.workers() if worker.state != "retired"}
        return sorted(in_use) or list(ARCHS)

    def retirement(self, worker_id: str) -> Retirement:
        return self._ask(Retirement, "GET", "workers/{}/retire-check", worker_id)

    def retire(self, worker_id: str) -> Worker:
        return self._ask(Worker, "POST", "workers/{}/retire", worker_id)

    def name(self, project: str) -> Name:
        return self._ask(Name, "GET", "names/{}", project)

    def decide_name(self, project: str, *, private: bool) -> Name:
        return self._ask(Name, "PUT", "names/{}", project, json={"private": private})

    def undo_name(self, project: str) -> Name:
        return self._ask(Name, "DELETE", "names/{}", project)

    def follow(
        self,
        project: str,
        given: Mapping[str, Any],
        also: str,
        delay_hours: float | None,
        say: Callable[[str], object],
        *,
        unless_keep: bool = False,
    ) -> Follow:
        """Follows a project, and builds the versions in `also`. With no options, the old stay."""
        query = {"also": also} | ({} if delay_hours is None else {"delay_hours": str(delay_hours)})
        query["unless_keep"] = str(unless_keep).lower()
        with self._form(given, [], say) as (options, files):
            if options:
                files.append(("options", (None, json.dumps(options))))
            return self._ask(Follow, "PUT", "follows/{}", project, params=query, files=files)

    def follows(self) -> list[Follow]:
        return self._ask(Page[Follow], "GET", "follows").items

    def stop_following(self, project: str) -> None:
        self._connection.send("DELETE", f"/api/v1/follows/{_quoted(project)}")

    def tokens(self) -> list[Token]:
        return self._ask(Page[Token], "GET", "tokens").items

    def create_token(self, **fields: object) -> Token:
        """`fields` are those of `TokenRequest`, which the farm checks."""
        return self._ask(Token, "POST", "tokens", json=fields)

    def mint_token(self) -> str:
        return self._connection.mint_token()

    def revoke_token(self, token_id: str) -> Token:
        return self._ask(Token, "DELETE", "tokens/{}", token_id)

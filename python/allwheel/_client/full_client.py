"""The calls that the command line needs beyond `Client`. They are kept off it because its methods are promised."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from allwheel._client.client import Client, path_part
from allwheel._client.connection import TIMEOUT_SECONDS, Connection
from allwheel._client.operator_resources import Health, Retirement, Token, Worker
from allwheel._client.resources import Group, GroupRequest, Page, UploadTerms, Wheel
from allwheel._client.upstream_resources import Follow, Name
from allwheel._cpu.levels import ARCHS
from allwheel._errors import InputError
from allwheel._model.report import Report
from allwheel._source.workloads import take_workload


class FullClient(Client):
    def __init__(self, timeout: float = TIMEOUT_SECONDS) -> None:
        self._connection = Connection(timeout=timeout)
        self.url = self._connection.url

    def health(self) -> Health:
        return self._connection.ask(Health, "GET", "/healthz")

    def check_upload(self) -> None:
        """Raises `RefusalError` if the farm would take no upload with this token now."""
        self._check_upload()

    def upload_terms(self) -> UploadTerms | None:
        return self._upload_terms()

    def report(self, job_id: str) -> Report:
        return self._connection.ask(Report, "GET", f"/api/v1/jobs/{path_part(job_id)}/report")

    def metadata(self, wheel: Wheel) -> bytes:
        return self._connection.send("GET", f"/files/{path_part(wheel.filename)}.metadata")

    def make_group(self, request: GroupRequest) -> Group:
        return self._connection.ask(Group, "POST", "/api/v1/groups", json=request.model_dump())

    def workers(self) -> list[Worker]:
        return self._connection.ask(Page[Worker], "GET", "/api/v1/workers").items

    def archs(self) -> list[str]:
        """Those of the workers, or all while there is none."""
        return sorted({worker.arch for worker in self.workers() if worker.state != "retired"}) or list(ARCHS)

    def retirement(self, worker_id: str) -> Retirement:
        return self._connection.ask(Retirement, "GET", f"/api/v1/workers/{path_part(worker_id)}/retire-check")

    def retire(self, worker_id: str) -> Worker:
        return self._connection.ask(Worker, "POST", f"/api/v1/workers/{path_part(worker_id)}/retire")

    def name(self, project: str) -> Name:
        return self._connection.ask(Name, "GET", f"/api/v1/names/{path_part(project)}")

    def decide_name(self, project: str, *, private: bool) -> Name:
        return self._connection.ask(Name, "PUT", f"/api/v1/names/{path_part(project)}", json={"private": private})

    def undo_name(self, project: str) -> Name:
        return self._connection.ask(Name, "DELETE", f"/api/v1/names/{path_part(project)}")

    def terms_for_following(self) -> UploadTerms:
        if not (terms := self._upload_terms()):
            raise InputError("This farm is too old to follow a package. Ask for it to be upgraded.")
        return terms

    def follow(
        self, project: str, given: Mapping[str, Any], also: str, delay_hours: float | None, say: Callable[[str], object]
    ) -> Follow:
        """With nothing in `given`, the stored options stay."""
        query = {"also": also} | ({} if delay_hours is None else {"delay_hours": str(delay_hours)})
        with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch, ExitStack() as opened:
            form: dict[str, Any] = {}
            if given.get("workload"):
                workload, given = take_workload(given, Path(scratch), self.terms_for_following().source_limits, say)
                assert workload
                self._check_upload([workload])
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

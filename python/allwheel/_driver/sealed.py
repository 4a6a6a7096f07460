"""Has a task run in the sealed container, which is a copy of the build's with no network.

The workload and the published wheel's code run only there. The host carries one zip each way: the
task with the files that it needs, and the reply with the files that it made.
"""

from __future__ import annotations

import json
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .commands import run
from .environments import base_variables
from .output import Step, send
from .protocol import BuildPlan, Message, Workspace, from_json, to_json

_VALUES = "values.json"
_PROBE_SECONDS = 1800


class Task:
    """Work that may have to be done in the sealed container. Each kind is a dataclass."""

    def run(self, plan: BuildPlan) -> Any:
        """Does the work here, and returns what JSON can hold."""

    def outputs(self) -> Iterable[Path]:
        """The files that it has made for the build."""
        return ()

    def is_output(self, file: Path) -> bool:
        """Whether the build takes this file out of a reply."""
        return False

    def run_sealed(self, workspace: Workspace, files: Iterable[Path], *replies: type) -> Any:
        """Sends the task with `files`, and waits. `replies` are the dataclasses that may return."""
        _pack(workspace, workspace.task_archive, self, files)
        # Only now: when it appeared, the engine had still to set its owner and mode.
        workspace.reply_marker.unlink(missing_ok=True)
        send(Message(awaits_task=True))
        while not workspace.reply_marker.exists():
            time.sleep(0.1)
        # The workload has run where the reply was written, and this container has the network.
        reply = _unpack(workspace, workspace.reply_archive, self.is_output, replies)
        workspace.task_archive.unlink()
        workspace.reply_archive.unlink()
        return reply


def serve_task(plan: BuildPlan, classes: Iterable[type]) -> None:
    """The phase sealed-task. `classes` are the dataclasses that a task may consist of."""
    workspace = plan.workspace
    task = _unpack(workspace, workspace.task_archive, lambda _: True, classes)
    _pack(workspace, workspace.reply_archive, task.run(plan), task.outputs())


def _pack(workspace: Workspace, zip_file: Path, value: object, files: Iterable[Path]) -> None:
    with zipfile.ZipFile(zip_file, "w", strict_timestamps=False) as archive:
        archive.writestr(_VALUES, to_json(value))
        for file in files:
            archive.write(file, file.relative_to(workspace.work))


def _unpack(
    workspace: Workspace, zip_file: Path, is_wanted: Callable[[Path], bool], classes: Iterable[type]
) -> Any:
    """Returns the value. Each wanted file gets the path that it had in the other container."""
    with zipfile.ZipFile(zip_file) as archive:
        for name in archive.namelist():
            if is_wanted(workspace.work / name):
                # Trees share their files through hard links.
                (workspace.work / name).unlink(missing_ok=True)
                archive.extract(name, workspace.work)
        return from_json(archive.read(_VALUES), {each.__name__: each for each in classes})


@dataclass(frozen=True)
class Probe(Task):
    """A script that loads binaries. It runs once for each request, and writes lines of JSON."""

    command: list[str]
    requests: list[dict[str, Any]]
    """Each has the `tree` of the binaries, and may have their `level`."""

    def results(self, plan: BuildPlan) -> list[list[Any]]:
        """The lines of each request, from the sealed container if a published wheel is loaded."""
        if not (plan.workspace.in_container and plan.published):
            return self.run(plan)
        trees = {Path(request["tree"]) for request in self.requests}
        files = (file for tree in trees for file in tree.rglob("*") if file.is_file())
        return list(self.run_sealed(plan.workspace, files))

    def run(self, plan: BuildPlan) -> list[list[Any]]:
        folder = plan.workspace.work / "probe"
        folder.mkdir(exist_ok=True)
        request_file, result, lines = folder / "request.json", folder / "request.result", []
        for request in self.requests:
            request_file.write_text(json.dumps(request))
            result.write_bytes(b"")
            level = request.get("level", "")
            variables = {**base_variables(plan.workspace), "ALLWHEEL_LEVEL": level}
            command = [*self.command, str(request_file)]
            # After a crash, the missing lines tell what did not load.
            run(Step("assemble"), command, variables, folder, seconds=_PROBE_SECONDS)
            lines.append([json.loads(line) for line in result.read_bytes().split(b"\n")[:-1]])
        return lines

"""The sealed container: a copy of the build's, with no network and no cache.

It alone has the workload, and runs the published wheel's code while ours is built. The build keeps
its network, and waits while the host carries its task there and the reply back. The host opens
neither file.
"""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import NoneType

from allwheel._runners.container.job_containers import JobContainers


@dataclass
class SealedContainer:
    """It is made for the first task, so a build that has none pays nothing."""

    containers: JobContainers
    inputs: Path
    _builder: str = ""
    _sealed: str = ""

    def run_task(self) -> None:
        containers, workspace = self.containers, self.containers.workspace
        self._builder = self._builder or containers.only_one()
        with tempfile.TemporaryDirectory(dir=containers.request.workdir) as scratch:
            task = containers.copy_out(self._builder, workspace.task_archive, Path(scratch, "task"))
            files = {workspace.task_archive: task}
            if not self._sealed:
                self._sealed = containers.copy(self._builder)
                files[workspace.sealed_inputs] = self.inputs
            containers.copy_in(self._sealed, files)
            containers.drive(self._sealed, ["sealed-task"], NoneType)
            reply = containers.copy_out(
                self._sealed, workspace.reply_archive, Path(scratch, "reply")
            )
            marker = Path(scratch, "marker")
            marker.touch()
            # In this order, so that the build never reads half a reply.
            containers.copy_in(
                self._builder, {workspace.reply_archive: reply, workspace.reply_marker: marker}
            )

    def remove(self) -> None:
        if self._sealed:
            self.containers.engine.do("rm", "--force", "--volumes", self._sealed)
        shutil.rmtree(self.inputs, ignore_errors=True)

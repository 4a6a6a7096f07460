"""The sealed container: a copy of the build's with no network and no cache.

It alone has the workload, and runs the published wheel's code while ours is built.

The build keeps its network and waits while the host carries its task there, and the answer back. The host opens
neither file.
"""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import NoneType

from allwheel._errors import BuildError
from allwheel._runners.container.job_containers import JobContainers


class SealedContainer:
    """It is made for the first task, so a build that has none pays nothing."""

    def __init__(self, containers: JobContainers, sealed_inputs: Path, scratch: Path) -> None:
        self._containers = containers
        self._engine = containers.engine
        self._workspace = containers.workspace
        self._monitor = containers.request.monitor
        self._sealed_inputs = sealed_inputs
        self._scratch = scratch
        self._builder = self._sealed = ""

    def run_task(self) -> None:
        workspace = self._workspace
        self._builder = self._builder or self._containers.only_one()
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            empty = Path(name, "empty")
            empty.touch()
            files = {
                str(workspace.reply_archive): self._answer(Path(name)),
                str(workspace.reply_marker): empty,
            }
            self._engine.copy_in(self._builder, files, self._scratch)

    def remove(self) -> None:
        if self._sealed:
            self._engine.do("rm", "--force", "--volumes", self._sealed)
        shutil.rmtree(self._sealed_inputs, ignore_errors=True)

    def _answer(self, folder: Path) -> Path:
        workspace = self._workspace
        files = {
            str(workspace.task_archive): self._copy_out(
                self._builder, workspace.task_archive, folder
            )
        }
        if not self._sealed:
            self._sealed = self._containers.offline_copy(self._builder)
            files[str(workspace.sealed_inputs)] = self._sealed_inputs
        self._engine.copy_in(self._sealed, files, self._scratch)
        self._containers.drive(self._sealed, ["sealed-task"], NoneType)
        return self._copy_out(self._sealed, workspace.reply_archive, folder)

    def _copy_out(self, container: str, file: Path, folder: Path) -> Path:
        copy, limit = folder / file.name, self._containers.settings.wheel_limit

        def check() -> None:
            self._engine.check()
            with suppress(FileNotFoundError):
                if copy.lstat().st_size > limit:
                    raise BuildError(
                        "the wheels to time, or their profiles, are larger than"
                        f" {limit.human_readable()}. Build fewer levels, or have the operator raise"
                        " ALLWHEEL_WHEEL_LIMIT.",
                        stage=self._monitor.stage,
                    )
            if copy.is_symlink() or (copy.exists() and not copy.is_file()):
                raise BuildError(
                    f"the container gave back something else than {file.name}.",
                    stage=self._monitor.stage,
                )

        replace(self._engine, check=check).do("cp", f"{container}:{file}", str(copy))
        check()
        return copy

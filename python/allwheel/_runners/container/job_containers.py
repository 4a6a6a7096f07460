"""Makes a job's containers, and runs the driver in them."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from allwheel._driver.protocol import Phase, Workspace
from allwheel._errors import UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.base import Request, Result
from allwheel._runners.container.starting import container_flags, gpu_flags
from allwheel._runners.disk import disk_usage
from allwheel._runners.disk.caches import Volumes
from allwheel._runners.disk.disk_limit import DiskUse
from allwheel._runners.engine import Engine


@dataclass(frozen=True)
class JobContainers:
    settings: BuilderSettings
    engine: Engine
    labels: list[str]
    """The first is the job's own."""
    request: Request
    workspace: Workspace
    network_holder: str
    """The idle container whose network the others join, if there is one."""

    def arguments(self, *, online: bool) -> list[str]:
        """Only a container with the network has the project's cache."""
        settings = self.settings
        if self.network_holder:
            settings = settings.model_copy(
                update={"container_network": f"container:{self.network_holder}"}
            )
        arguments = [
            *(f"--label={label}" for label in self.labels),
            *container_flags(settings, online=online),
        ]
        folder = self.workspace.cache_folder
        return arguments + ([f"--volume={self._volume}:{folder}"] if online and folder else [])

    @property
    def _volume(self) -> str:
        return Volumes.of(self.request.project_name or "")

    def disk_use(self, volumes: Volumes) -> DiskUse:
        """What the job has written in its containers, and what we hold for it outside."""
        own = disk_usage.bytes_in(self.request.workdir)
        for container in self._ids():
            asked = (
                "container",
                "inspect",
                "--size",
                "--format={{json .State.Running}} {{json .SizeRw}}",
                container,
            )
            is_running, size = map(json.loads, self.engine.do(*asked).split())
            own += max(size or 0, 0) + (self._deleted_but_open(container) if is_running else 0)
        if not self.workspace.cache_folder:
            return DiskUse(own)
        try:
            return DiskUse(
                own, volumes.size(self._volume), f"the cache in the volume {self._volume}"
            )
        except UnavailableError as error:
            return DiskUse(own, cache_error=str(error))

    def _deleted_but_open(self, container: str) -> int:
        python, script = self.request.target.python_in_image, Path(disk_usage.__file__).read_text()
        # It fails if the container stops meanwhile, which frees those files.
        said = self.engine.ask("exec", container, python, "-I", "-S", "-c", script).stdout.strip()
        return int(said) if re.fullmatch("[0-9]{1,20}", said) else 0

    def _ids(self) -> list[str]:
        listed = self.engine.do("ps", "--all", "--quiet", f"--filter=label={self.labels[0]}")
        return [each for each in listed.split() if not self.network_holder.startswith(each)]

    def only_one(self) -> str:
        """The container that cibuildwheel made, for as long as the job has no other."""
        return "".join(self._ids())

    @property
    def gpu_arguments(self) -> list[str]:
        """Only a project that may use CUDA gets the GPU, and only to be tested and timed."""
        is_wanted = self.workspace.may_use_cuda and not self.request.target.is_emulated
        return gpu_flags(self.engine.name, self.settings.gpu) if is_wanted else []

    def create(self, image: str, *, online: bool, with_gpu: bool = False) -> str:
        arguments = [
            "--interactive",
            f"--platform={self.request.target.engine_platform}",
            "--pull=never",
        ]
        arguments += self.gpu_arguments if with_gpu else []
        return self.engine.do(
            "create", *arguments, *self.arguments(online=online), image, "/bin/bash"
        )

    def offline_copy(self, container: str) -> str:
        # No engine can take every kind of network from a container, so this is a copy that never had one.
        return self.copy(container, online=False)

    def copy(self, container: str, *, online: bool) -> str:
        return self.create(
            self.engine.do("commit", container).split()[-1], online=online, with_gpu=True
        )

    def drive(self, container: str, phases: list[Phase], result: type[Result]) -> Result:
        driver = [
            self.request.target.python_in_image,
            "-I",
            str(self.workspace.toolbox / "run.py"),
            *phases,
        ]
        return self.request.monitor.drive(
            [self.engine.name, "start", "--attach", "--interactive", container],
            result,
            variables=self.engine.variables(),
            folder=self.request.workdir,
            # The shell stays as process 1, to reap orphans.
            feed=f"{shlex.join(driver)}; exit\n".encode(),
            sweeper=self.engine.sweeper,
        )

"""Makes a job's containers, copies files to and from them, and runs the driver in them."""

import json
import re
import shlex
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from allwheel._driver.protocol import Phase, Workspace
from allwheel._errors import BuildError, NoAnswerError, UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.base import Request, Result
from allwheel._runners.container.starting import container_flags
from allwheel._runners.disk import disk_usage
from allwheel._runners.disk.caches import Volumes
from allwheel._runners.disk.disk_limit import DiskUse
from allwheel._runners.engine import Engine, complaint


@dataclass(frozen=True)
class JobContainers:
    """The containers of one job. Only those that are online have the project's cache."""

    settings: BuilderSettings
    engine: Engine
    request: Request
    workspace: Workspace
    network_holder: str
    """The idle container whose network the others join, if there is one."""
    volume: str
    """The project's cache. Empty for none."""

    def flags(self, *, online: bool) -> list[str]:
        flags = container_flags(self.settings, online=online, holder=self.network_holder)
        if online and self.volume:
            flags.append(f"--volume={self.volume}:{self.workspace.cache_folder}")
        return flags

    @property
    def gpu_flags(self) -> list[str]:
        """Only a project that may use CUDA gets the GPU, and only to be tested and timed."""
        gpu = self.settings.gpu
        if not gpu or not self.workspace.may_use_cuda or self.request.target.is_emulated:
            return []
        if self.engine.name == "podman":
            return [f"--device=nvidia.com/gpu={gpu}"]
        return ["--gpus=all" if gpu == "all" else f"--gpus=device={gpu}"]

    def try_gpu(self, image: str) -> None:
        """Before a build, which would otherwise fail only at its end."""
        flags = [*self.flags(online=False), *self.gpu_flags]
        done = self.engine.ask("run", "--rm", *flags, image, "/bin/true")
        if done.returncode:
            raise NoAnswerError(
                f"{self.engine.name} cannot give a container the GPU that ALLWHEEL_GPU names: "
                f"{complaint(done)}.",
                advice="Install the NVIDIA Container Toolkit, or correct or unset ALLWHEEL_GPU.",
            )

    def create(self, image: str, *flags: str, online: bool) -> str:
        return self.engine.do(
            "create", "--interactive", *flags, *self.flags(online=online), image, "/bin/bash"
        )

    def copy(self, container: str, *, online: bool = False) -> str:
        """A new container from a snapshot: no engine can take every kind of network from one."""
        snapshot = self.engine.do("commit", container).split()[-1]
        return self.create(snapshot, *self.gpu_flags, online=online)

    def only_one(self) -> str:
        """The container that cibuildwheel made, for as long as the job has no other."""
        return "".join(self._ids())

    def _ids(self) -> list[str]:
        listed = self.engine.do("ps", "--all", "--quiet", f"--filter=label={self.engine.labels[0]}")
        return [each for each in listed.split() if not self.network_holder.startswith(each)]

    def drive(self, container: str, phases: list[Phase], result: type[Result]) -> Result:
        """Starts the container, runs those phases of the driver in it, and lets it stop."""
        script = str(self.workspace.toolbox / "run.py")
        driver = [self.request.target.python_in_image, "-I", script, *phases]
        return self.request.monitor.drive(
            [self.engine.name, "start", "--attach", "--interactive", container],
            result,
            variables=self.engine.variables,
            folder=self.request.workdir,
            # The shell stays as process 1, to reap orphans.
            feed=f"{shlex.join(driver)}; exit\n".encode(),
            sweeper=self.engine.sweeper,
        )

    def copy_in(self, container: str, files: Mapping[Path, Path]) -> None:
        self.engine.copy_in(container, files, self.request.workdir)

    def copy_out(self, container: str, file: Path, folder: Path) -> Path:
        """Copies an untrusted file into a new folder."""
        folder.mkdir()

        def check() -> None:
            self.engine.check()
            self.limit_size(folder)

        replace(self.engine, check=check).do("cp", f"{container}:{file}", str(folder / file.name))
        return self.received(folder / file.name)

    def limit_size(self, folder: Path) -> None:
        """Holds a folder that is being filled from a container to ALLWHEEL_WHEEL_LIMIT."""
        total, limit = 0, self.settings.wheel_limit
        for path in folder.rglob("*"):
            with suppress(OSError):
                status = path.lstat()
                total += status.st_size if stat.S_ISREG(status.st_mode) else 4096
        if total > limit:
            raise BuildError(
                f"the build's output is larger than {limit.human_readable()}. "
                "Build fewer levels, or have the operator raise ALLWHEEL_WHEEL_LIMIT.",
                stage=self.request.monitor.stage,
            )

    def received(self, file: Path) -> Path:
        """Checks a file that came from a container, with all else in its folder."""
        self.limit_size(file.parent)
        if file.is_symlink() or not file.is_file():
            raise BuildError(
                "the container gave back a link or a device in place of its result.",
                stage=self.request.monitor.stage,
            )
        return file

    def disk_use(self, volumes: Volumes) -> DiskUse:
        """What the job has written in its containers, and what we hold for it outside."""
        own = disk_usage.bytes_in(self.request.workdir)
        fields = "--format={{json .State.Running}} {{json .SizeRw}}"
        for container in self._ids():
            said = self.engine.do("container", "inspect", "--size", fields, container)
            is_running, size = map(json.loads, said.split())
            own += max(size or 0, 0) + (self._deleted_but_open(container) if is_running else 0)
        if not self.volume:
            return DiskUse(own)
        try:
            return DiskUse(own, volumes.size(self.volume), f"the cache in the volume {self.volume}")
        except UnavailableError as error:
            return DiskUse(own, cache_error=str(error))

    def _deleted_but_open(self, container: str) -> int:
        python, script = self.request.target.python_in_image, Path(disk_usage.__file__).read_text()
        # It fails if the container stops meanwhile, which frees those files.
        said = self.engine.ask("exec", container, python, "-I", "-S", "-c", script).stdout.strip()
        return int(said) if re.fullmatch("[0-9]{1,20}", said) else 0

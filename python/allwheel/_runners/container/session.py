"""One job in containers: cibuildwheel starts the build's, and the tests run in copies of it.

cibuildwheel never sees the project. It builds a generated package, whose backend runs the driver.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType

import tomlkit

from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan, BuildPlan, Phase, Workspace
from allwheel._errors import BuildError
from allwheel._model.settings import BuilderSettings
from allwheel._runners import process, pythons
from allwheel._runners.base import Request, Result
from allwheel._runners.container.job_containers import JobContainers
from allwheel._runners.container.network import JobNetwork, guard_network
from allwheel._runners.container.sealed import SealedContainer
from allwheel._runners.container.starting import try_container
from allwheel._runners.disk.caches import Volumes
from allwheel._runners.toolbox import (
    DRIVER,
    add_portable_copy,
    add_private_wheels,
    find_qemu,
    write_toolbox,
)

# cibuildwheel copies out only what is named like a wheel.
_HANDOVER_NAME = "handover-0-py3-none-linux_any.whl"
_PACKAGE = ".allwheel-driver"
_PACKAGE_PYPROJECT = (
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
)
# Where our own Python finds its packages, of which cibuildwheel is one.
_PYTHON_VARIABLES = "PYTHON(HOME|PATH|USERBASE|NOUSERSITE)"
# Its temporary folder stays if it is killed, so that goes inside ours. TMPDIR would move a rootless
# Podman's state too.
_START_CIBUILDWHEEL = (
    "import runpy, sys, tempfile; tempfile.tempdir = sys.argv.pop(1); "
    "runpy.run_module('cibuildwheel', run_name='__main__')"
)


class ContainerSession:
    """A `Session` in an image that is on this machine. Making one tries that the image starts."""

    root = "/allwheel"
    project_folder = "/project"

    def __init__(
        self, settings: BuilderSettings, request: Request, image: str, volumes: Volumes
    ) -> None:
        """`volumes` has the job's engine, and the image's id."""
        self.image: str | None = image
        self.image_id = volumes.image
        self.cache_folder = "/allwheel-cache" if request.project_name else ""
        self._image = image
        self._settings = settings
        self._request = request
        self._volumes = volumes
        self._engine = engine = volumes.engine
        self._folder = request.workdir / "cibuildwheel"
        self._package = self._folder / "project" / _PACKAGE
        self._toolbox = self._package / "toolbox"
        self._container = ""
        self._start = start = try_container(engine, settings, image, pythons.LIST_IN_IMAGE)
        pythons.require_in_image(request.target, image, start.output)
        if start.unreachable:
            request.monitor.note(start.unreachable)
        network = JobNetwork() if start.shares_network else guard_network(engine, settings, image)
        if network.problem:
            request.monitor.note(network.warning)
        self._network_holder = network.holder

    def stage(self, source: Path, workspace: Workspace) -> None:
        project = self._request.project_name
        volume = self._volumes.make(project) if project else ""
        self._workspace = workspace
        self._containers = containers = JobContainers(
            self._settings, self._engine, self._request, workspace, self._network_holder, volume
        )
        self._request.monitor.limit_disk(lambda: containers.disk_use(self._volumes))
        if containers.gpu_flags:
            containers.try_gpu(self._image)
        write_toolbox(self._toolbox, workspace.arch, self._settings)
        add_private_wheels(self._toolbox, workspace.toolbox, self._request.private_wheels)
        shutil.move(source, self._package / "source")
        tools = {
            f"qemu-{workspace.arch}": find_qemu(workspace.arch),
            "ccache": volume and shutil.which("ccache"),
        }
        for name, program in tools.items():
            if program:
                add_portable_copy(self._toolbox, workspace.toolbox, name, program)

    def build(self, plan: BuildPlan, sealed_inputs: Path, published: Path | None) -> Path:
        pythons.require_cibuildwheels_own(self._image, self._start.output)
        plan.save(self._toolbox)
        if published:
            shutil.copy(published, self._toolbox)
        self._write_backend()
        containers, output = self._containers, self._folder / "output"
        command = [
            *(sys.executable, "-P", "-u", "-c", _START_CIBUILDWHEEL, str(self._folder), _PACKAGE),
            f"--config-file={self._write_config()}",
            f"--only={self._request.target.identifier}",
            f"--output-dir={output}",
        ]
        variables = {
            **self._engine.variables,
            **process.variables_matching(_PYTHON_VARIABLES),
            "CIBW_DEBUG_KEEP_CONTAINER": "1",
            "CIBW_CACHE_PATH": str(self._folder / "cache"),
        }
        sealed = SealedContainer(containers, sealed_inputs)
        with self._downloading():
            self._request.monitor.drive(
                command,
                NoneType,
                variables=variables,
                folder=self._package.parent,
                sweeper=self._engine.sweeper,
                watchdog=lambda: containers.limit_size(output),
                on_task=sealed.run_task,
            )
        sealed.remove()
        self._container = containers.only_one()
        return containers.received(output / _HANDOVER_NAME)

    def _write_backend(self) -> None:
        """Makes a package of the folder that holds the toolbox and the source."""
        shutil.copy(DRIVER / "backend.py", self._package)
        places = {
            "toolbox": self._workspace.toolbox,
            "project": self.project_folder,
            "handover": self._workspace.handover,
            "result": _HANDOVER_NAME,
        }
        (self._package / "places.json").write_text(json.dumps(places, default=str))
        (self._package / "pyproject.toml").write_text(_PACKAGE_PYPROJECT)

    def _write_config(self) -> Path:
        """It replaces all of the project's, of which many keys would act outside the container."""
        config = {
            "audit-command": "",
            "repair-wheel-command": "",
            "dependency-versions": "latest",
            "build-frontend": "build; args: --no-isolation",
            self._request.target.image_key: self._image,
            "container-engine": {
                "name": self._engine.name,
                "disable-host-mount": True,
                "create-args": self._engine.label_flags + self._containers.flags(online=True),
            },
        }
        file = self._folder / "config.toml"
        file.write_text(tomlkit.dumps({"tool": {"cibuildwheel": config}}), encoding="utf-8")
        return file

    def set_up_tests(self, inbox: Path) -> None:
        """The build's own container goes on, so the tests have what before-all installed."""
        phases: list[Phase] = ["set-up-tests"]
        if not self._container:
            self._container = self._new_container()
            phases.insert(0, "before-all")
        self._containers.copy_in(self._container, {self._workspace.inbox: inbox})
        with self._downloading():
            self._containers.drive(self._container, phases, NoneType)

    def test(self, phase: Phase, result: type[Result]) -> Result:
        container, is_online = self._container, self._settings.test_network
        if self._containers.gpu_flags or not is_online:
            container = self._containers.copy(container, online=is_online)
        return self._containers.drive(container, [phase], result)

    def measure(self, plan: ApplicationPlan, sealed_inputs: Path) -> ApplicationFacts:
        plan.save(self._toolbox)
        containers, online = self._containers, self._new_container()
        with self._downloading():
            containers.drive(online, ["install-application"], NoneType)
        sealed = containers.copy(online)
        containers.copy_in(sealed, {self._workspace.sealed_inputs: sealed_inputs})
        return containers.drive(sealed, ["measure-application"], ApplicationFacts)

    def _new_container(self) -> str:
        """For a job that builds nothing: one that is online, with the toolbox and the source."""
        container, workspace = self._containers.create(self._image, online=True), self._workspace
        folders = {workspace.toolbox: self._toolbox, workspace.project: self._package / "source"}
        self._containers.copy_in(container, folders)
        return container

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        """Adds to a failure that the index or the proxy is out of reach, if that is known."""
        try:
            yield
        except BuildError as error:
            if self._start.unreachable and error.stage in ("prepare", "verify"):
                error.cause += f"\n{self._start.unreachable}"
            raise

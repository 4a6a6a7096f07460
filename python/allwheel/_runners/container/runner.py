"""Runs the driver through cibuildwheel in a manylinux image, and the tests in a copy of that container."""

import configparser
import json
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from types import NoneType
from typing import Literal

from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan, BuildPlan, Phase, Workspace
from allwheel._errors import (
    AllwheelError,
    BuildError,
    CancelledError,
    ProjectImageError,
    UnavailableError,
)
from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, libc_minor_of
from allwheel._runners import process, pythons
from allwheel._runners.base import Request, Result
from allwheel._runners.container.job_containers import JobContainers
from allwheel._runners.container.network import JobNetwork, guard_network
from allwheel._runners.container.sealed import SealedContainer
from allwheel._runners.container.starting import try_container, try_gpu
from allwheel._runners.disk.caches import Folders, Images, Volumes
from allwheel._runners.disk.ledger import Ledger
from allwheel._runners.engine import Engine
from allwheel._runners.toolbox import (
    DRIVER,
    add_portable_copy,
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
_PYTHON_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONNOUSERSITE")
# Its temporary folder stays if it is killed, so that goes inside ours. TMPDIR would move a rootless Podman's state too.
_START_CIBUILDWHEEL = (
    "import runpy, sys, tempfile; tempfile.tempdir = sys.argv.pop(1); "
    "runpy.run_module('cibuildwheel', run_name='__main__')"
)
# As Docker and Podman say it. After any other failure, the image may be the operator's own.
_NO_SUCH_IMAGE = re.compile("no such image|image not known", re.IGNORECASE)
_SWEEP_SECONDS, _SWEEP_SECONDS_WHEN_STOPPED = 60, 10


class ContainerRunner:
    name: Literal["container"] = "container"
    is_isolated = True

    def __init__(self, settings: BuilderSettings, engine: Engine, owner: str) -> None:
        self.description = f"a container on {engine.name}"
        self._settings = settings
        self._engine = engine
        self._owner_label = f"allwheel.owner={owner or uuid.uuid4()}"
        self._ledger = Ledger(settings)
        self._folders = Folders(settings.cache_dir)
        self._images = Images(engine, self._ledger.owner)
        self._volumes = Volumes(engine, self._ledger.owner, labels=(self._owner_label,))

    def image_for(self, configuration: Configuration, arch: str) -> str:
        return resolve_image(self._settings.image_for(configuration, arch), arch)

    def libc_minor(self, configuration: Configuration, arch: str) -> int:
        return libc_minor_of(self._settings.image_for(configuration, arch))

    def inherited_variables(self) -> dict[str, str]:
        return {}

    def require_target(self, target: Target) -> None:
        pythons.require_known_to_cibuildwheel(target)

    @contextmanager
    def session(self, request: Request) -> Iterator["_ContainerSession"]:
        arch, project, monitor = request.target.arch, request.project_name, request.monitor
        image = self.image_for(request.configuration, arch)
        try:
            with ExitStack() as held:
                held.enter_context(self._ledger.using(self._images, image, monitor.check))
                if project:
                    held.enter_context(
                        self._ledger.using(self._volumes, Volumes.of(project), monitor.check)
                    )
                    held.enter_context(self._ledger.using(self._folders, project, monitor.check))
                    self._folders.make(project)
                session = held.enter_context(self._swept_session(request, image))
                self._volumes = replace(self._volumes, image=session.image_id)
                yield session
        finally:
            if project and monitor.cache_is_overfull:
                self._ledger.remove(self._volumes, Volumes.of(project))

    @contextmanager
    def _swept_session(self, request: Request, image: str) -> Iterator["_ContainerSession"]:
        label = f"allwheel.job={uuid.uuid4()}"
        sweeper = self._engine.start_sweeper(label)
        engine = replace(self._engine, check=request.monitor.check, sweeper=sweeper)
        seconds = _SWEEP_SECONDS
        try:
            yield _ContainerSession(
                self._settings,
                engine,
                [label, self._owner_label],
                request,
                image,
                self._ledger.owner,
            )
        except (CancelledError, KeyboardInterrupt, SystemExit):
            seconds = _SWEEP_SECONDS_WHEN_STOPPED
            raise
        finally:
            if not sweeper.sweep(seconds):
                listing = f"{engine.name} ps --all --filter=label={label}"
                note = (
                    f"The engine has not removed all that this job made yet. '{listing}' shows what"
                    " stays."
                )
                with suppress(AllwheelError):
                    request.monitor.emit("note", request.monitor.stage, text=note)

    def remove_leftovers(self) -> None:
        self._engine.start_sweeper(self._owner_label).sweep()

    def trim_caches(self) -> Iterator[str]:
        return self._ledger.trim([self._folders, self._volumes, self._images])


def resolve_image(name: str, arch: str) -> str:
    """A short name such as manylinux_2_28 means the official image that cibuildwheel pins."""
    pinned = configparser.ConfigParser(inline_comment_prefixes="#")
    pinned.read_string(
        (files("cibuildwheel") / "resources" / "pinned_docker_images.cfg").read_text()
    )
    return pinned.get(arch, name, fallback=name)


class _ContainerSession:
    root = "/allwheel"
    project_folder = "/project"

    def __init__(
        self,
        settings: BuilderSettings,
        engine: Engine,
        labels: list[str],
        request: Request,
        image: str,
        cache_owner: str,
    ) -> None:
        self.cache_folder = "/allwheel-cache" if request.project_name else ""
        self._settings = settings
        self._engine = engine
        self._request = request
        self._target = request.target
        self._labels = labels
        self._folder = request.workdir / "cibuildwheel"
        self._package = self._folder / "project" / _PACKAGE
        self._container = ""
        self._image = image
        self.image: str | None = self._image
        self.image_id = self._fetch_image(Images(engine, cache_owner))
        self._volumes = Volumes(engine, cache_owner, self.image_id, tuple(labels))
        flags = [
            *(f"--label={label}" for label in labels),
            f"--platform={self._target.engine_platform}",
        ]
        started = try_container(engine, settings, self._image, flags, pythons.LIST_IN_IMAGE)
        self._pythons = started.output.split()
        pythons.require_in_image(self._target, self._image, self._pythons)
        self._unreachable = started.unreachable
        if self._unreachable:
            request.monitor.emit("note", "prepare", text=self._unreachable)
        self._network = (
            JobNetwork()
            if started.shares_network
            else guard_network(engine, settings, self._image, flags)
        )
        if self._network.problem:
            request.monitor.emit("note", "prepare", text=self._network.warning)

    def _fetch_image(self, images: Images) -> str:
        engine, monitor, wanted = self._engine, self._request.monitor, self._target.engine_platform
        inspect = ("image", "inspect", "--format={{.Os}}/{{.Architecture}} {{.Id}}", self._image)
        before = engine.ask(*inspect)
        platform, _, image_id = before.stdout.strip().partition(" ")
        if platform == wanted:
            return image_id
        monitor.emit("note", "prepare", text=f"Pulling {self._image}")
        lines: list[str] = [""]
        pull = [engine.name, "pull", "--quiet", f"--platform={wanted}", self._image]
        variables = engine.variables(with_proxy=True)
        folder = self._request.workdir
        process.stream(
            pull,
            lines.append,
            monitor.check,
            variables=variables,
            folder=folder,
            sweeper=engine.sweeper,
        )
        platform, _, image_id = engine.ask(*inspect).stdout.strip().partition(" ")
        if image_id and _NO_SUCH_IMAGE.search(before.stderr):
            images.label(self._image)
        if platform != wanted:
            configuration = self._request.configuration
            is_projects = configuration.cibuildwheel_image and not (
                configuration.options.image or self._settings.image
            )
            raise (ProjectImageError if is_projects else UnavailableError)(
                f"Cannot get the image {self._image} for {wanted}: {monitor.redact(lines[-1])}\nSet"
                " ALLWHEEL_IMAGE to an image that this machine has (docker/make-standin-image.sh"
                " makes one without a registry), or use --runner host."
            )
        return image_id

    def stage(self, source: Path, workspace: Workspace) -> None:
        self._workspace = workspace
        self._containers = JobContainers(
            self._settings,
            self._engine,
            self._labels,
            self._request,
            workspace,
            self._network.holder,
        )
        self._request.monitor.limit_disk(lambda: self._containers.disk_use(self._volumes))
        if self._request.project_name:
            self._volumes.make(Volumes.of(self._request.project_name))
        if gpu := self._containers.gpu_arguments:
            try_gpu(self._engine, self._image, [*self._containers.arguments(online=False), *gpu])
        toolbox = self._package / "toolbox"
        write_toolbox(toolbox, workspace.arch, self._settings)
        shutil.move(source, self._package / "source")
        shutil.copy(DRIVER / "backend.py", self._package)
        places = {
            "toolbox": workspace.toolbox,
            "project": workspace.project,
            "handover": workspace.handover,
        }
        (self._package / "places.json").write_text(
            json.dumps({**places, "result": _HANDOVER_NAME}, default=str)
        )
        (self._package / "pyproject.toml").write_text(_PACKAGE_PYPROJECT)
        tools = {
            f"qemu-{workspace.arch}": find_qemu(workspace.arch),
            "ccache": self.cache_folder and shutil.which("ccache"),
        }
        for name, program in tools.items():
            if program:
                add_portable_copy(toolbox, workspace.toolbox, name, program)

    def build(self, plan: BuildPlan, sealed_inputs: Path, published: Path | None) -> Path:
        pythons.require_cibuildwheels_own(self._image, self._pythons)
        plan.save(self._package / "toolbox")
        if published:
            shutil.copy(published, self._package / "toolbox")
        output = self._folder / "output"
        engine = {"name": self._engine.name, "disable-host-mount": True}
        config = {
            # It replaces the project's whole configuration, of which many keys would act outside the container.
            "audit-command": "",
            "repair-wheel-command": "",
            "dependency-versions": "latest",
            "build-frontend": "build; args: --no-isolation",
            self._target.image_key: self._image,
            **{f"container-engine.{key}": value for key, value in engine.items()},
            "container-engine.create-args": self._containers.arguments(online=True),
        }
        config_file = self._folder / "config.toml"
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items()
        )
        config_file.write_text("[tool.cibuildwheel]\n" + "".join(lines))
        command = [
            sys.executable,
            "-P",
            "-u",
            "-c",
            _START_CIBUILDWHEEL,
            str(self._folder),
            _PACKAGE,
        ]
        command += [
            f"--config-file={config_file}",
            f"--only={self._target.identifier}",
            f"--output-dir={output}",
        ]
        variables = {
            "CIBW_DEBUG_KEEP_CONTAINER": "1",
            "CIBW_CACHE_PATH": str(self._folder / "cache"),
        }
        variables |= {name: os.environ[name] for name in _PYTHON_VARIABLES if name in os.environ}
        sealed = SealedContainer(self._containers, sealed_inputs, self._folder)
        with self._downloading():
            self._request.monitor.drive(
                command,
                NoneType,
                variables={**self._engine.variables(), **variables},
                folder=self._package.parent,
                sweeper=self._engine.sweeper,
                watchdog=lambda: self._limit_size(output),
                on_task=sealed.run_task,
            )
        sealed.remove()
        self._limit_size(output)
        self._container = self._containers.only_one()
        handover = output / _HANDOVER_NAME
        if handover.is_symlink() or not handover.is_file():
            raise BuildError(
                "the container gave back a link or a device in place of its result.",
                stage="assemble",
            )
        return handover

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        try:
            yield
        except BuildError as error:
            if self._unreachable and error.stage in ("prepare", "verify"):
                error.cause += f"\n{self._unreachable}"
            raise

    def _limit_size(self, output: Path) -> None:
        total = 0
        for path in output.rglob("*"):
            with suppress(OSError):
                status = path.lstat()
                total += status.st_size if stat.S_ISREG(status.st_mode) else 4096
        if total > self._settings.wheel_limit:
            raise BuildError(
                f"the build's output is larger than {self._settings.wheel_limit.human_readable()}. "
                "Build fewer levels, or have the operator raise ALLWHEEL_WHEEL_LIMIT.",
                stage="assemble",
            )

    def measure(self, plan: ApplicationPlan, sealed_inputs: Path) -> ApplicationFacts:
        toolbox, containers = self._package / "toolbox", self._containers
        plan.save(toolbox)
        online = containers.create(self._image, online=True)
        folders = {
            str(self._workspace.toolbox): toolbox,
            self.project_folder: self._package / "source",
        }
        self._engine.copy_in(online, folders, self._folder)
        with self._downloading():
            containers.drive(online, ["install-application"], NoneType)
        sealed = containers.offline_copy(online)
        self._engine.copy_in(
            sealed, {str(self._workspace.sealed_inputs): sealed_inputs}, self._folder
        )
        return containers.drive(sealed, ["measure-application"], ApplicationFacts)

    def set_up_tests(self, inbox: Path) -> None:
        """The build's own container goes on, so the tests have what before-all installed."""
        phases: list[Phase] = ["set-up-tests"]
        folders = {str(self._workspace.inbox): inbox}
        if not self._container:
            self._container = self._containers.create(self._image, online=True)
            folders[str(self._workspace.toolbox)] = self._package / "toolbox"
            folders[self.project_folder] = self._package / "source"
            phases.insert(0, "before-all")
        self._engine.copy_in(self._container, folders, self._folder)
        with self._downloading():
            self._containers.drive(self._container, phases, NoneType)

    def test(self, phase: Phase, result: type[Result]) -> Result:
        is_online = self._settings.test_network
        if is_online and not self._containers.gpu_arguments:
            return self._containers.drive(self._container, [phase], result)
        return self._containers.drive(
            self._containers.copy(self._container, online=is_online), [phase], result
        )

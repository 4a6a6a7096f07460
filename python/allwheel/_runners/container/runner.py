"""The runner that builds and tests in a manylinux image, on Docker or Podman."""

import configparser
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from typing import Literal

from allwheel._errors import (
    AllwheelError,
    CancelledError,
    ProjectImageError,
    UnavailableError,
)
from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, libc_minor_of
from allwheel._runners import process, pythons
from allwheel._runners.base import Request
from allwheel._runners.container.session import ContainerSession
from allwheel._runners.disk.caches import Folders, Images, Volumes
from allwheel._runners.disk.manager import CacheManager
from allwheel._runners.engine import Engine

# As Docker and Podman say it. After any other failure, the image may be the operator's own.
_NO_SUCH_IMAGE = re.compile("no such image|image not known", re.IGNORECASE)
_SWEEP_SECONDS, _SWEEP_SECONDS_WHEN_STOPPED = 60, 10


class ContainerRunner:
    """A `Runner` whose jobs leave nothing behind but the image and the project's cache."""

    name: Literal["container"] = "container"
    is_isolated = True

    def __init__(self, settings: BuilderSettings, engine: Engine, owner: str) -> None:
        self.description = f"a container on {engine.name}"
        self._settings = settings
        self._owner_label = f"allwheel.owner={owner or uuid.uuid4()}"
        self._engine = replace(engine, labels=(self._owner_label,))
        self._caches = CacheManager(settings)
        self._folders = Folders(settings.cache_dir)
        self._images = Images(self._engine, self._caches.owner)
        self._volumes = Volumes(self._engine, self._caches.owner)

    def image_for(self, configuration: Configuration, arch: str) -> str:
        return resolve_image(self._settings.image_for(configuration, arch), arch)

    def libc_minor(self, configuration: Configuration, arch: str) -> int:
        return libc_minor_of(self._settings.image_for(configuration, arch))

    def inherited_variables(self) -> dict[str, str]:
        return {}

    def require_target(self, target: Target) -> None:
        pythons.require_known_to_cibuildwheel(target)

    @contextmanager
    def session(self, request: Request) -> Iterator[ContainerSession]:
        project, monitor = request.project_name, request.monitor
        image = self.image_for(request.configuration, request.target.arch)
        with ExitStack() as held:
            held.enter_context(self._caches.using(self._images, image, monitor.check))
            if project:
                held.enter_context(
                    self._caches.filling(self._volumes, Volumes.of(project), monitor)
                )
                held.enter_context(self._caches.using(self._folders, project, monitor.check))
                self._folders.make(project)
            engine = held.enter_context(self._job_engine(request))
            image_id = self._fetch_image(engine, request, image)
            volumes = Volumes(engine, self._caches.owner, image_id)
            session = ContainerSession(self._settings, request, image, volumes)
            # This image starts, so `trim_caches` can measure volumes in it.
            self._volumes = replace(self._volumes, image=image_id)
            yield session

    @contextmanager
    def _job_engine(self, request: Request) -> Iterator[Engine]:
        """All that it makes is removed at the end."""
        monitor, seconds = request.monitor, _SWEEP_SECONDS
        engine = self._engine.for_job(check=monitor.check, platform=request.target.engine_platform)
        try:
            yield engine
        except (CancelledError, KeyboardInterrupt, SystemExit):
            seconds = _SWEEP_SECONDS_WHEN_STOPPED
            raise
        finally:
            if not engine.sweep(seconds):
                with suppress(AllwheelError):
                    monitor.note(
                        "The engine has not removed all that this job made yet. "
                        f"'{engine.name} ps --all --filter=label={engine.labels[0]}' "
                        "shows what stays."
                    )

    def _fetch_image(self, engine: Engine, request: Request, image: str) -> str:
        """Pulls it unless this machine has it for the job's platform. Returns its id."""
        monitor = request.monitor
        inspect = ("image", "inspect", "--format={{.Os}}/{{.Architecture}} {{.Id}}", image)
        before = engine.ask(*inspect)
        platform, _, image_id = before.stdout.strip().partition(" ")
        if platform == engine.platform:
            return image_id
        monitor.note(f"Pulling {image}")
        lines = [""]
        process.stream(
            [engine.name, "pull", "--quiet", f"--platform={engine.platform}", image],
            lines.append,
            monitor.check,
            # Podman passes its own proxy into containers, so only a pull gets it.
            variables=engine.variables | process.variables_matching("(?i)(https?|no)_proxy"),
            folder=request.workdir,
            sweeper=engine.sweeper,
        )
        platform, _, image_id = engine.ask(*inspect).stdout.strip().partition(" ")
        if image_id and _NO_SUCH_IMAGE.search(before.stderr):
            self._images.label(image)
        if platform != engine.platform:
            named = request.configuration.options.image or self._settings.image
            is_projects = request.configuration.cibuildwheel_image and not named
            raise (ProjectImageError if is_projects else UnavailableError)(
                f"Cannot get the image {image} for {engine.platform}: {monitor.redact(lines[-1])}\n"
                "Set ALLWHEEL_IMAGE to an image that this machine has "
                "(docker/make-standin-image.sh makes one without a registry), or use --runner host."
            )
        return image_id

    def remove_leftovers(self) -> None:
        self._engine.start_sweeper(self._owner_label).sweep()

    def trim_caches(self) -> Iterator[str]:
        return self._caches.trim([self._folders, self._volumes, self._images])


def resolve_image(name: str, arch: str) -> str:
    """A short name such as manylinux_2_28 means the official image that cibuildwheel pins."""
    pinned = configparser.ConfigParser(inline_comment_prefixes="#")
    pinned.read_string(
        (files("cibuildwheel") / "resources" / "pinned_docker_images.cfg").read_text()
    )
    return pinned.get(arch, name, fallback=name)

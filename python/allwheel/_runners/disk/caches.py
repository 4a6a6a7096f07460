"""The three kinds of cache: a project's as a folder or as a volume, and pulled images."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from allwheel._errors import UnavailableError
from allwheel._runners.disk.disk_usage import bytes_in
from allwheel._runners.engine import Engine

WORK_PREFIX = "work-"
_LABEL_FILE = "made-by-allwheel"
_OUR_NAMES = re.compile(rf"ccache|builds|imports|{WORK_PREFIX}\d+(\.lock)?")
_VOLUME_PREFIX = "allwheel-cache-"


def remove_tree(folder: Path) -> None:
    """Also where a build has left folders read-only, as Go's module cache does."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                with suppress(OSError):
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


class Folders:
    """Projects' caches on this machine, by project name. A file in each marks it as ours."""

    title = "cache folder"
    holds_project_caches = True

    def __init__(self, cache_dir: Path) -> None:
        self._projects = cache_dir.resolve() / "projects"

    def make(self, project: str) -> Path:
        """The cache folder may be one that has a person's own projects."""
        folder = self._projects / project
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if all(_OUR_NAMES.fullmatch(path.name) for path in folder.iterdir()):
                (folder / _LABEL_FILE).touch()
        return folder

    def labelled(self, recorded: Sequence[str]) -> list[str]:
        folders = (label.parent for label in self._projects.glob(f"*/{_LABEL_FILE}"))
        return [folder.name for folder in folders if not folder.is_symlink()]

    def size(self, name: str) -> int:
        return bytes_in(self._projects / name)

    def remove(self, name: str) -> bool:
        folder = self._projects / name
        remove_tree(folder)
        if stays := folder.exists():
            (folder / _LABEL_FILE).touch()
        return not stays


@dataclass(frozen=True)
class Volumes:
    """Projects' caches in an engine, by volume name."""

    engine: Engine
    owner: str
    image: str = ""
    """A volume's size is known only inside a container, which needs an image."""
    holds_project_caches = True

    @property
    def title(self) -> str:
        return f"{self.engine.name} volume"

    @staticmethod
    def of(project: str) -> str:
        return f"{_VOLUME_PREFIX}{project}"

    def make(self, project: str) -> str:
        name = self.of(project)
        # If it is there already, Podman fails and Docker does nothing.
        self.engine.ask("volume", "create", f"--label=allwheel.cache={self.owner}", name)
        return name

    def labelled(self, recorded: Sequence[str]) -> list[str]:
        names = self.engine.do(
            "volume", "ls", "--quiet", f"--filter=label=allwheel.cache={self.owner}"
        ).split()
        return [name for name in names if name.startswith(_VOLUME_PREFIX)]

    def size(self, name: str) -> int:
        if not self.image:
            raise UnavailableError("no job has brought an image to measure it in.")
        flags = ("--rm", "--network=none", "--log-driver=none", f"--volume={name}:/cache:ro")
        # du fails if a file goes while it reads, and still prints the sum.
        said = self.engine.do(
            "run", *flags, self.image, "/bin/sh", "-c", "du -sk /cache 2>/dev/null; exit 0"
        )
        if not (found := re.search(r"(\d+)\s+/cache$", said)):
            raise UnavailableError(f"du does not work in the image {self.image}.")
        return int(found[1]) * 1024

    def remove(self, name: str) -> bool:
        # Without --force, the engine keeps a volume that any container has.
        return not self.engine.ask("volume", "rm", name).returncode


@dataclass(frozen=True)
class Images:
    """The images that jobs pulled. One cannot take a label, so it gets a second name."""

    engine: Engine
    owner: str
    holds_project_caches = False

    @property
    def title(self) -> str:
        return f"{self.engine.name} image"

    def label(self, name: str) -> None:
        """For one that this machine did not have before we pulled it."""
        # An earlier image of that name would be left with none.
        self.engine.ask("rmi", self._label_of(name))
        self.engine.ask("tag", name, self._label_of(name))

    def labelled(self, recorded: Sequence[str]) -> list[str]:
        names = self.engine.do("images", "--format={{.Repository}}:{{.Tag}}").split()
        return [name for name in recorded if self._label_of(name) in names]

    def size(self, name: str) -> int:
        return int(self._inspect(self._label_of(name), "Size"))

    def remove(self, name: str) -> bool:
        """By name and without --force, so an image stays that somebody has named otherwise."""
        label = self._label_of(name)
        image_id = self._inspect(label, "Id")
        if self.engine.do("ps", "--all", "--quiet", f"--filter=ancestor={image_id}"):
            return False
        still_names_it = (
            self.engine.ask("image", "inspect", "--format={{.Id}}", name).stdout.strip() == image_id
        )
        if self.engine.ask("rmi", label).returncode:
            return False
        if still_names_it and self.engine.ask("rmi", name).returncode:
            self.engine.ask("tag", image_id, label)
            return False
        return True

    def _inspect(self, name: str, field: str) -> str:
        return self.engine.do("image", "inspect", f"--format={{{{.{field}}}}}", name)

    def _label_of(self, name: str) -> str:
        digest = hashlib.sha256(name.encode()).hexdigest()
        return f"localhost/allwheel-pulled-{self.owner}:{digest[:12]}"

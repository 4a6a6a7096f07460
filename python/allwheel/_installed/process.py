"""What /proc tells of a running process. It is neither stopped nor changed."""

import os
import re
from pathlib import Path, PurePosixPath

from allwheel._errors import InputError

_DELETED = " (deleted)"


class Process:
    """A running process. Its paths are as we can open them, even if it is in a container."""

    def __init__(self, pid: int) -> None:
        self._proc = Path(f"/proc/{pid}")
        self._root = self._proc / "root"
        try:
            maps, variables, command = (
                os.fsdecode((self._proc / name).read_bytes())
                for name in ("maps", "environ", "cmdline")
            )
        except (FileNotFoundError, ProcessLookupError):
            raise InputError(
                f"There is no process {pid}. Find its number with 'pgrep -af python'."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot read process {pid}: {error.strerror}. Run this as its user, or as root."
            ) from None
        self.variables = dict(each.partition("=")[::2] for each in variables.split("\0"))
        """Those that it started with."""
        self._program = command.partition("\0")[0]
        self.loaded: set[Path] = set()
        """The files that it has mapped."""
        self.deleted: set[Path] = set()
        """Mapped files that have since been removed or replaced."""
        for name in re.findall(r"(?m)^[0-9a-f]+-[^/\n]* /(.*)$", maps):
            if name.endswith(_DELETED):
                self.deleted.add(self._root / name.removesuffix(_DELETED))
            else:
                self.loaded.add(self._root / name)

    def folders(self) -> list[Path]:
        """Where its packages may be: in its virtual environment, and above its loaded files."""
        mapped = sorted(self.loaded | self.deleted)
        above = [
            each for file in mapped for each in file.parents if each.is_relative_to(self._root)
        ]
        return list(dict.fromkeys([*self._environment_folders(), *above]))

    def _environment_folders(self) -> list[Path]:
        """Its site-packages, by its program's path. That is another user's, so it is not run."""
        places = self.variables.get("PATH", "").split(":") if "/" not in self._program else [""]
        programs = (
            self._here(PurePosixPath(place, self._program)) for place in places if self._program
        )
        # A link's target would be looked up outside the process's container.
        prefixes = [program.parent.parent for program in programs if os.path.lexists(program)][:1]
        prefixes += map(self._here, filter(None, [self.variables.get("VIRTUAL_ENV")]))
        for prefix in prefixes:
            if found := sorted(prefix.glob("lib/python3*/site-packages")):
                return found
        return []

    def _here(self, path: str | PurePosixPath) -> Path:
        """One of its paths, as we can open it."""
        return self._root / os.path.normpath((self._proc / "cwd").readlink() / path).lstrip("/")

    def python(self) -> str | None:
        """Its version of Python, by the names of its files."""
        versions = (
            re.search(r"python(3\.\d+)", file.name) for file in (*self.loaded, *self.deleted)
        )
        return next((found[1] for found in versions if found), None)

"""Adds advice to a failure: what the system lacked, and what ran that the user never wrote."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from allwheel._driver.protocol import NVCC, Event, failure_of
from allwheel._errors import BuildError
from allwheel._model.options import Configuration
from allwheel._model.system_packages import Need, known_name, provider_of, system_package
from allwheel._runners.monitor import Listener

# As compilers, linkers and build systems say it. Nothing but advice depends on these.
_COMPLAINTS: list[tuple[Need, re.Pattern[str]]] = [
    ("headers", re.compile(r"fatal error: '?([\w./+-]+)'?(?:: No such file| file not found)")),
    (
        "modules",
        re.compile(r"(?:No package|Package) '?([\w.+-]+)'?(?: found|,.* not found| was not found)"),
    ),
    ("modules", re.compile(r"Dependency \"([\w.+-]+)\" not found")),
    ("modules", re.compile(r"Could NOT find ([\w.+-]+)")),
    ("libraries", re.compile(r"(?:cannot find|unable to find library) -l([\w.+-]+)")),
    ("programs", re.compile(r"\b([\w-]{1,40}[_-]config|swig)\b.{0,30}(?:not found|No such file)")),
]
_NAMES_CUDA = re.compile(r"(?i)nvcc|cuda|\.cu\b")
_MOST_NOTED = 100
_INSTALL_NVCC = "Install the CUDA toolkit, with its nvcc on PATH"


class Adviser:
    """A listener that passes each event on, and remembers what the log says is missing."""

    def __init__(self, listener: Listener, configuration: Configuration, *, on_host: bool) -> None:
        self.configuration = configuration
        self._on_host = on_host
        self._listener = listener
        self._missing: dict[str, str | None] = {}
        """Each header, library or program that was not found, with its package if we know it."""

    def __call__(self, event: Event) -> None:
        if event.kind == "log" and len(self._missing) < _MOST_NOTED:
            for kind, pattern in _COMPLAINTS:
                if found := pattern.search(event.text):
                    needed = found[1]
                    namesake = None if kind == "headers" else known_name(needed)
                    self._missing.setdefault(needed, provider_of(kind, needed) or namesake)
        self._listener(event)

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Adds its advice to the cause of a BuildError in the block."""
        try:
            yield
        except BuildError as error:
            advice = [*self._origin(error), *self._what_to_install(error)]
            if error.stage in ("prepare", "compile"):
                advice += [*self._where_to_get_nvcc(error), " ".join(self._what_to_leave_out())]
            error.cause += "".join(f"\n{line}" for line in advice if line)
            raise

    def _origin(self, error: BuildError) -> Iterator[str]:
        """Where a failed command came from, if the user did not write it."""
        for key in self.configuration.inherited_commands:
            if error.code != failure_of(key):
                continue
            if not key.startswith("before-"):
                remedy = f". Give --{key} to replace it"
            elif self._on_host:
                remedy = (
                    ", and it ran on this machine. "
                    f"Use --runner container, or clear it with --{key} ''"
                )
            else:
                remedy = (
                    f". Clear it with --{key} '', "
                    "and name the libraries that it installs with --system-packages"
                )
            yield (
                f"This {key} comes from the project's cibuildwheel configuration, "
                f"which was written for a manylinux image{remedy}."
            )

    def _what_to_install(self, error: BuildError) -> Iterator[str]:
        asked = packages_asked_for(self.configuration)
        installed = set() if self._on_host else set(map(known_name, asked))
        # Once the project is built, only a requirement of its tests can have missed something.
        is_built = error.stage not in ("prepare", "compile", "audit")
        # A configure script looks for much that it can do without, so a name that we do not know
        # counts only near the end of the log.
        ending = f"{error.cause}\n{error.log_tail}"
        known, unknown = {}, ""
        for needed, package in self._missing.items():
            if is_built and needed not in error.log_tail:
                continue
            if package and package not in installed:
                known[needed] = package
            elif not package and (needed in ending or not error.log_tail):
                unknown = needed
        if known:
            names = list(dict.fromkeys(known.values()))
            flags = " ".join(f"--system-packages {name}" for name in dict.fromkeys(asked + names))
            remedy = "Add"
            if self._on_host:
                remedy = f"{host_advice(names)}, or use --runner container with"
            yield f"The build did not find {', '.join(known)}. {remedy} {flags}."
        elif unknown:
            remedy = "name that with --system-packages"
            if self._on_host:
                remedy = "install its development package"
            yield f"The build did not find {unknown}. If it belongs to a system library, {remedy}."

    def _where_to_get_nvcc(self, error: BuildError) -> Iterator[str]:
        if self._on_host:
            if NVCC in error.log_tail and not shutil.which(NVCC):
                yield f"{_INSTALL_NVCC}, or use --runner container."
        elif NVCC not in packages_asked_for(self.configuration) and _NAMES_CUDA.search(
            f"{error.cause} {error.log_tail}"
        ):
            yield "If the build needs nvcc and the image has none, give --system-packages nvcc."

    def _what_to_leave_out(self) -> Iterator[str]:
        """The project may build without what nobody asked for."""
        if recipe := self.configuration.applied_recipe:
            yield f"--no-recipe builds without the recipe {recipe.file}."
        if not self._on_host and (found := self.configuration.found_system_packages):
            yield f"--system-packages '' builds without installing {', '.join(found)}."


def packages_asked_for(configuration: Configuration) -> list[str]:
    """The system packages that the options name, and those that were found to be needed."""
    return [*configuration.options.system_packages, *configuration.found_system_packages]


def host_advice(names: Sequence[str]) -> str:
    """How to install these system packages on this machine: a sentence without its full stop."""
    if NVCC in names:
        others = [name for name in names if name != NVCC]
        return f"{_INSTALL_NVCC}. {host_advice(others)}" if others else _INSTALL_NVCC
    for command, family in (("apt-get", "apt"), ("dnf", "dnf"), ("yum", "dnf")):
        if shutil.which(command):
            packages = (
                system_package(name, required=True).choices[family][0][-1]
                if known_name(name)
                else name
                for name in names
            )
            return f"Run 'sudo {command} install {' '.join(packages)}'"
    return f"Install the development files of {', '.join(names)}"

"""Adds to a failure what the system lacked, and where a command or a flag that the user never wrote came from."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from allwheel._driver.protocol import NVCC, Event, Tuning, failure_of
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
        self.tuning: Tuning | None = None
        """Set once the wheel is built."""

    def __call__(self, event: Event) -> None:
        if event.kind == "log" and len(self._missing) < _MOST_NOTED:
            for kind, pattern in _COMPLAINTS:
                if found := pattern.search(event.text):
                    name = provider_of(kind, found[1]) or (
                        None if kind == "headers" else known_name(found[1])
                    )
                    self._missing.setdefault(found[1], name)
        self._listener(event)

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except BuildError as error:
            advice = [_origin(error, self.configuration, on_host=self._on_host)]
            if error.stage not in ("prepare", "compile", "audit"):
                # The project was built, so only a requirement of its tests can have missed something.
                self._missing = {
                    needed: name
                    for needed, name in self._missing.items()
                    if needed in error.log_tail
                }
            advice.append(self._what_to_install(error))
            if error.stage in ("prepare", "compile"):
                advice.append(self._where_to_get_nvcc(error))
                advice.append(_unasked(self.configuration, on_host=self._on_host))
            if self.tuning and self.tuning.gain:
                advice.append(
                    f"tune built this wheel with {'+'.join(self.tuning.shipped)}. --no-tune builds"
                    " without."
                )
            error.cause += "".join(f"\n{line}" for line in advice if line)
            raise

    def _where_to_get_nvcc(self, error: BuildError) -> str:
        if self._on_host:
            is_missed = NVCC in error.log_tail and not shutil.which(NVCC)
            return f"{_INSTALL_NVCC}, or use --runner container." if is_missed else ""
        asked = (
            *self.configuration.options.system_packages,
            *self.configuration.found_system_packages,
        )
        if NVCC not in asked and _NAMES_CUDA.search(f"{error.cause} {error.log_tail}"):
            return "If the build needs nvcc and the image has none, give --system-packages nvcc."
        return ""

    def _what_to_install(self, error: BuildError) -> str:
        configuration, on_host = self.configuration, self._on_host
        asked = [*configuration.options.system_packages, *configuration.found_system_packages]
        there = set() if on_host else set(map(known_name, asked))
        known = {
            needed: name for needed, name in self._missing.items() if name and name not in there
        }
        if known:
            names = list(dict.fromkeys(known.values()))
            flags = " ".join(
                f"--system-packages {name}" for name in dict.fromkeys([*asked, *names])
            )
            remedy = (
                f"{host_advice(names)}, or use --runner container with {flags}"
                if on_host
                else f"Add {flags}"
            )
            return f"The build did not find {', '.join(known)}. {remedy}."
        # A configure script looks for much that it can do without, so an unknown name counts only near the end.
        ending = f"{error.cause}\n{error.log_tail}" if error.log_tail else " ".join(self._missing)
        if unknown := [
            needed for needed, name in self._missing.items() if not name and needed in ending
        ]:
            remedy = (
                "install its development package" if on_host else "name that with --system-packages"
            )
            return (
                f"The build did not find {unknown[-1]}. If it belongs to a system library,"
                f" {remedy}."
            )
        return ""


def host_advice(names: list[str]) -> str:
    """The start of a sentence."""
    if NVCC in names:
        others = [name for name in names if name != NVCC]
        return f"{_INSTALL_NVCC}. {host_advice(others)}" if others else _INSTALL_NVCC
    family, command = _host_manager()
    if not family:
        return f"Install the development files of {', '.join(names)}"
    packages = (
        system_package(name, required=True).choices[family][0][-1]
        for name in names
        if known_name(name)
    )
    words = [*packages, *(name for name in names if not known_name(name))]
    return f"Run 'sudo {command} install {' '.join(words)}'"


@cache
def _host_manager() -> tuple[str, str]:
    managers = (("apt", "apt-get"), ("dnf", "dnf"), ("dnf", "yum"))
    return next((each for each in managers if shutil.which(each[1])), ("", ""))


def _unasked(configuration: Configuration, *, on_host: bool) -> str:
    """The project may build without what nobody asked for."""
    recipe, found = (
        configuration.applied_recipe,
        () if on_host else configuration.found_system_packages,
    )
    ways = [f"--no-recipe builds without the recipe {recipe.file}."] if recipe else []
    ways += [f"--system-packages '' builds without installing {', '.join(found)}."] if found else []
    return " ".join(ways)


def _origin(error: BuildError, configuration: Configuration, *, on_host: bool) -> str:
    key = next(
        (key for key in configuration.inherited_commands if error.code == failure_of(key)), None
    )
    if not key:
        return ""
    origin = (
        f"This {key} comes from the project's cibuildwheel configuration, which was written for a"
        " manylinux image"
    )
    if not key.startswith("before-"):
        return f"{origin}. Give --{key} to replace it."
    if on_host:
        return (
            f"{origin}, and it ran on this machine. Use --runner container, or clear it with"
            f" --{key} ''."
        )
    return (
        f"{origin}. Clear it with --{key} '', and name the libraries that it installs with"
        " --system-packages."
    )

"""Installs libraries and tools with the image's package manager. Plans for the host have none."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from .commands import Variables, must_run, output_of
from .environments import base_variables
from .output import StageError, Step
from .package_sources import set_up_package_sources
from .protocol import SystemPackage, Workspace

_ADVICE = (
    " Check that the container can reach its distribution's mirror, or use an image that has the"
    " packages."
)
_SEARCHED_FOLDERS = ("/usr/include", "/usr/local/include")


@dataclass(frozen=True)
class _Manager:
    """The commands of one package manager."""

    family: str
    installed: list[str]
    """Prints a line for each package: `installed`, its name and its version."""
    refresh: list[str]
    offered: list[str]
    """Prints the name of each package that can be installed."""
    install: list[str]


_RPM = ["rpm", "--query", "--all", "--queryformat", r"installed %{NAME} %{VERSION}-%{RELEASE}\n"]
_EVERY_NAME = ["repoquery", "--quiet", "--all", "--queryformat", "%{name}\n"]
# libstdc++ uses this header wherever it finds it, and then needs glibc 2.32. With a compiler for
# an older glibc, as the stand-in image has, the symbol gets no version, so auditwheel would give
# the wheel too old a tag.
_NO_NEWER_HEADER = "--option=Dpkg::Options::=--path-exclude=/usr/include/*/sys/single_threaded.h"
# A container that crashes is thrown away, so its files need not wait for the disk.
_DPKG_OPTIONS = [
    "--option=Dpkg::Options::=--force-unsafe-io",
    "--option=Dpkg::Use-Pty=0",
    _NO_NEWER_HEADER,
]
_MANAGERS = {
    "dnf": _Manager(
        "dnf",
        _RPM,
        ["dnf", "-y", "-q", "makecache"],
        ["dnf", *_EVERY_NAME],
        ["dnf", "-y", "-q", "install", "--setopt=install_weak_deps=False"],
    ),
    "yum": _Manager(
        "dnf", _RPM, ["yum", "-y", "-q", "makecache"], _EVERY_NAME, ["yum", "-y", "-q", "install"]
    ),
    "apt-get": _Manager(
        "apt",
        ["dpkg-query", "--show", r"--showformat=${db:Status-Status} ${Package} ${Version}\n"],
        ["apt-get", "-qq", "update"],
        ["apt-cache", "pkgnames"],
        ["apt-get", "-qq", "install", "--no-install-recommends", *_DPKG_OPTIONS],
    ),
}


def _manager() -> _Manager | None:
    return next((manager for program, manager in _MANAGERS.items() if shutil.which(program)), None)


def installed_versions() -> dict[str, str]:
    """Of every package in the image."""
    manager = _manager()
    rows = map(str.split, output_of(manager.installed, os.environ).splitlines() if manager else [])
    return {row[1]: row[2] for row in rows if row[2:] and row[0] == "installed"}


def install_system_packages(
    step: Step, workspace: Workspace, packages: Sequence[SystemPackage]
) -> list[str]:
    """Returns those that the image now has, as NAME=VERSION. Only a required one ends the job."""
    set_up_package_sources(workspace)
    variables = {**base_variables(workspace), "DEBIAN_FRONTEND": "noninteractive"}
    packages = [each for each in packages if each.required or not _has_module(each, variables)]
    if not packages:
        return []
    try:
        return _install(step, workspace, packages, variables)
    except StageError as error:
        if any(each.required for each in packages):
            raise
        step.say(
            "note", f"Going on without {', '.join(each.name for each in packages)}: {error.cause}"
        )
        return []


def _has_module(package: SystemPackage, variables: Variables) -> bool:
    """Whether the image has a build of its own, which the compiler finds with no flags.

    The official image has an SQLite under /opt/_internal, which only pkg-config sees.
    """
    if not package.module or not shutil.which("pkg-config"):
        return False
    return output_of(["pkg-config", "--variable=includedir", package.module], variables).startswith(
        _SEARCHED_FOLDERS
    )


def _install(
    step: Step,
    workspace: Workspace,
    packages: Sequence[SystemPackage],
    variables: Variables,
) -> list[str]:
    manager = _manager()
    if not manager:
        raise StageError(
            step,
            "system-packages needs dnf, yum or apt-get, and the image has none. Use before-all.",
        )
    present = installed_versions()
    names = {name for each in packages for name in _chosen(each, manager, set(present))}
    # An image that has them all needs no mirror.
    if not all(
        any(name in present for name in each.choices[manager.family][0]) for each in packages
    ):
        must_run(
            step,
            "reading the list of system packages",
            manager.refresh,
            variables,
            workspace.toolbox,
            _ADVICE,
        )
        offered = {*present, *output_of(manager.offered, variables).split()}
        for package in packages:
            names.update(_chosen(package, manager, offered) or _not_offered(step, package, manager))
    if missing := sorted(names - present.keys()):
        step.say("note", f"Installing in the container: {', '.join(missing)}.")
        must_run(
            step,
            "installing system packages",
            manager.install + missing,
            variables,
            workspace.toolbox,
            _ADVICE,
        )
    return sorted(
        f"{name}={version}" for name, version in installed_versions().items() if name in names
    )


def _chosen(package: SystemPackage, manager: _Manager, available: set[str]) -> list[str]:
    """Of each of the package's lists of names, the first that is available."""
    firsts = (
        next(filter(available.__contains__, choices), "")
        for choices in package.choices[manager.family]
    )
    return list(filter(None, firsts))


def _not_offered(step: Step, package: SystemPackage, manager: _Manager) -> list[str]:
    tried = " or ".join(
        dict.fromkeys(name for choices in package.choices[manager.family] for name in choices)
    )
    cause = f"the image's {manager.family} has no package {tried}."
    if package.required:
        advice = "Correct the name, check the image's mirror, or install it in before-all."
        raise StageError(step, f"system-packages names {package.name!r}, but {cause} {advice}")
    step.say("note", f"Going on without {package.name}: {cause}")
    return []

"""What one wheel is for. Whatever follows from the system or its C library is asked of this class."""

import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

DEFAULT_IMAGE = "manylinux_2_28"
_POLICIES = {("linux", "glibc"): "manylinux"}
_ENGINE_ARCHS = {"x86_64": "amd64", "aarch64": "arm64"}
_OLDEST_GLIBC = 17
# Installers prefer the newest tag, so without this one an ordinary manylinux_2_28 wheel would win over ours.
_USUAL_GLIBC = 28


def this_python() -> str:
    return f"3.{sys.version_info.minor}{'t' if 't' in getattr(sys, 'abiflags', '') else ''}"


def minor_of(python: str) -> int:
    return int(python.removesuffix("t").partition(".")[2])


def full_versions(python: str) -> tuple[str, str]:
    """The first and a late release of a Python: a project that needs 3.11.2 can be built for 3.11."""
    return f"3.{minor_of(python)}.0", f"3.{minor_of(python)}.99"


def allows(requires_python: SpecifierSet, python: str) -> bool:
    return any(version in requires_python for version in full_versions(python))


@dataclass(frozen=True)
class Target:
    python: str
    """Such as 3.12, or 3.14t for a free-threaded one."""
    arch: str
    system: Literal["linux"] = "linux"
    libc: Literal["glibc"] = "glibc"

    @property
    def _policy(self) -> str:
        return _POLICIES[self.system, self.libc]

    @property
    def _abi(self) -> str:
        return f"cp{self.python.replace('.', '')}"

    @property
    def is_emulated(self) -> bool:
        return self.arch != platform.machine()

    @property
    def identifier(self) -> str:
        """cibuildwheel's name for it."""
        return f"{self._abi}-{self._policy}_{self.arch}"

    @property
    def image_key(self) -> str:
        """cibuildwheel's option for its image."""
        return f"{self._policy}-{self.arch}-image"

    @property
    def engine_platform(self) -> str:
        return f"{self.system}/{_ENGINE_ARCHS[self.arch]}"

    @property
    def python_in_image(self) -> str:
        return f"/opt/python/{self._abi.removesuffix('t')}-{self._abi}/bin/python"

    @property
    def platform_tag(self) -> str:
        """With {} for the C library's minor version."""
        return f"{self._policy}_2_{{}}_{self.arch}"

    def platform_tags(self, libc_minor: int) -> str:
        """Those of a wheel that needs this version of the C library, as its file name joins them."""
        minors = sorted({max(libc_minor, floor) for floor in (_OLDEST_GLIBC, _USUAL_GLIBC)})
        return ".".join(map(self.platform_tag.format, minors))

    def has_platform_of(self, wheel_name: str) -> bool:
        platforms = wheel_name.removesuffix(".whl").rpartition("-")[2].split(".")
        return any(re.fullmatch(rf"({self._policy}\w+|{self.system})_{self.arch}", each) for each in platforms)

    def marker_environments(self) -> Iterator[dict[str, str]]:
        system = {"sys_platform": self.system, "platform_system": self.system.title(), "os_name": "posix"}
        cpython = {"implementation_name": "cpython", "platform_python_implementation": "CPython"}
        for full in full_versions(self.python):
            versions = {"python_version": full.rpartition(".")[0], "python_full_version": full}
            yield {**system, **cpython, **versions, "implementation_version": full, "platform_machine": self.arch}


def wheel_covers(filename: str, python: str) -> bool:
    """Whether a wheel built for an older Python also installs on `python`."""
    stable_abi = "abi3t" if python.endswith("t") else "abi3"
    return any(
        (tag.abi == stable_abi and int(tag.interpreter.removeprefix("cp3")) <= minor_of(python))
        or (tag.abi == "none" and tag.interpreter == "py3")
        for tag in parse_wheel_filename(filename)[3]
    )

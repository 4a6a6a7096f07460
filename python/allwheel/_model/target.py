"""What one wheel is for, and the versions of Python and glibc that wheels and images name."""

import platform
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

DEFAULT_IMAGE = "manylinux_2_28"
ANY_LIBC_MINOR = 99
_POLICIES = {("linux", "glibc"): "manylinux"}
_ENGINE_ARCHS = {"x86_64": "amd64", "aarch64": "arm64"}
_OLDEST_GLIBC = 17
# Installers prefer the newest tag, so without this one a manylinux_2_28 wheel would beat ours.
_USUAL_GLIBC = 28
_OLD_POLICIES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def this_python() -> str:
    return f"3.{sys.version_info.minor}{'t' if 't' in getattr(sys, 'abiflags', '') else ''}"


def this_libc_minor() -> int:
    """0 where the C library is not glibc."""
    name, version = platform.libc_ver()
    return int(version.split(".")[1]) if name == "glibc" else 0


def libc_minor_of(image: str) -> int:
    """The minor version of an image's glibc, by its name. By default, that of our usual image."""
    if match := re.search(r"manylinux_2_(\d{1,2})", image):
        return int(match[1])
    return next((minor for minor, policy in _OLD_POLICIES.items() if policy in image), _USUAL_GLIBC)


def libc_minor_needed(wheel_name: str) -> int | None:
    """The oldest glibc that a wheel's tags allow, but no older than we ever claim."""
    tags = wheel_name.rpartition("-")[2].split(".")
    return min(
        (max(libc_minor_of(tag), _OLDEST_GLIBC) for tag in tags if tag.startswith("manylinux")),
        default=None,
    )


def minor_of(python: str) -> int:
    return int(python.removesuffix("t").partition(".")[2])


def full_versions(python: str) -> tuple[str, str]:
    """A Python's first and a late release: a project that needs 3.11.2 can be built for 3.11."""
    return f"3.{minor_of(python)}.0", f"3.{minor_of(python)}.99"


def allows(requires_python: SpecifierSet, python: str) -> bool:
    return any(version in requires_python for version in full_versions(python))


@dataclass(frozen=True)
class Target:
    """A Python on a platform. Whatever follows from the system or its C library is asked here."""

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
        """Those of a wheel that needs this C library, as its file name joins them."""
        minors = sorted({max(libc_minor, floor) for floor in (_OLDEST_GLIBC, _USUAL_GLIBC)})
        return ".".join(map(self.platform_tag.format, minors))

    def has_platform_of(self, wheel_name: str) -> bool:
        platforms = wheel_name.removesuffix(".whl").rpartition("-")[2].split(".")
        return any(
            re.fullmatch(rf"({self._policy}\w+|{self.system})_{self.arch}", each)
            for each in platforms
        )

    def installable(self, wheel_names: Iterable[str], libc_minor: int) -> list[str]:
        """The manylinux wheels that install with this C library, in pip's order of preference."""
        compiled = (name for name in wheel_names if not name.endswith("-any.whl"))
        return self._ranked(compiled, _tag_ranks(self, libc_minor, None))

    def preferred(self, wheel_names: Iterable[str], *, by_uv: bool = False) -> list[str]:
        """Wheels of any kind that install with the newest C library, the preferred first."""
        # pip puts a plain linux tag before the manylinux ones, and uv puts it after them.
        return self._ranked(wheel_names, _tag_ranks(self, ANY_LIBC_MINOR, not by_uv))

    @staticmethod
    def _ranked(wheel_names: Iterable[str], ranks: dict[Tag, int]) -> list[str]:
        preference = {}
        for name in wheel_names:
            _, _, build_tag, own_tags = parse_wheel_filename(name)
            if fitting := [ranks[tag] for tag in own_tags if tag in ranks]:
                preference[name] = max(fitting), build_tag
        return sorted(preference, key=preference.__getitem__, reverse=True)

    def marker_environments(self) -> Iterator[dict[str, str]]:
        """The values of environment markers, for each of the Python's `full_versions`."""
        for full in full_versions(self.python):
            yield {
                "sys_platform": self.system,
                "platform_system": self.system.title(),
                "os_name": "posix",
                "platform_machine": self.arch,
                "implementation_name": "cpython",
                "platform_python_implementation": "CPython",
                "implementation_version": full,
                "python_version": self.python.removesuffix("t"),
                "python_full_version": full,
            }


@lru_cache(maxsize=32)
def _tag_ranks(target: Target, libc_minor: int, is_plain_first: bool | None) -> dict[Tag, int]:
    """The tags that install, the preferred highest. With None, a plain linux tag is left out."""
    platforms = []
    for minor in range(libc_minor, 4, -1):
        platforms.append(target.platform_tag.format(minor))
        if minor in _OLD_POLICIES:
            platforms.append(f"{_OLD_POLICIES[minor]}_{target.arch}")
    if is_plain_first is not None:
        platforms.insert(0 if is_plain_first else len(platforms), f"{target.system}_{target.arch}")
    version, abi = (3, minor_of(target.python)), target._abi
    tags = [
        *cpython_tags(version, [abi], platforms),
        *compatible_tags(version, abi.removesuffix("t"), platforms),
    ]
    return {tag: -place for place, tag in enumerate(tags)}


def wheel_covers(filename: str, python: str) -> bool:
    """Whether a wheel built for an older Python also installs on `python`."""
    stable_abi = "abi3t" if python.endswith("t") else "abi3"
    return any(
        (tag.abi == stable_abi and int(tag.interpreter.removeprefix("cp3")) <= minor_of(python))
        or (tag.abi == "none" and tag.interpreter == "py3")
        for tag in parse_wheel_filename(filename)[3]
    )

"""Names that the host and the driver must read alike: of options' values, projects and files."""

from __future__ import annotations

import re
from collections.abc import Sequence

PRIVATE_CONSTRAINTS = "private-names.txt"
"""In the toolbox: binds a farm's private names to its own wheels."""
FOLLOWED_PIP_VARIABLES = (
    *("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "PIP_PRE", "PIP_UPLOADED_PRIOR_TO"),
    *("PIP_NO_BINARY", "PIP_ONLY_BINARY", "PIP_NO_DEPS"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"),
    *("PIP_TRUSTED_HOST", "PIP_CERT", "PIP_CLIENT_CERT", "PIP_PROXY"),
)
"""The variables in `environment` that our installs follow. The host reports the others."""
LEVERS = (
    *("clang", "pgo", "lto", "local-binding", "O3", "unroll", "always-vectorise"),
    *("vector-256", "vector-512", "reorder-math"),
)
"""What `tune` can change in a build. The option tuning takes all but pgo, an option itself."""
WIDTHS = frozenset({"vector-256", "vector-512"})
NVCC = "nvcc"
"""The one system package that comes from the package index: distributions seldom have it."""
GPU_DRIVER_LIBRARIES = (
    *("libcuda.so.1", "libnvidia-ml.so.1", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4"),
    *("libnvcuvid.so.1", "libnvidia-encode.so.1", "libnvidia-opticalflow.so.1", "libnvoptix.so.1"),
)
"""They must match the machine's kernel module, so they are never copied into a wheel."""
ELF_EXECUTABLE, _ELF_SHARED = 2, 3
_ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


def is_loadable(header: bytes, arch: str) -> bool:
    """Whether a file's first 20 bytes show a program or a shared object of this architecture."""
    kind, machine = (int.from_bytes(header[start : start + 2], "little") for start in (16, 18))
    return (
        header.startswith(b"\x7fELF\x02")
        and machine == _ELF_MACHINES[arch]
        and kind in (ELF_EXECUTABLE, _ELF_SHARED)
    )


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short if they are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def name_of(requirement: str) -> str:
    """The normalised name of the project that a requirement asks for."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def installed_path(name: str) -> str:
    """Where a wheel's file lies below site-packages."""
    return re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", name)


def part_of(name: str) -> str:
    """A file's name without tags, hashes and versions, such as pkg/_b.so or libc.so."""
    name = installed_path(name)
    if module := re.fullmatch(r"(.+)\.(?:cpython-[^./]+|abi3t?)\.so", name):
        return f"{module[1]}.so"
    file = without_graft_hash(name.rpartition("/")[2])
    library = re.fullmatch(r"(lib.+?)(?:[.-]\d+(?:\.\d+)*)?\.so(?:\.\w+)*", file)
    return f"{library[1]}.so" if library else name


def is_grafted(name: str) -> bool:
    """Whether a wheel's file is a library that auditwheel copied in. Only its folder tells."""
    return ".libs/" in name


def without_graft_hash(name: str) -> str:
    """A library's file name as it was before auditwheel copied it into a wheel."""
    return re.sub(r"-[0-9a-f]{8}(?=[.-])", "", name)

"""The files that every kit project has: pyproject.toml, setup.py and a copy of the headers."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from allwheel._csrc import CSRC, CUDA_SUFFIX
from allwheel._errors import InputError

FIRST_VERSION = "0.1.0"
HEADERS = "include/allwheel"
CHECKSUMS = f"{HEADERS}/SHA256SUMS"
TEMPLATES = Path(__file__).with_name("templates")

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=70.1", "pybind11>=3,<4"]
build-backend = "setuptools.build_meta"
{external}
[project]
name = "{name}"
version = "{version}"
dependencies = {dependencies}
"""
_NEEDS_NVCC = """
[external]
build-requires = ["dep:virtual/compiler/cuda"]
"""


@dataclass(frozen=True)
class Setup:
    """What a project builds, and what its modules import. Paths are relative, with slashes."""

    modules: dict[str, list[str]]
    """Each module's sources."""
    include_dirs: list[str]
    dependencies: Sequence[str] = ()

    @property
    def has_cuda(self) -> bool:
        return any(
            source.endswith(CUDA_SUFFIX) for sources in self.modules.values() for source in sources
        )

    @property
    def text(self) -> str:
        """The text of setup.py. It holds a copy of `Nvcc`, so that it needs nothing of ours."""
        nvcc = with_newlines(Path(__file__).with_name("nvcc.py")).decode()
        parts = {
            "MODULES": ascii(self.modules),
            "INCLUDE_DIRS": ascii(self.include_dirs),
            "NVCC": nvcc.partition("\n\n\n")[2].rstrip(),
        }
        template = with_newlines(TEMPLATES / "setup.py.in").decode()
        return re.sub(r"@([A-Z_]+)@", lambda place: parts[place[1]], template)

    def files(self, name: str, version: str = FIRST_VERSION) -> dict[str, str]:
        """The text of pyproject.toml and setup.py, by name."""
        try:
            pyproject = _PYPROJECT.format(
                external=_NEEDS_NVCC if self.has_cuda else "",
                name=canonicalize_name(name, validate=True),
                version=Version(version),
                dependencies=json.dumps(self.dependencies),
            )
        except (InvalidName, InvalidVersion) as error:
            raise InputError(
                f"The name or version is not valid ({error}). Correct the option."
            ) from None
        return {"pyproject.toml": pyproject, "setup.py": self.text}


def header_copy() -> dict[str, bytes]:
    """The kit's headers by path in a project, with checksums that tell edited from old ones."""
    ours = CSRC / HEADERS
    files, checksums = {}, ""
    for name in sorted(path.relative_to(ours).as_posix() for path in ours.rglob("*.h")):
        files[f"{HEADERS}/{name}"] = text = with_newlines(ours / name)
        checksums += f"{hashlib.sha256(text).hexdigest()}  {name}\n"
    return {**files, CHECKSUMS: checksums.encode()}


def has_other_headers(project: Path) -> bool:
    """Whether a project has a copy of the kit that is not this Allwheel's."""
    listed = project / CHECKSUMS
    return listed.is_file() and with_newlines(listed) != header_copy()[CHECKSUMS]


def with_newlines(path: Path) -> bytes:
    """A file's contents with Unix line ends, since git may check it out with CRLF."""
    return path.read_bytes().replace(b"\r\n", b"\n")

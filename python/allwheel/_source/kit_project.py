"""What the starter, bare sources and a single file have in common: their packaging, and a copy of the kit's headers."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from allwheel._csrc import CSRC, CUDA_SUFFIX
from allwheel._errors import InputError

FIRST_VERSION = "0.1.0"
HEADERS = "include/allwheel"
CHECKSUMS = f"{HEADERS}/SHA256SUMS"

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
_NUMPY_HEADER = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*[<"]allwheel/numpy\.h', re.MULTILINE
)
_INCLUDES_WITHIN = 2**20


@dataclass(frozen=True)
class Setup:
    """What setup.py builds, and what those modules import. Paths are relative, with forward slashes."""

    modules: Mapping[str, Sequence[str]]
    include_dirs: Sequence[str]
    dependencies: Sequence[str] = ()

    @property
    def has_cuda(self) -> bool:
        return any(
            source.endswith(CUDA_SUFFIX) for sources in self.modules.values() for source in sources
        )

    @property
    def text(self) -> str:
        lists = {
            "MODULES": {name: list(sources) for name, sources in self.modules.items()},
            "INCLUDE_DIRS": list(self.include_dirs),
        }
        template, nvcc = (
            Path(__file__).with_name(name).read_text(encoding="utf-8")
            for name in ("kit_setup.py.in", "nvcc.py")
        )
        texts = {name: ascii(value) for name, value in lists.items()} | {
            "NVCC": nvcc.partition("\n\n\n")[2].rstrip()
        }
        return re.sub(r"@([A-Z_]+)@", lambda place: texts[place[1]], template)


def dependencies_of(files: Iterable[Path]) -> list[str]:
    """What these sources and headers need at run time: NumPy, for the kit's numpy.h."""
    for path in files:
        with path.open("rb") as file:
            if _NUMPY_HEADER.search(file.read(_INCLUDES_WITHIN)):
                return ["numpy"]
    return []


def pyproject_text(name: str, version: str, setup: Setup) -> str:
    try:
        return _PYPROJECT.format(
            external=_NEEDS_NVCC if setup.has_cuda else "",
            name=canonicalize_name(name, validate=True),
            version=Version(version),
            dependencies=json.dumps(setup.dependencies),
        )
    except (InvalidName, InvalidVersion) as error:
        raise InputError(
            f"The name or version is not valid ({error}). Correct the option."
        ) from None


def header_copy() -> dict[str, bytes]:
    """By path in a project. The checksums tell an edited header from an old one."""
    ours = CSRC / HEADERS
    headers = dict(
        sorted(
            (path.relative_to(ours).as_posix(), with_newlines(path)) for path in ours.rglob("*.h")
        )
    )
    checksums = "".join(
        f"{hashlib.sha256(text).hexdigest()}  {name}\n" for name, text in headers.items()
    )
    return {
        **{f"{HEADERS}/{name}": text for name, text in headers.items()},
        CHECKSUMS: checksums.encode(),
    }


def has_other_headers(project: Path) -> bool:
    """Whether it has a copy of the kit that is not this Allwheel's."""
    return (project / CHECKSUMS).is_file() and with_newlines(project / CHECKSUMS) != header_copy()[
        CHECKSUMS
    ]


def with_newlines(path: Path) -> bytes:
    """git may check a file out with CRLF."""
    return path.read_bytes().replace(b"\r\n", b"\n")

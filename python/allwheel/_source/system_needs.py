"""Finds the system libraries and toolchains that a project needs, where no option names them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

from allwheel._driver.protocol import NVCC, RustPlan
from allwheel._model.system_packages import NAME, known_name, provider_of, system_package
from allwheel._model.target import Target
from allwheel._text import text_of

_EXTERNAL_KEYS = ("build-requires", "host-requires", "build-host-requires", "dependencies")
# PEP 725 had pkg: and virtual: before it had dep:.
_DEPENDENCY = re.compile(r"(?:dep:|pkg:|(?=virtual:))(?P<kind>[\w.+-]+)[/:](?P<path>[^@?#]+).*")
_EVERY_IMAGE_HAS = {
    "compiler/c",
    "compiler/cpp",
    "compiler/cxx",
    "compiler/c++",
    "compiler/c-cpp",
    "python",
}
_VIRTUAL = {
    "compiler/rust": "rust",
    "compiler/cuda": NVCC,
    "compiler/fortran": "gfortran",
    "interface/blas": "openblas",
    "interface/lapack": "openblas",
}
_RUST_BACKEND = re.compile(r"(?i)\s*(maturin|setuptools[-_.]rust|milksnake)(?![\w.-])")
# Older projects require these in setup_requires.
_RUST_PLUGIN = re.compile(r"\b(setuptools[-_]rust|milksnake)\b")
_RUST_VERSION = re.compile(r"""(?m)^\s*rust-version\s*=\s*["'](\d{1,4}(?:\.\d{1,4}){0,2})["']""")


def external_packages(table: object, target: Target) -> tuple[list[str], dict[str, str]]:
    """The packages for PEP 725's `[external]`, and each entry that gives none, with the reason."""
    names, ignored = [], {}
    lists = table if isinstance(table, Mapping) else {}
    for entry in (entry for key in _EXTERNAL_KEYS for entry in _as_list(lists.get(key, []))):
        address, _, marker = str(entry).partition(";")
        name = _name_of(address.strip())
        try:
            if marker and not any(map(Marker(marker).evaluate, target.marker_environments())):
                continue
        except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
            name = None
        if name is None:
            ignored[f"{entry} in [external]"] = (
                "it gives no system package; if it is needed, use system-packages"
            )
        elif name:
            names.append(name)
    return names, ignored


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _name_of(address: str) -> str | None:
    """The package for one entry. Empty if it needs none, and None if we know of none."""
    found = _DEPENDENCY.fullmatch(address)
    if not found:
        return None
    kind, path = found["kind"], found["path"]
    if path in _EVERY_IMAGE_HAS:
        return ""
    if kind == "virtual":
        return _VIRTUAL.get(path)
    name = path.rpartition("/")[2]
    is_plain = kind == "generic" and re.fullmatch(NAME, name, re.ASCII)
    return known_name(name) or (name if is_plain else None)


def bundled_packages(must_contain: Iterable[str], arch: str) -> list[str]:
    """The system packages whose libraries the published wheel holds."""
    libraries = (re.fullmatch(rf"(?:{arch}:)?lib([^/]+)\.so", part) for part in must_contain)
    return list(filter(None, (provider_of("libraries", found[1]) for found in libraries if found)))


def rust_plan(root: Path, package: Path, build_requires: object) -> RustPlan | None:
    """The Rust toolchain to provide, if the build requires a tool that runs cargo.

    A crate alone is no such sign, since it may be another language's binding.
    """
    in_pyproject = any(_RUST_BACKEND.match(str(each)) for each in _as_list(build_requires))
    setup_files = (package / "setup.py", package / "setup.cfg")
    if not in_pyproject and not any(_RUST_PLUGIN.search(text_of(path)) for path in setup_files):
        return None
    manifests = (path for depth in range(4) for path in package.glob(f"{'*/' * depth}Cargo.toml"))
    versions = [found for path in manifests for found in _RUST_VERSION.findall(text_of(path))]
    pins = (
        folder / name
        for folder in (root, package)
        for name in ("rust-toolchain", "rust-toolchain.toml")
    )
    return RustPlan(
        package=system_package("rust", required=False),
        oldest=max(
            ([int(part) for part in version.split(".")] for version in versions), default=[]
        ),
        is_pinned=any(path.is_file() for path in pins),
    )

"""Keeps a project's last build for when nothing has changed, and holds its download cache to the limit."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..commands import output_of
from ..protocol import Plan
from ..shim.compile import SHIM_FOLDER

_COMPILERS = ("cc", "c++", "gcc", "clang", "gfortran", "rustc")


def place_of_build(plan: Plan, requirements: list[str], variables: Mapping[str, str]) -> Path | None:
    """Where a build from exactly these inputs is kept, if one may be."""
    if not plan.build_key or not plan.cache_folder:
        return None
    path = os.pathsep.join(each for each in os.get_exec_path(variables) if Path(each).name != SHIM_FOLDER)
    compilers = filter(None, (shutil.which(name, path=path) for name in _COMPILERS))
    files = [(compiler, Path(compiler).stat().st_mtime) for compiler in compilers]
    # rustup's launcher stays the same file when the compiler changes.
    rust = [output_of([name, "--version"], variables) for name, _ in files if name.endswith("rustc")]
    # Installing or upgrading a system library rewrites this file.
    libraries = [each.stat().st_mtime for each in Path("/etc").glob("ld.so.cache")]
    settings = {name: value for name, value in variables.items() if name != "HOSTNAME"}
    inputs = json.dumps([plan.build_key, requirements, files, rust, libraries, settings], sort_keys=True)
    return Path(plan.cache_folder, "builds", plan.identifier, f"{hashlib.sha256(inputs.encode()).hexdigest()}.zip")


def restore_build(plan: Plan, place: Path) -> bool:
    with suppress(FileNotFoundError):
        return plan.read_cache and bool(shutil.copyfile(place, plan.bundle))
    return False


def keep_build(plan: Plan, place: Path) -> None:
    shutil.rmtree(place.parent, ignore_errors=True)
    # Another job may be doing the same, and a cache that cannot be written is only slower.
    with suppress(OSError):
        if plan.bundle.stat().st_size <= plan.cache_limit // 4:
            place.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(plan.bundle, place.with_suffix(f".{os.urandom(4).hex()}"))).replace(place)


def trim_downloads(plan: Plan, uv: str, variables: Mapping[str, str]) -> None:
    if plan.cache_downloads:
        size = output_of(["du", "-sb", variables["UV_CACHE_DIR"]], variables).partition("\t")[0]
        if int(size or 0) > plan.cache_limit:
            output_of([uv, "cache", "clean"], variables)

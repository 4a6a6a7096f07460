"""Keeps a project's last handover for when nothing has changed, and holds its download cache to the limit."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..commands import output_of
from ..protocol import BuildPlan
from ..shim.compile import SHIM_FOLDER

_COMPILERS = ("cc", "c++", "gcc", "clang", "gfortran", "rustc")


def place_of_handover(plan: BuildPlan, requirements: list[str], variables: Mapping[str, str]) -> Path | None:
    """Where the handover of exactly these inputs is kept, if one may be."""
    if not plan.cache_key or not plan.workspace.cache_folder:
        return None
    path = os.pathsep.join(each for each in os.get_exec_path(variables) if Path(each).name != SHIM_FOLDER)
    compilers = filter(None, (shutil.which(name, path=path) for name in _COMPILERS))
    files = [(compiler, Path(compiler).stat().st_mtime) for compiler in compilers]
    # rustup's launcher stays the same file when the compiler changes.
    rust = [output_of([name, "--version"], variables) for name, _ in files if name.endswith("rustc")]
    # Installing or upgrading a system library rewrites this file.
    libraries = [each.stat().st_mtime for each in Path("/etc").glob("ld.so.cache")]
    settings = {name: value for name, value in variables.items() if name != "HOSTNAME"}
    inputs = json.dumps([plan.cache_key, requirements, files, rust, libraries, settings], sort_keys=True)
    return Path(
        plan.workspace.cache_folder,
        "builds",
        plan.workspace.identifier,
        f"{hashlib.sha256(inputs.encode()).hexdigest()}.zip",
    )


def restore_handover(plan: BuildPlan, place: Path) -> bool:
    with suppress(FileNotFoundError):
        return plan.read_cache and bool(shutil.copyfile(place, plan.workspace.handover))
    return False


def keep_handover(plan: BuildPlan, place: Path) -> None:
    shutil.rmtree(place.parent, ignore_errors=True)
    # Another job may be doing the same, and a cache that cannot be written is only slower.
    with suppress(OSError):
        if plan.workspace.handover.stat().st_size <= plan.workspace.cache_limit // 4:
            place.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(plan.workspace.handover, place.with_suffix(f".{os.urandom(4).hex()}"))).replace(place)


def trim_downloads(plan: BuildPlan, uv: str, variables: Mapping[str, str]) -> None:
    if plan.workspace.cache_downloads:
        size = output_of(["du", "-sb", variables["UV_CACHE_DIR"]], variables).partition("\t")[0]
        if int(size or 0) > plan.workspace.cache_limit:
            output_of([uv, "cache", "clean"], variables)

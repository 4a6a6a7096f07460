"""Finds or installs nvcc, and leads its host compiler to the shim."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from ..commands import Variables, output_of
from ..environments import Venv, first_on_path
from ..output import Step

_PACKAGES = (
    "nvidia-cuda-nvcc",
    "nvidia-nvvm",
    "nvidia-cuda-crt",
    "nvidia-cuda-cccl",
    "nvidia-cuda-runtime",
)
# Machine code from any 13.x runs on every driver for CUDA 13, but PTX from a later one does not.
_VERSION = "13.0"
_HOST_COMPILER_FLAG = re.compile(r"((?:-ccbin|--compiler-bindir)[= ]+)(\S+)")


def find_nvcc(variables: Variables) -> str | None:
    """The nvcc that builds would find, wherever they usually look."""
    homes = filter(
        None, (variables.get("CUDA_HOME"), variables.get("CUDA_PATH"), "/usr/local/cuda")
    )
    names = [
        *variables.get("CUDACXX", "").split()[:1],
        "nvcc",
        *(f"{home}/bin/nvcc" for home in homes),
    ]
    return next(
        filter(None, (shutil.which(name, path=variables.get("PATH")) for name in names)), None
    )


def nvcc_versions(programs: Iterable[str]) -> set[str]:
    answers = " ".join(output_of([program, "--version"], os.environ) for program in programs)
    return {f"nvcc {version}" for version in re.findall(r"\bV(\d[\d.]+)", answers)}


def install_toolkit(step: Step, venv: Venv, variables: Variables) -> tuple[Path, list[str]]:
    """Installs nvcc beside the environment. Returns its folder, and each NAME=VERSION."""
    target = venv.workspace.work / "cuda"
    step.say(
        "note",
        f"Installing NVIDIA's packages of nvcc {_VERSION} and the CUDA runtime in the container.",
    )
    venv.install(
        step,
        "nvcc",
        ["--target", str(target), *(f"{name}=={_VERSION}.*" for name in _PACKAGES)],
        variables,
    )
    home = next(target.glob("nvidia/*/bin/nvcc")).parents[1]
    # A wheel cannot hold the links by which builds find things in a toolkit.
    (home / "lib64").symlink_to("lib")
    for library in (home / "lib").glob("libcudart.so.*"):
        library.with_suffix("").symlink_to(library.name)
    names = (folder.stem.rpartition("-") for folder in sorted(target.glob("*.dist-info")))
    return home, [f"{name.replace('_', '-')}={version}" for name, _, version in names]


def with_toolkit(home: Path | None, variables: Variables) -> Variables:
    if not home:
        return variables
    # For a project that links the shared runtime, which auditwheel then copies in.
    searched = {
        name: os.pathsep.join(filter(None, [variables.get(name), str(home / "lib")]))
        for name in ("LIBRARY_PATH", "LD_LIBRARY_PATH")
    }
    return {
        **first_on_path(home / "bin", variables),
        **searched,
        "CUDA_HOME": str(home),
        "CUDA_PATH": str(home),
    }


def host_compiler_variables(variables: Variables, shimmed: Callable[[str], str]) -> Variables:
    """The variables that name nvcc's host compiler, with shims for it.

    nvcc takes gcc from PATH, where the shim is, unless these name another or one lies beside it.
    """

    def through_shim(choice: str) -> str:
        program = f"{choice}/g++" if os.sep in choice and Path(choice).is_dir() else choice
        return choice if (name := shimmed(program)) == program else name

    changed = {
        name: through_shim(variables[name])
        for name in ("CUDAHOSTCXX", "NVCC_CCBIN")
        if variables.get(name)
    }
    for name in variables.keys() & {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CUDAFLAGS"}:
        changed[name] = _HOST_COMPILER_FLAG.sub(
            lambda flag: flag[1] + through_shim(flag[2]), variables[name]
        )
    if nvcc := find_nvcc(variables):
        folder = Path(nvcc).resolve().parent
        if (folder / "nvcc.profile").exists() and (folder / "g++").exists():
            changed.setdefault("NVCC_CCBIN", through_shim(str(folder)))
    return changed

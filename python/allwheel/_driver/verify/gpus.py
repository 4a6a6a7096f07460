"""Which GPUs the tests can reach, and a way to test a binary that links to NVIDIA's driver where there is none."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ..commands import must_run, output_of
from ..elf import holds_any, read_elf
from ..output import Step, listed, report
from ..protocol import GPU_DRIVER_LIBRARIES, Finding
from .subject import Subject

# The prefix of each library's functions, and the status by which they say that there is no driver.
_STAND_INS = {"libcuda.so.1": ("cu", 34), "libnvidia-ml.so.1": ("nvml", 9)}


def reachable_gpus(variables: Mapping[str, str]) -> list[str]:
    """In a process of its own, since the driver's library starts threads and follows CUDA_VISIBLE_DEVICES."""
    answer = output_of(
        [sys.executable, "-IS", str(Path(__file__).with_name("gpu_probe.py"))], variables
    )
    return list(json.loads(answer.splitlines()[-1])) if answer.endswith("]\n") else []


def stand_in_for_driver(
    step: Step, subject: Subject, variables: Mapping[str, str]
) -> dict[str, str]:
    """Returns the variables for the tests."""
    site, folder = subject.testbed.venv.site_packages, subject.testbed.folder / "gpu-driver"
    files = {
        site / file: each.path
        for each in subject.binaries
        for file in (each.path, *each.variants.values())
    }
    binaries = filter(
        None, (read_elf(file, subject.plan.workspace.arch) for file in files if _names_driver(file))
    )
    linked = [elf for elf in binaries if set(elf.needed) & set(GPU_DRIVER_LIBRARIES)]
    if not linked:
        return dict(variables)
    needed = sorted({name for elf in linked for name in elf.needed if name in GPU_DRIVER_LIBRARIES})
    message = (
        f"These link to NVIDIA's driver ({', '.join(needed)}), so they load only where it is"
        " installed, as in an ordinary wheel:"
        f" {listed(sorted({files[elf.path] for elf in linked}))}. With the CUDA runtime alone, they"
        " would load anywhere."
    )
    missing = [name for name in needed if name in _STAND_INS and not _loads(name, variables)]
    compiler = shutil.which("cc") or shutil.which("gcc")
    if not missing or not compiler:
        report(Finding("needs-gpu-driver", "", message))
        return dict(variables)
    folder.mkdir(exist_ok=True)
    imports = sorted({name for elf in linked for name in elf.unversioned_imports})
    for library in missing:
        prefix, status = _STAND_INS[library]
        names = (
            name
            for name in imports
            if name.startswith(prefix) and name[len(prefix) :][:1].isupper()
        )
        source = folder / f"{library}.c"
        source.write_text("".join(f"int {name}(void) {{ return {status}; }}\n" for name in names))
        command = [
            compiler,
            "-shared",
            "-fPIC",
            "-nostdlib",
            f"-Wl,-soname,{library}",
            str(source),
            "-o",
            library,
        ]
        must_run(step, f"making a stand-in for {library}", command, variables, folder)
    path = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), str(folder)]))
    report(
        Finding("no-gpu-driver", "", f"{message} The tests had a stand-in, whose every call fails.")
    )
    return {**variables, "LD_LIBRARY_PATH": path}


def _names_driver(file: Path) -> bool:
    """Cheaper than readelf, since every wheel is looked at: the driver's API needs no .cu file."""
    return holds_any(file, map(str.encode, GPU_DRIVER_LIBRARIES))


def _loads(library: str, variables: Mapping[str, str]) -> bool:
    return bool(
        output_of(
            [sys.executable, "-ISc", f"import ctypes; print(ctypes.CDLL({library!r}))"], variables
        )
    )

"""The GPUs that the tests can reach, and a stand-in for NVIDIA's driver where there is none."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ..commands import must_run, output_of
from ..elf import holds_any, read_elf
from ..output import Step, report
from ..protocol import GPU_DRIVER_LIBRARIES, Finding, listed
from .wheel import WheelUnderTest

# The prefix of each library's functions, and the status by which they say that there is no driver.
_STAND_INS = {"libcuda.so.1": ("cu", 34), "libnvidia-ml.so.1": ("nvml", 9)}


def reachable_gpus(variables: Mapping[str, str]) -> list[str]:
    """Their names. A new process asks, since the driver starts threads and reads the variables."""
    script = Path(__file__).parent / "probes/gpu_probe.py"
    answer = output_of([sys.executable, "-IS", script], variables)
    return json.loads(answer.splitlines()[-1]) if answer.endswith("]\n") else []


def stand_in_for_driver(step: Step, wheel: WheelUnderTest) -> None:
    """Lets binaries that link to NVIDIA's driver load in the tests, with stubs if it is missing."""
    paths, libraries, imports = set(), set[str](), set[str]()
    for binary in wheel.binaries:
        for name in (binary.path, *binary.variants.values()):
            file = wheel.venv.site_packages / name
            # Every wheel is looked at, and a search for the name is cheaper than readelf.
            if not holds_any(file, map(str.encode, GPU_DRIVER_LIBRARIES)):
                continue
            elf = read_elf(file, wheel.workspace.arch)
            if elf and (needed := set(elf.needed).intersection(GPU_DRIVER_LIBRARIES)):
                paths.add(binary.path)
                libraries |= needed
                imports |= elf.unversioned_imports
    if not paths:
        return
    message = (
        f"These link to NVIDIA's driver ({', '.join(sorted(libraries))}), so they load only where "
        f"it is installed, as in an ordinary wheel: {listed(sorted(paths))}. "
        "With the CUDA runtime alone, they would load anywhere."
    )
    variables = wheel.environ
    missing = [name for name in libraries & _STAND_INS.keys() if not _loads(name, variables)]
    compiler = shutil.which("cc") or shutil.which("gcc")
    if not missing or not compiler:
        report(Finding("needs-gpu-driver", "", message))
        return
    folder = wheel.folder / "gpu-driver"
    folder.mkdir(exist_ok=True)
    for library in missing:
        prefix, status = _STAND_INS[library]
        stubs = (
            f"int {name}(void) {{ return {status}; }}\n"
            for name in imports
            if re.match(f"{prefix}[A-Z]", name)
        )
        (folder / "stubs.c").write_text("".join(stubs))
        flags = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{library}"]
        command = [compiler, *flags, "stubs.c", "-o", library]
        must_run(step, f"making a stand-in for {library}", command, variables, folder)
    search_path = [variables.get("LD_LIBRARY_PATH"), str(folder)]
    variables["LD_LIBRARY_PATH"] = ":".join(filter(None, search_path))
    message += " The tests had a stand-in, whose every call fails."
    report(Finding("no-gpu-driver", "", message))


def _loads(library: str, variables: Mapping[str, str]) -> bool:
    code = f"import ctypes; print(ctypes.CDLL({library!r}))"
    return bool(output_of([sys.executable, "-ISc", code], variables))

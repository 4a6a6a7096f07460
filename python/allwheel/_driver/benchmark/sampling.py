"""Finds which installed packages' compiled code takes a command's CPU time, with csrc/sampler."""

from __future__ import annotations

import bisect
import os
import re
import shutil
import struct
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import Distribution, distributions
from pathlib import Path

from ..commands import Variables, must_run
from ..output import StageError, Step
from ..protocol import name_of

_LIBRARY = "sampler.so"
_SAMPLE = struct.Struct("=QQ")
_CODE = re.compile(r"(?m)^([0-9a-f]+)-([0-9a-f]+) ..x. \S+ \S+ \S+ +(/.*)$")


class Sampler:
    """A preloaded library that notes where a process is, at intervals of its CPU time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def compile(self, step: Step, toolbox: Path, variables: Variables) -> None:
        compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
        if not compiler:
            raise StageError(
                step,
                "measuring an application needs a C compiler. Install one, or Docker or Podman.",
            )
        self._folder.mkdir(parents=True)
        source = str(toolbox / "sampler" / "sampler.c")
        command = [compiler, "-O2", "-shared", "-fPIC", "-pthread", source, "-ldl", "-o", _LIBRARY]
        must_run(step, "compiling the sampler", command, variables, self._folder)

    def added_to(self, variables: Variables) -> Variables:
        preloaded = f"{variables.get('LD_PRELOAD', '')} {self._folder / _LIBRARY}".lstrip()
        return {**variables, "LD_PRELOAD": preloaded, "_ALLWHEEL_SAMPLES": str(self._folder)}

    def by_file(self) -> Counter[str]:
        """The samples of all runs so far. Those in no known file are under the empty name."""
        counts: Counter[str] = Counter()
        for log in self._folder.glob("*.samples"):
            maps = log.with_suffix(".maps")
            lines = _CODE.findall(os.fsdecode(maps.read_bytes())) if maps.exists() else []
            ranges = [
                (0, 0, ""),
                *sorted((int(start, 16), int(end, 16), file) for start, end, file in lines),
            ]
            starts, data = [start for start, _, _ in ranges], log.read_bytes()
            whole = data[: len(data) - len(data) % _SAMPLE.size]
            for address, weight in _SAMPLE.iter_unpack(whole):
                _, end, file = ranges[bisect.bisect_right(starts, address) - 1]
                counts[file if address < end else ""] += weight
        return counts


def installed_in(site_packages: Path) -> dict[str, Distribution]:
    found = distributions(path=[str(site_packages)])
    return {name_of(each.metadata["Name"]): each for each in found}


def shares_of(by_file: Counter[str], installed: Mapping[str, Distribution]) -> dict[str, float]:
    """The part of all samples that lies in each package's files, where it is not zero."""
    names, total = {Path(file).name for file in by_file}, sum(by_file.values())
    shares = {}
    for name, distribution in installed.items():
        files = {
            os.path.realpath(file.locate())
            for file in distribution.files or ()
            if file.name in names
        }
        if count := sum(by_file[file] for file in files):
            shares[name] = count / total
    return shares

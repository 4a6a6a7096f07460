"""Each emulated x86 CPU has its level and no more, and its description says so."""

import os
import platform
import subprocess
import sys

import pytest

from allwheel._cpu.levels import levels_of
from allwheel._driver.verify.emulation import cpuinfo
from support.needs import need

LEVELS = levels_of("x86_64")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It emulates this machine's Python")
@pytest.mark.parametrize(
    "level", [level for level in LEVELS if level.qemu_cpu], ids=lambda level: level.name
)
def test_the_description_has_exactly_the_levels_features(level):
    command = [
        need("qemu-x86_64-static"),
        "-cpu",
        level.qemu_cpu,
        sys.executable,
        "-I",
        "-S",
        cpuinfo.__file__,
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    flags = [set(line.split()) for line in lines if line.startswith("flags")]
    known = {feature.cpuinfo for feature in LEVELS[-1].features}
    assert flags == [flags[0]] * os.cpu_count()
    assert flags[0] & known == {feature.cpuinfo for feature in level.features} - {""}

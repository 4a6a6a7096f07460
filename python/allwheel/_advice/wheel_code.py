"""What the machine code of a published wheel shows."""

import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from elftools.elf.elffile import ELFFile

from allwheel._cpu.instructions import CPU_CHECK
from allwheel._driver.protocol import is_grafted
from allwheel._wheel.audit import decoded_functions, executable_areas, has_cpu_check
from allwheel._wheel.binaries import read_binaries

WIDE_VECTORS = re.compile(r"AVX|SVE|DOTPROD")
"""Matches the features that give vector code more than an architecture's baseline has."""
# Mnemonics of x86 and of Arm.
_BASELINE_VECTORS = re.compile(r"mov[au]ps|movdq[au]|movs[sd]|pxor|fmov|movi")
_ARITHMETIC = re.compile(r"v?(mul[ps][sd]|pmul|pmadd)|fm(ul|la|add)|[su]?mlal?2?$")
# The compiler's own libraries come with a package's loops, and do not stand for them.
_RUNTIME = re.compile(r"/lib(i?g?omp|gfortran|quadmath|gcc|stdc\+\+|c\+\+|atomic|tbb)")
# Every server of the last fifteen years has the first two. A static libstdc++ brings the others.
_HARMLESS = {"SSE3", "SSSE3", CPU_CHECK, "RDRAND", "RDSEED"}
# A few hand-written functions take less.
_MUCH_CODE = 20_000


@dataclass
class WheelCode:
    """The code of a wheel's own binaries, or of one of them."""

    sizes: Counter[str] = field(default_factory=Counter)
    """In bytes: of `all` functions, and of those with `wide` vectors, with `baseline` vectors only
    and with `arithmetic`. `bundled` is the code of the libraries that auditwheel copied in."""
    features: set[str] = field(default_factory=set)
    """What its instructions need above the baseline."""
    can_choose: bool = False
    """Whether it checks the CPU, in a binary that an old CPU can run."""

    @classmethod
    def read(cls, wheel: zipfile.ZipFile, arch: str) -> Self:
        whole, names = cls(), wheel.namelist()
        own = [name for name in names if not is_grafted(name)]
        for _, binary in read_binaries(wheel, arch, partial(_code_of, arch), WheelCode(), own):
            whole.sizes += binary.sizes
            whole.features |= binary.features - _HARMLESS
            whole.can_choose |= binary.can_choose
        bundled = [name for name in names if is_grafted(name) and not _RUNTIME.search(name)]
        for _, size in read_binaries(wheel, arch, _code_size, 0, bundled):
            whole.sizes["bundled"] += size
        return whole


def _code_size(elf: ELFFile) -> int:
    return sum(size for _, _, size in executable_areas(elf))


def _code_of(arch: str, elf: ELFFile) -> WheelCode:
    sizes, features = Counter[str](), set[str]()
    for size, function in decoded_functions(elf, arch):
        features.update(function.first_use)
        sizes["all"] += size
        if any(map(WIDE_VECTORS.match, function.first_use)):
            sizes["wide"] += size
        elif any(map(_BASELINE_VECTORS.match, function.mnemonics)):
            sizes["baseline"] += size
        if any(map(_ARITHMETIC.match, function.mnemonics)):
            sizes["arithmetic"] += size
    # With -mavx on every file, even copies use AVX, and a check of the CPU protects nothing.
    is_wide_throughout = sizes["wide"] > max(_MUCH_CODE, 10 * sizes["baseline"])
    return WheelCode(sizes, features, has_cpu_check(elf, features) and not is_wide_throughout)

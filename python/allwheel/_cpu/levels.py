"""The table of CPU levels: the one source of compiler flags, run-time tests and emulated CPUs.

`load()` imports it, so its records are named tuples: dataclasses would take a quarter of a cached
load's time.
"""

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from allwheel._errors import InputError

# The words that csrc/forwarder/cpu.h reads, in its order.
LEAF1_ECX, LEAF7_EBX, LEAF7_ECX, EXTENDED1_ECX, XCR0 = range(5)
HWCAP, HWCAP2 = range(2)
# Many CPUs have these, though they are generations older than the level that includes them.
_OLDER_THAN_THEIR_LEVEL = {"PCLMULQDQ", "AES", "SHA", "GFNI", "VAES", "VPCLMULQDQ", "CRC32"}


class Feature(NamedTuple):
    """A CPU feature, by the name that each tool has for it."""

    name: str
    word: int
    """Where the CPU reports it, in the bits of `mask`."""
    mask: int
    cpuinfo: str = ""
    """Its name in /proc/cpuinfo. The kernel hides features whose registers it does not save."""
    flag: str = ""
    macros: tuple[str, ...] = ()
    """What a C compiler defines when it may use the feature."""
    rust: str = ""
    decoded: tuple[str, ...] = ()
    """The instruction decoder's names for it."""


class Level(NamedTuple):
    """A set of features that a wheel's binaries are compiled for."""

    name: str
    arch: str
    summary: str
    features: tuple[Feature, ...]
    """All that it needs, those of the levels below included."""
    march: str
    rust_cpu: str
    qemu_cpu: str | None
    """The oldest CPU with this level, if QEMU has one. check=off silences its notes on it."""
    qemu_extras: tuple[str, ...] = ()
    """What that CPU has beyond the level and QEMU cannot take away, by the audit's names."""

    def emulator_lacks(self, feature: str) -> bool:
        """Whether an instruction of this feature would fault on the level's emulated CPU."""
        return bool(self.qemu_cpu) and feature not in (
            *self.qemu_extras,
            *(each.name for each in self.features),
        )

    @property
    def flags(self) -> tuple[str, ...]:
        # Spelled out, because -march=x86-64-vN needs GCC 11 and a later -march would undo it.
        return (
            f"-march={self.march}",
            *(feature.flag for feature in self.features if feature.flag),
        )

    @property
    def rust_flags(self) -> tuple[str, ...]:
        features = ",".join(f"+{feature.rust}" for feature in self.features if feature.rust)
        return (
            f"-Ctarget-cpu={self.rust_cpu}",
            *([f"-Ctarget-feature={features}"] if features else []),
        )

    @property
    def signs(self) -> tuple[Feature, ...]:
        """The features that it adds to the level below, whose use shows that code is for it."""
        siblings = levels_of(self.arch)
        below = {
            feature for level in siblings[: siblings.index(self)] for feature in level.features
        }
        return tuple(
            each
            for each in self.features
            if each not in below and each.name not in _OLDER_THAN_THEIR_LEVEL
        )

    @property
    def macros(self) -> frozenset[str]:
        return frozenset(macro for feature in self.features for macro in feature.macros)


def _x86(
    name: str,
    word: int,
    bit: int,
    *,
    cpuinfo: str = "",
    macros: str = "",
    decoded: str = "",
    flag: str = "",
) -> Feature:
    """A feature whose other names follow from its own, unless they are given."""
    plain = name.lower()
    upper = name.upper().replace(".", "_")
    return Feature(
        name,
        word,
        1 << bit,
        cpuinfo=cpuinfo or plain.replace(".", "_"),
        flag=flag or f"-m{plain}",
        macros=tuple((macros or f"__{upper}__").split()),
        # Rust cannot name LAHF on its stable channel, and never emits it.
        rust="" if name == "LAHF" else plain,
        decoded=tuple((decoded or upper).split()),
    )


def _avx512(suffix: str, word: int, bit: int, *, joined: bool = False) -> Feature:
    """Linux and the decoder each write some of these with an underscore."""
    name = f"AVX512{suffix}"
    split = f"AVX512_{suffix}"
    return _x86(
        name, word, bit, cpuinfo=(name if joined else split).lower(), decoded=f"{name} {split}"
    )


_V2 = (
    _x86("SSE3", LEAF1_ECX, 0, cpuinfo="pni"),
    _x86("SSSE3", LEAF1_ECX, 9),
    _x86(
        "CMPXCHG16B",
        LEAF1_ECX,
        13,
        cpuinfo="cx16",
        flag="-mcx16",
        macros="__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16",
    ),
    _x86("SSE4.1", LEAF1_ECX, 19),
    _x86("SSE4.2", LEAF1_ECX, 20, macros="__SSE4_2__ __CRC32__"),
    _x86("POPCNT", LEAF1_ECX, 23),
    _x86("LAHF", EXTENDED1_ECX, 0, cpuinfo="lahf_lm", flag="-msahf", macros="__LAHF_SAHF__"),
)
_V3 = (
    *_V2,
    _x86("FMA", LEAF1_ECX, 12),
    _x86("MOVBE", LEAF1_ECX, 22),
    _x86("XSAVE", LEAF1_ECX, 26),
    Feature("OSXSAVE", LEAF1_ECX, 1 << 27),
    _x86("AVX", LEAF1_ECX, 28),
    _x86("F16C", LEAF1_ECX, 29),
    _x86("BMI1", LEAF7_EBX, 3, flag="-mbmi", macros="__BMI__"),
    _x86("AVX2", LEAF7_EBX, 5),
    _x86("BMI2", LEAF7_EBX, 8),
    _x86("LZCNT", EXTENDED1_ECX, 5, cpuinfo="abm"),
    Feature("OS support for AVX", XCR0, 0x06),
)
_V4 = (
    *_V3,
    _x86("AVX512F", LEAF7_EBX, 16, macros="__AVX512F__ __EVEX512__"),
    _avx512("DQ", LEAF7_EBX, 17, joined=True),
    _avx512("CD", LEAF7_EBX, 28, joined=True),
    _avx512("BW", LEAF7_EBX, 30, joined=True),
    _x86("AVX512VL", LEAF7_EBX, 31, macros="__AVX512VL__ __EVEX256__"),
    Feature("OS support for AVX-512", XCR0, 0xE0),
)
_V4_ICL = (
    *_V4,
    _x86("PCLMULQDQ", LEAF1_ECX, 1, flag="-mpclmul", macros="__PCLMUL__"),
    _x86("AES", LEAF1_ECX, 25),
    _avx512("IFMA", LEAF7_EBX, 21, joined=True),
    _x86("SHA", LEAF7_EBX, 29, cpuinfo="sha_ni"),
    _avx512("VBMI", LEAF7_ECX, 1, joined=True),
    _avx512("VBMI2", LEAF7_ECX, 6),
    _x86("GFNI", LEAF7_ECX, 8),
    _x86("VAES", LEAF7_ECX, 9),
    _x86("VPCLMULQDQ", LEAF7_ECX, 10),
    _avx512("VNNI", LEAF7_ECX, 11),
    _avx512("BITALG", LEAF7_ECX, 12),
    _avx512("VPOPCNTDQ", LEAF7_ECX, 14),
)


def _arm(
    name: str, word: int, bit: int, cpuinfo: str, macros: str, rust: str = "", decoded: str = ""
) -> Feature:
    """Arm's features have no flags of their own: the level's -march names them."""
    defined = tuple(f"__ARM_FEATURE_{macro}" for macro in macros.split())
    return Feature(
        name, word, 1 << bit, cpuinfo, macros=defined, rust=rust, decoded=(decoded or name,)
    )


_V8_2 = (
    _arm("CRC32", HWCAP, 7, "crc32", "CRC32", "crc", "CRC"),
    _arm("LSE", HWCAP, 8, "atomics", "ATOMICS", "lse"),
    _arm("FP16", HWCAP, 9, "fphp", "FP16_SCALAR_ARITHMETIC", "fp16", "FULLFP16"),
    _arm("NEON FP16", HWCAP, 10, "asimdhp", "FP16_VECTOR_ARITHMETIC"),
    _arm("RDM", HWCAP, 12, "asimdrdm", "QRDMX", "rdm"),
    _arm("DOTPROD", HWCAP, 20, "asimddp", "DOTPROD", "dotprod"),
)
_SVE = (
    *_V8_2,
    _arm("SVE", HWCAP, 22, "sve", "SVE SVE_VECTOR_OPERATORS", "sve"),
    _arm("SVE I8MM", HWCAP2, 9, "svei8mm", "SVE_MATMUL_INT8"),
    _arm("SVE BF16", HWCAP2, 12, "svebf16", "SVE_BF16"),
    _arm("I8MM", HWCAP2, 13, "i8mm", "MATMUL_INT8", "i8mm", "MATMULINT8"),
    _arm("BF16", HWCAP2, 14, "bf16", "BF16 BF16_SCALAR_ARITHMETIC BF16_VECTOR_ARITHMETIC", "bf16"),
)
_SVE2 = (*_SVE, _arm("SVE2", HWCAP2, 1, "sve2", "SVE2", "sve2"))
# Not armv8.4-a or armv9-a: with branch protection they emit retaa, which no macro reveals and some
# hosts lack.
_ARMV8_2 = "armv8.2-a+dotprod+fp16"

_x86_level = partial(Level, arch="x86_64", march="x86-64", rust_cpu="x86-64")
_arm_level = partial(Level, arch="aarch64", rust_cpu="generic")

# Each emulated x86 CPU is cut down to its level, so a run there shows that nothing more is needed.
_OPTERON = "Opteron_G1,-sse3,check=off"
_HASWELL = "Haswell,-aes,-pclmulqdq,-rdrand,-rdtscp,-fsgsbase,-xsaveopt,check=off"
_CRYPTO = ("AES", "SHA")
_ALL_OF_ARM = (*_CRYPTO, "RCPC", "COMPLEX", "FP16FML", "PAUTH", "SVE2")
_sve_level = partial(_arm_level, qemu_cpu="max", qemu_extras=_ALL_OF_ARM)

# Within an architecture, each level includes the ones before it.
LEVELS = (
    _x86_level("x86_64_v1", summary="SSE2", features=(), qemu_cpu=_OPTERON),
    _x86_level("x86_64_v2", summary="SSE4.2, POPCNT", features=_V2, qemu_cpu="Nehalem"),
    _x86_level("x86_64_v3", summary="AVX2, FMA, BMI2", features=_V3, qemu_cpu=_HASWELL),
    _x86_level("x86_64_v4", summary="AVX-512 F, BW, CD, DQ, VL", features=_V4, qemu_cpu=None),
    _x86_level(
        "x86_64_v4_icl",
        summary="AVX-512 of Ice Lake, GFNI, VAES, SHA",
        features=_V4_ICL,
        qemu_cpu=None,
    ),
    _arm_level(
        "aarch64_v8",
        summary="NEON",
        features=(),
        march="armv8-a",
        qemu_cpu="cortex-a53",
        qemu_extras=(*_CRYPTO, "CRC32"),
    ),
    _arm_level(
        "aarch64_v8_2",
        summary="LSE, dotprod, fp16",
        features=_V8_2,
        march=_ARMV8_2,
        qemu_cpu="neoverse-n1",
        qemu_extras=(*_CRYPTO, "RCPC"),
    ),
    _sve_level(
        "aarch64_sve", summary="SVE, i8mm, bf16", features=_SVE, march=f"{_ARMV8_2}+sve+i8mm+bf16"
    ),
    _sve_level("aarch64_sve2", summary="SVE2", features=_SVE2, march=f"{_ARMV8_2}+sve2+i8mm+bf16"),
)
ARCHS = tuple(dict.fromkeys(level.arch for level in LEVELS))


def levels_of(arch: str) -> tuple[Level, ...]:
    return tuple(level for level in LEVELS if level.arch == arch)


def level_named(name: str) -> Level:
    for level in LEVELS:
        if level.name == name:
            return level
    raise InputError(
        f"There is no level {name!r}. Choose from: {', '.join(level.name for level in LEVELS)}."
    )


def in_order(names: Iterable[str]) -> tuple[Level, ...]:
    """The named levels, lowest first and each once."""
    wanted = {level_named(name) for name in names}
    return tuple(level for level in LEVELS if level in wanted)


class Cpu(NamedTuple):
    """A real CPU, as /proc/cpuinfo describes it."""

    arch: str
    model: str
    flags: frozenset[str]

    def lacks(self, level: Level) -> list[str]:
        """The level's features that it does not have."""
        return [
            feature.name
            for feature in level.features
            if feature.cpuinfo and feature.cpuinfo not in self.flags
        ]

    @property
    def levels(self) -> tuple[Level, ...]:
        """The levels that it runs, lowest first."""
        return tuple(level for level in levels_of(self.arch) if not self.lacks(level))


def this_cpu() -> Cpu:
    cpuinfo = Path("/proc/cpuinfo")
    if sys.platform != "linux" or not cpuinfo.exists():
        raise InputError(
            "CPU levels need Linux, with /proc. From this system, send builds to a farm: allwheel"
            " submit."
        )
    first_processor = cpuinfo.read_text().partition("\n\n")[0]
    pairs = (line.partition(":") for line in first_processor.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    arch = os.uname().machine
    flags = fields.get("flags") or fields.get("Features", "")
    return Cpu(arch, fields.get("model name", arch), frozenset(flags.split()))

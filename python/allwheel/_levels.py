"""The table of CPU levels: the one source of compiler flags, the forwarder's test and the emulated CPUs."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from allwheel._errors import InputError

# The words that csrc/forwarder/cpu.h reads, in its order.
LEAF1_ECX, LEAF7_EBX, LEAF7_ECX, EXTENDED1_ECX, XCR0 = range(5)


@dataclass(frozen=True)
class Feature:
    name: str
    word: int
    mask: int
    cpuinfo: str = ""
    """Its name in /proc/cpuinfo. The kernel hides features whose registers it does not save."""
    flag: str = ""
    macros: tuple[str, ...] = ()
    """What a C compiler defines when it may use the feature."""
    rust: str = ""
    decoded: tuple[str, ...] = ()
    """The instruction decoder's names for it."""


@dataclass(frozen=True)
class Level:
    name: str
    arch: str
    summary: str
    features: tuple[Feature, ...]
    """All that it needs, those of the levels below included."""
    march: str
    qemu_cpu: str | None
    """The oldest CPU with this level, if QEMU can emulate one."""

    @property
    def flags(self) -> tuple[str, ...]:
        # Spelled out, because -march=x86-64-vN needs GCC 11 and a later -march would undo it.
        return (f"-march={self.march}", *(feature.flag for feature in self.features if feature.flag))

    @property
    def rust_flags(self) -> tuple[str, ...]:
        features = ",".join(f"+{feature.rust}" for feature in self.features if feature.rust)
        return (f"-Ctarget-cpu={self.march}", *([f"-Ctarget-feature={features}"] if features else []))

    @property
    def macros(self) -> frozenset[str]:
        return frozenset(macro for feature in self.features for macro in feature.macros)


def _x86(
    name: str, word: int, bit: int, *, cpuinfo: str = "", macros: str = "", decoded: str = "", flag: str = ""
) -> Feature:
    """A feature whose other names follow from its own, unless they are given."""
    plain = name.lower()
    upper = name.upper().replace(".", "_")
    return Feature(
        name=name,
        word=word,
        mask=1 << bit,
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
    return _x86(name, word, bit, cpuinfo=(name if joined else split).lower(), decoded=f"{name} {split}")


_V2 = (
    _x86("SSE3", LEAF1_ECX, 0, cpuinfo="pni"),
    _x86("SSSE3", LEAF1_ECX, 9),
    _x86("CMPXCHG16B", LEAF1_ECX, 13, cpuinfo="cx16", flag="-mcx16", macros="__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16"),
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

# Within an architecture, each level includes the ones before it.
LEVELS = (
    # Not qemu64, which has SSE3.
    Level("x86_64_v1", "x86_64", "SSE2", (), "x86-64", "Opteron_G1"),
    Level("x86_64_v2", "x86_64", "SSE4.2, POPCNT", _V2, "x86-64", "Nehalem"),
    Level("x86_64_v3", "x86_64", "AVX2, FMA, BMI2", _V3, "x86-64", "Haswell"),
    Level("x86_64_v4", "x86_64", "AVX-512 F, BW, CD, DQ, VL", _V4, "x86-64", None),
    Level("x86_64_v4_icl", "x86_64", "AVX-512 of Ice Lake and Zen 4, GFNI, VAES, SHA", _V4_ICL, "x86-64", None),
)
ARCHS = tuple(dict.fromkeys(level.arch for level in LEVELS))


def levels_of(arch: str) -> tuple[Level, ...]:
    return tuple(level for level in LEVELS if level.arch == arch)


def level_named(name: str) -> Level:
    for level in LEVELS:
        if level.name == name:
            return level
    raise InputError(f"There is no level {name!r}. Choose from: {', '.join(level.name for level in LEVELS)}.")


def in_order(names: Iterable[str]) -> tuple[Level, ...]:
    """The named levels, lowest first and each once."""
    wanted = {level_named(name) for name in names}
    return tuple(level for level in LEVELS if level in wanted)


@dataclass(frozen=True)
class Cpu:
    arch: str
    model: str
    flags: frozenset[str]

    def lacks(self, level: Level) -> list[str]:
        return [feature.name for feature in level.features if feature.cpuinfo and feature.cpuinfo not in self.flags]

    @property
    def levels(self) -> tuple[Level, ...]:
        """The levels that it runs, lowest first."""
        return tuple(level for level in levels_of(self.arch) if not self.lacks(level))


def this_cpu() -> Cpu:
    cpuinfo = Path("/proc/cpuinfo")
    if not cpuinfo.exists():
        raise InputError("Wheels are built on Linux only. From this system, send them to a farm: allwheel submit.")
    first_processor = cpuinfo.read_text().partition("\n\n")[0]
    pairs = (line.partition(":") for line in first_processor.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    arch = platform.machine()
    return Cpu(arch, fields.get("model name", arch), frozenset(fields.get("flags", "").split()))

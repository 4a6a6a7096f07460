"""Decodes machine code, and names the CPU features that it needs as `Feature.decoded` does."""

import re
from dataclasses import dataclass, field
from functools import cache

import capstone  # type: ignore[import-untyped]
import iced_x86

from allwheel._cpu.levels import levels_of

CPU_CHECK = "CPUID"


@dataclass
class Decoded:
    """What a stretch of code needs."""

    first_use: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each feature beyond the architecture's baseline, an instruction's address and text."""
    mnemonics: set[str] = field(default_factory=set)
    is_valid: bool = True
    """All of it decodes to instructions that a program may run."""


_X86_NAMES = {value: name for name, value in vars(iced_x86.CpuidFeature).items() if name.isupper()}
_X86_BASELINE = re.compile(
    r"INTEL\w+|FPU\d*|X64|CMOV|CX8|MMX|SSE2?|FXSR|CLFSH|TSC|SYSCALL|MULTIBYTENOP"
)
# An older CPU runs these as something harmless, or they only ever follow a check.
_X86_HARMLESS = re.compile(r"(endbr|tzcnt|xgetbv|pause|rdssp|incssp|prefetch|cldemote|bnd)")


# The mnemonic and the features of each kind of instruction that has been seen.
_x86_kinds: dict[object, tuple[str, list[str]]] = {}


def _decode_x86(code: bytes, address: int) -> Decoded:
    decoded = Decoded()
    kinds_seen = set()
    for instruction in iced_x86.Decoder(64, code, ip=address):
        if (kind := instruction.code) in kinds_seen:
            continue
        kinds_seen.add(kind)
        decoded.is_valid &= not instruction.is_invalid and not instruction.is_privileged
        if kind not in _x86_kinds:
            _x86_kinds[kind] = f"{instruction:G}".split()[0], _x86_features(instruction)
        mnemonic, features = _x86_kinds[kind]
        decoded.mnemonics.add(mnemonic)
        for feature in features:
            decoded.first_use.setdefault(feature, (instruction.ip, f"{instruction:G}"))
    return decoded


def _x86_features(instruction: iced_x86.Instruction) -> list[str]:
    if _X86_HARMLESS.match(f"{instruction:G}"):
        return []
    names = map(_X86_NAMES.get, instruction.cpuid_features())
    return [name for name in names if name and not _X86_BASELINE.fullmatch(name)]


# Capstone 5 does not say which extension an instruction belongs to. The first match wins.
_ARM_FEATURES = {
    "LSE": r"(casp?|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min))a?l?[bh]? ",
    "CRC": r"crc32",
    "MATMULINT8": r"([su]|us)mmla |(us|su)dot ",
    "BF16": r"bf(dot|mmla|mlal|cvt)",
    "SVE2": (
        r"(eor3|bcax|xar|n?bsl\w*|n?match|hist\w+|b(dep|ext|grp)|[su]r?hadd|[su]aba|[su]?r?sra"
        r"|s[lr]i|addp|tbx) z|\w*(l|w|n|hn)[bt]{1,2} z\d+\.\w, z"
        r"|(mul|[su]mulh) z\d+\.\w, z\d+\.\w, z|while(ge|gt|hi|hs|rw|wr) "
    ),
    "SVE": r".*\b[zp]\d+\b|(cnt|(sq|uq)?(inc|dec))[bhwd] |(add|rd)[vp]l |setffr|cterm",
    "DOTPROD": r"[su]dot ",
    "RDM": r"sqrdml[as]h ",
    "FP16FML": r"fml[as]l2? ",
    "FULLFP16": r"(?!fcvt(l|n)?2? )(f|[su]cvtf)\w* .*(\bh\d|\.[48]h)",
    "AES": r"aes|pmull2? v\d+\.1q",
    "SHA": r"sha\d|sm[34]|eor3 |bcax |xar |rax1 ",
    "RCPC": r"ldapu?r|stlur",
    "COMPLEX": r"fc(add|mla) |fjcvtzs",
    "PAUTH": r"(ret|br|blr|ldr)a[ab]|(pac|aut)[id]z?[ab] ",
    CPU_CHECK: r"mrs .*(id_aa64|midr)",
}
_ARM_PATTERN = re.compile(
    "|".join(f"(?P<{name}>{pattern})" for name, pattern in _ARM_FEATURES.items())
)


@cache
def _arm_decoder() -> capstone.Cs:
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    decoder.skipdata = True
    return decoder


def _decode_arm(code: bytes, address: int) -> Decoded:
    decoded = Decoded()
    recent = ["", ""]
    for place, _, mnemonic, operands in _arm_decoder().disasm_lite(code, address):
        text = f"{mnemonic} {operands}"
        decoded.is_valid &= mnemonic != ".byte"
        decoded.mnemonics.add(mnemonic)
        found = _ARM_PATTERN.match(text)
        # Outline atomics load a flag that says whether the CPU has LSE, and branch on it.
        if found and found.lastgroup and (found.lastgroup, *recent) != ("LSE", "ldrb", "cbz"):
            decoded.first_use.setdefault(found.lastgroup, (place, text))
        recent = [recent[1], mnemonic]
    return decoded


DECODERS = {"x86_64": _decode_x86, "aarch64": _decode_arm}
"""By architecture. Each takes the code and its address."""


def describe_fault(arch: str, code_in_hex: str) -> str:
    """Names the first instruction in the code, and its feature."""
    try:
        uses = DECODERS[arch](bytes.fromhex(code_in_hex)[:16], 0).first_use
    except ValueError:
        uses = {}
    at_start = {feature: text for feature, (address, text) in uses.items() if address == 0}
    if not at_start:
        return f"the bytes {code_in_hex[:16]}, which may be a deliberate trap"
    needs = " and ".join(feature_name(arch, feature) for feature in at_start)
    return f"'{next(iter(at_start.values()))}', which needs {needs}"


def feature_name(arch: str, decoded: str) -> str:
    """The level table's name for a feature that a decoder has named, if the table has it."""
    return next(
        (feature.name for feature in levels_of(arch)[-1].features if decoded in feature.decoded),
        decoded,
    )

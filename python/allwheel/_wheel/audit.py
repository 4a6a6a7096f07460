"""The instruction audit: which binaries of a wheel hold instructions above their level."""

import shutil
import struct
import tempfile
import zipfile
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import IO

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from allwheel._cpu.instructions import CPU_CHECK, DECODERS, Decoded, feature_name
from allwheel._cpu.levels import Level, level_named
from allwheel._driver.protocol import Binary
from allwheel._wheel.binaries import DAMAGED_ELF, sections_of

# Calling one of these is a CPU check too.
_CPU_QUERIES = (b"\0getauxval\0", b"\0__cpu_model\0", b"\0__x86_get_cpu_features\0")
# A static libstdc++ brings these, behind its own check.
_GUARDED_BY_THE_RUNTIME = {"RDRAND", "RDSEED"}
_USUAL_UNWIND_ENCODING = b"\x01\x1b\x03\x3b"


@dataclass(frozen=True)
class Audited:
    """One file of a wheel, and the instructions that it holds above its level."""

    binary: Binary
    file: str
    level: Level
    above: dict[str, str]
    """For each feature above the level, an instruction that needs it."""
    checks_cpu: bool

    def __str__(self) -> str:
        example = next(iter(self.above.values()))
        return (
            f"{self.file} holds {', '.join(self.above)} instructions, which {self.level.name} lacks"
            f" ({example})"
        )


def audit(
    wheel: zipfile.ZipFile, binaries: list[Binary], on_progress: Callable[[], None] = lambda: None
) -> list[Audited]:
    """One entry for each file, against the lowest level that loads it."""
    audited = []
    for binary in binaries:
        files = binary.variants or {binary.level: binary.path}
        lowest_user = {file: level for level, file in reversed(files.items())}
        for file, level_name in reversed(lowest_user.items()):
            level = level_named(level_name)
            with wheel.open(file) as packed, tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(packed, unpacked)
                uses, checks_cpu = _scan(unpacked, level.arch, on_progress)
            allowed = {CPU_CHECK, *(name for feature in level.features for name in feature.decoded)}
            allowed |= _GUARDED_BY_THE_RUNTIME if checks_cpu else set()
            above = {
                feature_name(level.arch, name): uses[name] for name in sorted(uses.keys() - allowed)
            }
            audited.append(Audited(binary, file, level, above, checks_cpu))
    return audited


def _scan(
    file: IO[bytes], arch: str, on_progress: Callable[[], None]
) -> tuple[dict[str, str], bool]:
    """An instruction for each feature that a binary uses, and whether it checks the CPU."""
    uses: dict[str, str] = {}
    try:
        elf = ELFFile(file)
        for _, decoded in decoded_functions(elf, arch):
            on_progress()
            for feature, (place, text) in decoded.first_use.items():
                uses.setdefault(feature, f"'{text}' at {place:#x}")
        return uses, has_cpu_check(elf, uses)
    except DAMAGED_ELF:
        return {"unreadable": "it is not a valid ELF file"}, False


def has_cpu_check(elf: ELFFile, features: Container[str]) -> bool:
    """Whether a binary whose instructions need `features` asks what the CPU can do."""
    names = sections_of(elf, ".dynstr")
    return CPU_CHECK in features or any(query in names for query in _CPU_QUERIES)


def decoded_functions(elf: ELFFile, arch: str) -> Iterator[tuple[int, Decoded]]:
    """The size and the instructions of each function, and of any code between them."""
    for address, code, is_function in _code(elf):
        decoded = DECODERS[arch](code, address)
        # Assembly keeps tables among its code, and data seldom decodes without an error.
        if is_function or decoded.is_valid:
            yield len(code), decoded


def _code(elf: ELFFile) -> Iterator[tuple[int, bytes, bool]]:
    """Each stretch of code: its address, its bytes, and whether it is known as a function."""
    functions = _function_ranges(elf)
    for base, offset, size in executable_areas(elf):
        position, stretches = base, []
        for start, end in functions:
            if position <= start < end <= base + size:
                stretches += [(position, start, False), (start, end, True)]
                position = end
        for start, end, is_function in [*stretches, (position, base + size, not functions)]:
            if start < end:
                elf.stream.seek(offset + start - base)
                yield start, elf.stream.read(min(end - start, elf.stream_len)), is_function


def executable_areas(elf: ELFFile) -> list[tuple[int, int, int]]:
    """The address, offset and size of each executable section, or else of each such segment."""
    return [
        (each["sh_addr"], each["sh_offset"], each["sh_size"])
        for each in elf.iter_sections("SHT_PROGBITS")
        if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
    ] or [
        (each["p_vaddr"], each["p_offset"], each["p_filesz"])
        for each in elf.iter_segments("PT_LOAD")
        if each["p_flags"] & P_FLAGS.PF_X
    ]


def _function_ranges(elf: ELFFile) -> list[tuple[int, int]]:
    """Each function's start and end, from the unwinder's index: far quicker than its frames."""
    index, frames = elf.get_section_by_name(".eh_frame_hdr"), elf.get_section_by_name(".eh_frame")
    if index is None or frames is None or index.compressed or frames.compressed:
        return []
    table, descriptions = index.data(), frames.data()
    if not table.startswith(_USUAL_UNWIND_ENCODING):
        return []
    (count,) = struct.unpack_from("<I", table, 8)
    base, ranges = index["sh_addr"], []
    for start, description in struct.iter_unpack("<ii", table[12 : 12 + 8 * count]):
        (length,) = struct.unpack_from(
            "<I", descriptions, base + description - frames["sh_addr"] + 12
        )
        ranges.append((base + start, base + start + length))
    return ranges

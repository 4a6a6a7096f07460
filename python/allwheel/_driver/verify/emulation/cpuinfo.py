"""A script for an emulated CPU: prints what /proc/cpuinfo would hold on a real one."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x8000_0000
# Linux's names for the bits of each word, from bit 0 up, by leaf, subleaf and register.
_X86_FLAGS = {
    (1, 0, _EDX): (
        "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 pn clflush - dts"
        " acpi mmx fxsr sse sse2 ss ht tm ia64 pbe"
    ),
    (_EXTENDED + 1, 0, _EDX): (
        "- - - - - - - - - - - syscall - - - - - - - - nx - mmxext - - fxsr_opt pdpe1gb rdtscp - lm"
    ),
    (1, 0, _ECX): (
        "pni pclmulqdq dtes64 monitor ds_cpl vmx smx est tm2 ssse3 cid sdbg fma cx16 xtpr pdcm -"
        " pcid dca sse4_1 sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave - avx f16c rdrand"
        " hypervisor"
    ),
    (_EXTENDED + 1, 0, _ECX): (
        "lahf_lm cmp_legacy svm extapic cr8_legacy abm sse4a misalignsse 3dnowprefetch"
    ),
    (7, 0, _EBX): (
        "fsgsbase tsc_adjust sgx bmi1 hle avx2 - smep bmi2 erms invpcid rtm cqm - mpx rdt_a avx512f"
        " avx512dq rdseed adx smap avx512ifma - clflushopt clwb intel_pt avx512pf avx512er avx512cd"
        " sha_ni avx512bw avx512vl"
    ),
    (13, 1, _EAX): "xsaveopt xsavec xgetbv1 xsaves",
    (7, 0, _ECX): (
        "- avx512vbmi umip pku ospke waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni"
        " avx512_bitalg tme avx512_vpopcntdq"
    ),
}
_AT_HWCAP, _AT_HWCAP2 = 16, 26
_ARM_FLAGS = {
    _AT_HWCAP: (
        "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma"
        " lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca"
        " pacg"
    ),
    _AT_HWCAP2: (
        "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm svef32mm"
        " svef64mm svebf16 i8mm bf16 dgh rng bti mte ecv afp rpres mte3 sme"
    ),
}
# Runs cpuid for the first two arguments, and stores the four registers at the third.
_CPUID = bytes.fromhex("53 4989d0 89f8 89f1 0fa2 418900 41895804 41894808 4189500c 5b c3")
# mrs x0, midr_el1; ret
_READ_MIDR = struct.pack("<II", 0xD538_0000, 0xD65F_03C0)
# These say nothing about instructions, so the real machine's serve.
_FROM_THE_MACHINE = (
    "cpu MHz",
    "cache size",
    "physical id",
    "siblings",
    "core id",
    "cpu cores",
    "bogomips",
)


def _call(code: bytes, *arguments: int) -> int:
    """Runs machine code as a C function."""
    page = mmap.mmap(
        -1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    )
    page.write(code)
    signature = ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * len(arguments))
    return int(signature(ctypes.addressof(ctypes.c_char.from_buffer(page)))(*arguments))


def _cpuid(leaf: int, subleaf: int = 0) -> list[int]:
    """A leaf's four registers. Zeros if the CPU lacks it, where it would answer for another."""
    registers = (ctypes.c_uint32 * 4)()
    first_leaf = leaf & _EXTENDED
    if leaf == first_leaf or leaf <= _cpuid(first_leaf)[_EAX]:
        _call(_CPUID, leaf, subleaf, ctypes.addressof(registers))
    return list(registers)


def _set_in(word: int, names: str) -> list[str]:
    """The names of the bits that are set."""
    return [name for bit, name in enumerate(names.split()) if word >> bit & 1 and name != "-"]


def _text(*words: int) -> str:
    return struct.pack(f"<{len(words)}I", *words).strip(b"\0 ").decode()


def _x86_fields() -> dict[str, object]:
    vendor, version = _cpuid(0), _cpuid(1)[_EAX]
    flags = [
        flag
        for (*leaf, word), names in _X86_FLAGS.items()
        for flag in _set_in(_cpuid(*leaf)[word], names)
    ]
    return {
        "vendor_id": _text(vendor[_EBX], vendor[_EDX], vendor[_ECX]),
        "cpu family": (version >> 8 & 0xF) + (version >> 20 & 0xFF),
        "model": (version >> 4 & 0xF) | (version >> 12 & 0xF0),
        "model name": _text(*(word for leaf in (2, 3, 4) for word in _cpuid(_EXTENDED + leaf))),
        "stepping": version & 0xF,
        "flags": " ".join(flags),
    }


def _arm_fields() -> dict[str, object]:
    getauxval = ctypes.CDLL(None).getauxval
    getauxval.restype = ctypes.c_ulong
    midr = _call(_READ_MIDR)
    return {
        "Features": " ".join(
            flag for word, names in _ARM_FLAGS.items() for flag in _set_in(getauxval(word), names)
        ),
        "CPU implementer": f"{midr >> 24 & 0xFF:#04x}",
        "CPU architecture": 8,
        "CPU variant": f"{midr >> 20 & 0xF:#x}",
        "CPU part": f"{midr >> 4 & 0xFFF:#05x}",
        "CPU revision": midr & 0xF,
    }


def main() -> None:
    is_x86 = os.uname().machine == "x86_64"
    emulated = _x86_fields() if is_x86 else _arm_fields()
    with open("/proc/cpuinfo") as file:
        processors = [block for block in file.read().split("\n\n") if block.startswith("processor")]
    for number, block in enumerate(processors):
        for key, value in {"processor": number, **emulated}.items():
            print(f"{key}\t: {value}")
        for line in block.splitlines():
            if is_x86 and line.startswith(_FROM_THE_MACHINE):
                print(line)
        print()


if __name__ == "__main__":
    main()

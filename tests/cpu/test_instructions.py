"""The decoders, on what the real assemblers make."""

import subprocess
import zipfile

import pytest

from allwheel._cpu.instructions import DECODERS
from allwheel._cpu.levels import LEVELS, levels_of
from allwheel._driver.protocol import Binary
from allwheel._wheel.audit import audit
from support.needs import need

ARM = {
    "ldaddal w0, w1, [x2]": "LSE",
    "crc32b w0, w1, w2": "CRC",
    "sdot v0.4s, v1.16b, v2.16b": "DOTPROD",
    "sqrdmlah v0.4s, v1.4s, v2.4s": "RDM",
    "fadd v0.8h, v1.8h, v2.8h": "FULLFP16",
    "smmla v0.4s, v1.16b, v2.16b": "MATMULINT8",
    "bfdot v0.4s, v1.8h, v2.8h": "BF16",
    "add z0.s, z1.s, z2.s": "SVE",
    "cntd x0": "SVE",
    "mul z0.s, z1.s, z2.s": "SVE2",
    "smullb z0.s, z1.h, z2.h": "SVE2",
    "aese v0.16b, v1.16b": "AES",
    "retaa": "PAUTH",
    **dict.fromkeys(
        ["fcvt s0, h0", "fcvtl v0.4s, v1.4h", "paciasp", "bti c", "add v0.8h, v1.8h, v2.8h"]
    ),
}
X86 = {
    "popcnt %rax, %rax": "POPCNT",
    "vfmadd231ps %ymm0, %ymm1, %ymm2": "FMA",
    "vpopcntq %zmm0, %zmm1": "AVX512_VPOPCNTDQ",
    **dict.fromkeys(
        ["endbr64", "tzcnt %eax, %eax", "xgetbv", "pause", "rdsspq %rax", "paddd %xmm0, %xmm1"]
    ),
}
LOOPS = """
#define LOOP(name, type, step) \\
    void name(type *restrict a, type *restrict b, long n) { while (n--) a[n] = step; }
LOOP(f, float, a[n] * b[n] + 1)
LOOP(g, unsigned long, __builtin_popcountl(a[n]) << b[n])
LOOP(h, short, a[n] * b[n] / 3)
int dot(signed char *a, signed char *b, long n)
    { int sum = 0; while (n--) sum += a[n] * b[n]; return sum; }
int count(int *p) { return __atomic_add_fetch(p, 1, __ATOMIC_SEQ_CST); }
"""


@pytest.mark.parametrize(("arch", "expected"), [("aarch64", ARM), ("x86_64", X86)])
def test_each_instruction_has_its_feature(tmp_path, arch, expected):
    every_feature = ["-march=armv9-a+crypto+bf16+i8mm"] if arch == "aarch64" else []
    for text, feature in expected.items():
        assemble = [need(f"{arch}-linux-gnu-as"), *every_feature, "-o", tmp_path / "code"]
        subprocess.run(assemble, input=f"{text}\n".encode(), check=True)
        subprocess.run(
            [f"{arch}-linux-gnu-objcopy", "-Obinary", "-j.text", tmp_path / "code"], check=True
        )
        assert list(DECODERS[arch]((tmp_path / "code").read_bytes(), 0).first_use) == (
            [feature] if feature else []
        ), text


def features_above(folder, source, compiled_for, audited_as):
    command = [
        need(f"{compiled_for.arch}-linux-gnu-gcc"),
        *compiled_for.flags,
        "-O3",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
    ]
    subprocess.run([*command, "-o", folder / "a.so"], input=source.encode(), check=True)
    with zipfile.ZipFile(folder / "a.zip", "w") as wheel:
        wheel.write(folder / "a.so", "a.so")
        (finding,) = audit(wheel, [Binary(path="a.so", kind="library", level=audited_as.name)])
    return finding.above


@pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)
def test_a_levels_own_code_passes_at_that_level_and_not_at_the_baseline(tmp_path, level):
    assert not features_above(tmp_path, LOOPS, level, level)
    assert bool(features_above(tmp_path, LOOPS, level, levels_of(level.arch)[0])) == bool(
        level.features
    )


@pytest.mark.parametrize(
    ("tail", "found"), [("ret", ["AVX"]), (".byte 0x06, 0x07", [])], ids=["code", "data"]
)
def test_assembly_without_unwind_tables_counts_unless_it_is_data(tmp_path, tail, found):
    source = f'{LOOPS}\n__asm__(".text; .p2align 4; vzeroupper; {tail}; .p2align 4");'
    assert list(features_above(tmp_path, source, LEVELS[0], LEVELS[0])) == found

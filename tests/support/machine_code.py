"""Small x86-64 binaries that stand for the kinds of published code."""

import subprocess
import tempfile
from pathlib import Path

COUNTING = "int count(unsigned long *a) { return __builtin_popcountl(*a); }\n"
SCALING = "void scale(float *a, int n) { for (int i = 0; i < n; i++) a[i] *= a[n]; }\n"
ASKING = 'int ask(int a) { __asm__("cpuid" : "+a"(a) :: "rbx", "rcx", "rdx"); return a; }\n'
GUARDED = f'{ASKING}__attribute__((target("avx2"))) {SCALING}'


def padding(size, instruction="nop"):
    return f'void pad(void) {{ __asm__(".rept {size}; {instruction}; .endr"); }}\n'


def compiled(code, *flags):
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "binary.so")
        command = ["cc", "-O2", "-shared", "-fPIC", *flags, "-xc", "-", "-o", binary]
        subprocess.run(command, input=code.encode(), check=True)
        return binary.read_bytes()

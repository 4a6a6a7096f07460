"""The level table against the compilers, and the forwarder's choice against recorded and emulated
CPUs.
"""

import subprocess

import pytest

from allwheel._cpu.level_header import level_header
from allwheel._cpu.levels import LEVELS, Cpu, levels_of, this_cpu
from allwheel._csrc import CSRC
from allwheel._driver.shim.machine_flags import features_in_macros
from support.needs import need

CHOOSER = """
#include <stdio.h>
#include <stdlib.h>
#include "choice.h"
int main(int count, char **arguments) {
  uint64_t words[CPU_WORDS] = {0};
  if (count == 1) read_cpu(words);
  for (int i = 1; i < count; i++) words[i - 1] = strtoull(arguments[i], NULL, 16);
  return printf("%s", LEVEL_NAMES[level_of_cpu(words)]) < 0;
}
"""
# Leaf 1 ECX, leaf 7 EBX and ECX, leaf 0x80000001 ECX, and XCR0, as a Zen 4 virtual machine gives
# them.
ZEN_4 = (0xFEFA3203, 0xF1BF07AB, 0x00405F5E, 0x004003F3, 0x2E7)


def chooser(folder, arch):
    (folder / "levels.h").write_text(level_header(arch))
    command = [
        need(f"{arch}-linux-gnu-gcc"),
        "-Wall",
        "-Werror",
        "-static",
        f"-I{CSRC}/forwarder",
        f"-I{folder}",
    ]
    subprocess.run(
        [*command, "-xc", "-", "-o", folder / "choose"], input=CHOOSER.encode(), check=True
    )
    return folder / "choose"


def output(*command):
    return subprocess.run(
        command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL
    ).stdout


@pytest.fixture(scope="module")
def choose(tmp_path_factory):
    program = chooser(tmp_path_factory.mktemp("chooser"), "x86_64")
    return lambda *words: output(program, *map(hex, words))


@pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)
def test_the_run_time_test_covers_all_that_the_flags_allow(level):
    def features(flags):
        return features_in_macros(
            output(need(f"{level.arch}-linux-gnu-gcc"), *flags, "-dM", "-E", "-xc", "-")
        )

    added = features(level.flags) - features(levels_of(level.arch)[0].flags)
    assert added <= level.macros
    assert all(added & set(feature.macros) for feature in level.features if feature.flag)


def test_the_forwarder_and_the_kernel_agree_about_this_cpu(choose):
    assert choose() == this_cpu().levels[-1].name


@pytest.mark.parametrize(
    ("words", "level"),
    [
        (ZEN_4, "x86_64_v4_icl"),
        ((*ZEN_4[:2], 0x800, *ZEN_4[3:]), "x86_64_v4"),
        ((*ZEN_4[:4], 0x7), "x86_64_v3"),
        ((*ZEN_4[:4], 0x3), "x86_64_v2"),
    ],
    ids=[
        "Zen 4",
        "VNNI alone, as on Cascade Lake",
        "no OS support for AVX-512",
        "no OS support for AVX",
    ],
)
def test_recorded_cpus(choose, words, level):
    assert choose(*words) == level


def test_the_lack_of_any_one_bit_rules_its_level_out(choose):
    levels = levels_of("x86_64")
    for feature in levels[-1].features:
        best_without = [level for level in levels if feature not in level.features][-1]
        for bit in (1 << number for number in range(32) if feature.mask >> number & 1):
            words = list(ZEN_4)
            words[feature.word] &= ~bit
            assert choose(*words) == best_without.name, feature.name


def test_a_cpu_says_what_it_lacks():
    cpu = Cpu("aarch64", "", frozenset({"crc32", "atomics", "fphp", "asimdhp", "asimdrdm", "sve"}))
    assert [level.name for level in cpu.levels] == ["aarch64_v8"]
    assert cpu.lacks(levels_of("aarch64")[1]) == ["DOTPROD"]


@pytest.fixture(scope="module")
def arm_forwarder(tmp_path_factory):
    """The real forwarder in front of four variants, and a program that links to it."""
    folder, gcc = tmp_path_factory.mktemp("arm"), need("aarch64-linux-gnu-gcc")
    levels = levels_of("aarch64")
    (folder / "levels.h").write_text(level_header("aarch64"))

    def compile_c(source, *arguments):
        command = [
            gcc,
            "-Wall",
            "-Werror",
            "-fPIC",
            "-I.",
            f"-I{CSRC}/forwarder",
            "-xc",
            "-",
            *arguments,
        ]
        subprocess.run(command, input=source.encode(), cwd=folder, check=True)

    for level in levels:
        compile_c(
            f'char *level(void) {{ return "{level.name}"; }}',
            *level.flags,
            "-shared",
            f"-o{level.name}",
        )
    names = ", ".join(f'"{level.name}"' for level in levels)
    exports = f"""#include "forwarder.h"
        const char allwheel_name[] = "arm", *const allwheel_variants[] = {{{names}}};
        ALLWHEEL_EXPORT(0, "level") ALLWHEEL_OPEN_EARLY("above")"""
    compile_c(
        exports,
        CSRC / "forwarder/forwarder.c",
        '-DWHEEL_NAME="w"',
        "-shared",
        "-Wl,-z,now",
        "-olibarm.so",
    )
    main = """#include <dlfcn.h>\n#include <stdio.h>
        int main(int n, char **v) {
            return puts(((char *(*)(void))dlsym(dlopen(v[1], RTLD_NOW), "level"))()) < 0; }"""
    compile_c(main, "-omain")
    return folder


@pytest.mark.parametrize(
    ("cpu", "level"),
    [
        ("cortex-a53", "aarch64_v8"),
        ("a64fx", "aarch64_v8"),
        ("neoverse-n1", "aarch64_v8_2"),
        ("max,sve=off", "aarch64_v8_2"),
        ("max", "aarch64_sve2"),
    ],
)
def test_the_forwarder_reads_the_hwcaps(arm_forwarder, cpu, level):
    qemu = [need("qemu-aarch64-static"), "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]
    assert output(*qemu, arm_forwarder / "main", arm_forwarder / "libarm.so").strip() == level

"""How the shim reads a command line and treats machine flags, checked with the real compilers."""

import functools
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allwheel._cpu.levels import level_named
from allwheel._driver.shim.arguments import Command, expand_response_files, fitted
from allwheel._driver.shim.machine_flags import KEPT, features_in_macros, reconcile
from support.needs import need


@functools.cache
def features(arch, flags):
    command = [need(f"{arch}-linux-gnu-gcc"), *flags, "-dM", "-E", "-xc", "/dev/null"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else features_in_macros(done.stdout)


@pytest.mark.parametrize(
    ("level", "flag", "action", "passed"),
    [
        ("x86_64_v3", "-march=native", "replaced", None),
        ("x86_64_v3", "-mtune=native", "replaced", None),
        ("x86_64_v3", "-march=nehalem", "raised", None),
        ("x86_64_v3", "-march=x86-64-v3", "raised", None),
        ("x86_64_v3", "-march=skylake-avx512", KEPT, "-march=skylake-avx512"),
        ("x86_64_v3", "-msse4.1", "", "-msse4.1"),
        ("x86_64_v3", "-maes", KEPT, "-maes"),
        ("x86_64_v3", "-mno-avx", "", "-mno-avx"),
        ("x86_64_v1", "-mcx16", KEPT, "-mcx16"),
        ("x86_64_v1", "-mtune=haswell", "", "-mtune=haswell"),
        ("x86_64_v1", "-mno-such-thing", "", "-mno-such-thing"),
        ("x86_64_v1", "-mnonsense", "", "-mnonsense"),
        ("aarch64_v8", "-mcpu=native", "replaced", None),
        ("aarch64_v8", "-march=native+crypto", "replaced", None),
        ("aarch64_v8", "-march=armv8.2-a", KEPT, "-march=armv8.2-a"),
        ("aarch64_v8", "-mbranch-protection=standard", "", "-mbranch-protection=standard"),
        ("aarch64_v8_2", "-march=armv8-a", "raised", None),
        ("aarch64_v8_2", "-mcpu=cortex-a53", "raised", None),
        ("aarch64_v8_2", "-march=armv8-a+crypto", KEPT, "-march=armv8.2-a+dotprod+fp16+crypto"),
        ("aarch64_sve", "-msve-vector-bits=256", KEPT, "-msve-vector-bits=256"),
        ("aarch64_sve", "-msve-vector-bits=scalable", "", "-msve-vector-bits=scalable"),
    ],
)
def test_machine_flags(level, flag, action, passed):
    level = level_named(level)
    assert reconcile(flag, list(level.flags), lambda flags: features(level.arch, tuple(flags))) == (
        action,
        passed,
    )


@pytest.mark.parametrize(
    ("line", "sources", "outputs", "links"),
    [
        ("-c -I inc src/a.c", ["src/a.c"], ["a.o"], False),
        ("-MF a.c.d -MT b.c -c a.cpp -oout.o", ["a.cpp"], ["out.o"], False),
        ("-shared a.o b.f90 -l m -o lib.so", ["b.f90"], ["lib.so"], True),
        ("-x c -", ["-"], ["a.out"], True),
        ("--version", [], [], False),
    ],
)
def test_commands(line, sources, outputs, links):
    command = Command(line.split())
    assert (command.sources, command.outputs, command.links) == (sources, outputs, links)


def test_the_value_of_an_option_is_no_flag():
    assert Command(["-Xlinker", "-march=native", "a.o"]).flags == {"-Xlinker"}


@given(st.lists(st.text(" \t\n'\"\\#é$a-", max_size=8), max_size=6))
def test_any_arguments_survive_a_response_file(tmp_path_factory, words):
    arguments = ["-D" + "x" * 100_000, *words][:: -1 if len(words) % 2 else 1]
    file = tmp_path_factory.getbasetemp() / "arguments.rsp"
    assert fitted(arguments, str(file)) == [f"@{file}"]
    file.write_text(file.read_text().replace("x" * 100_000, ""))
    assert expand_response_files([f"@{file}"]) == [
        each[:2] if len(each) > 8 else each for each in arguments
    ]

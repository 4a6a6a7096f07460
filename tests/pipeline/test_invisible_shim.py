"""What works without the shim works with it, and what a build notes down does not name it."""

import shutil
import subprocess
import zipfile

import pytest

from support.building import CHECK_LEVEL, V1, V3, build
from support.engines import wrap
from support.needs import need
from support.projects import BUILD_TINY, script_project, write_files

pytestmark = pytest.mark.slow

FILES = {
    "one.c": "int one(void) { return 1; }\n",
    "main.c": "int main(void) { return 0; }\n",
    "all.h": "int one(void);\n",
    "two.s": '.globl two\n.data\ntwo: .long 2\n.section .note.GNU-stack,"",@progbits\n',
    "higher.c": "#ifdef __AVX2__\nstatic int unused;\n#warning higher\n#endif\nint higher;\n",
    "pragma.c": '#pragma GCC diagnostic error "-Wunused-variable"\n#include "higher.c"\n',
    "missing_type.c": "unknown value;\n",
    "always.c": "static int unused;\n",
    "broken.c": "#ifdef __AVX2__\n#error broken\n#endif\nint broken;\n",
    "open.rsp": "-c one.c '-DOPEN",
    "higher.rs": '#![deny(warnings)]\n#[cfg(target_feature = "avx2")]\nfn unused() {}\n',
    "rust.rsp": (
        '--crate-name\nlines\n--cfg\nfeature="two'
        ' words"\n--crate-type=lib\n--emit=metadata\nhigher.rs\n'
    ),
}
RUSTC = "$RUSTC_WRAPPER rustc --crate-name it --crate-type=lib --emit=metadata"
WORKING = {
    "header": (
        "gcc -x c-header all.h -o all.h.gch && gcc -Winvalid-pch -H -include all.h -c one.c 2>&1 |"
        " grep '^!'"
    ),
    "header_by_name": (
        "cp all.h by_name.h && gcc by_name.h && clang by_name.h -o by_name.pch && test -s"
        " by_name.h.gch"
    ),
    "stdin": "gcc -xc - -o from_stdin < main.c && ./from_stdin",
    "null": "gcc main.c -o /dev/null && gcc -c one.c -o /dev/null && test -c /dev/null",
    "stdout": "gcc -S one.c -o - | grep one:",
    "pipe": "bash -c 'gcc -xc -c <(cat one.c) -o piped.o' && nm piped.o | grep one",
    "relocatable": (
        "gcc -c one.c two.s && gcc -r one.o two.o -o both.o && gcc -nostdlib -no-pie -Wl,-r both.o"
        " -o all.o"
    ),
    "static": "gcc -static main.c -o static && ./static",
    "assembly": "clang -Werror -c two.s -o clang.o",
    "no_inputs": (
        "gcc -v && ! clang -v 2>&1 | grep warning && gcc -dumpversion && gcc"
        " -print-file-name=libc.so"
    ),
    "archive_only": (
        "ar rc libone.a one.o && gcc -shared -Wl,--whole-archive,libone.a,--no-whole-archive -o"
        " libone.so"
    ),
    "symbols": (
        "gcc -shared one.c -o a.so && cp a.so b.so && nm -g b.so | grep 'T one' && nm one.o | grep"
        " 'T one'"
    ),
    "own_strip": "gcc -shared -s higher.c -o bare.so && nm bare.so 2>&1 | grep 'no symbols'",
    "relocations": "gcc -shared -Wl,--emit-relocs one.c -o relocs.so",
    "end_of_options": "clang -c -o ended.o -- one.c",
    "open_quote": "gcc @open.rsp",
    "other_path": 'found=$(command -v gcc) && PATH=/nowhere "$found" --version',
    "own_listing": "gcc -MMD -c one.c -o listed.o && grep one.c listed.d",
    "werror": "gcc -Wall -Werror -c higher.c 2> said && test ! -s said",
    "werror_stdin": (
        "gcc -Werror=unused-variable -xc -c - -o in.o < higher.c && nm in.o | grep higher"
    ),
    "werror_clang": "clang -Wall -Werror -fsyntax-only higher.c",
    "werror_pragma": "gcc -c pragma.c",
    "rust_lints": f"{RUSTC} higher.rs",
    "rust_file": "$RUSTC_WRAPPER rustc @rust.rsp",
}
FAILING = {
    "own_werror": "gcc -Wall -Werror -c always.c",
    "unknown_flag": "gcc -Werror -fno-such-flag -c one.c",
    "unused_flag": "clang -Werror -Wl,-O1 -c one.c",
    "missing_library": "gcc main.c -lno-such-library",
    "rust_own_lints": f"echo 'fn unused() {{}}' | {RUSTC} -Dwarnings -",
}
NOTING = """
echo "#define IN_HEADER \\"$(command -v gcc)\\"" > noted.h
echo "path = '$(command -v gcc)'; variable = '$CC'" > out/noted.py
command -v gcc | tr '\\n' '\\0' > embedded.bin
ld -r -z noexecstack -b binary embedded.bin -o embedded.o
cc $SHARED -DIN_FLAG="\\"$(command -v gcc)\\"" -include noted.h noted.c embedded.o \\
    -o out/libnoted.so
gcc -c broken.c || test ! -e broken.o
gcc -c higher.c -o alone.o
gcc -c higher.c missing_type.c || test "$(nm higher.o)" = "$(nm alone.o)"
gcc -c -mno-ssse3 one.c -o capped.o
gcc -c -mno-avx -mavx2 -mfma -mf16c -mno-red-zone one.c -o restored.o
cp one.c probe.c; gcc -c -mno-bmi2 probe.c; rm probe.c
"""
NOTED = """
#include <string.h>
extern char _binary_embedded_bin_start[];
const char *in_flag(void) { return IN_FLAG; }
const char *in_header(void) { static char copy[sizeof IN_HEADER]; return strcpy(copy, IN_HEADER); }
const char *in_data(void) { return _binary_embedded_bin_start; }
"""


def outcomes_script(commands):
    return "".join(
        f"if ({line}) >&2; then echo {name}; fi >> worked\n" for name, line in commands.items()
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    for program in ("clang", "ccache", "rustc"):
        need(program)
    script = outcomes_script(WORKING | FAILING) + NOTING
    script += (
        f"{RUSTC} -Ctarget-feature=-avx2 higher.rs\n{BUILD_TINY}\necho worked: $(cat worked)\n"
    )
    project = script_project(
        tmp_path_factory.mktemp("invisible") / "tiny", script, {**FILES, "noted.c": NOTED}
    )
    return build(project, environment=f"CC={shutil.which('gcc')}")


@pytest.mark.parametrize("level", [V1, V3])
def test_the_same_commands_work_and_fail(built, level):
    (line,) = [
        each.text
        for each in built.events
        if each.level == level and each.text.startswith("worked:")
    ]
    assert line.split()[1:] == list(WORKING)


def test_and_they_do_so_without_the_shim(tmp_path):
    script = outcomes_script(WORKING | FAILING)
    subprocess.run(
        ["sh", "-c", script], cwd=write_files(tmp_path, FILES), capture_output=True, check=True
    )
    assert (tmp_path / "worked").read_text().split() == list(WORKING)


def test_the_report_says_where_warnings_were_turned_off(built):
    lowest, top = ({each.flag: each.files for each in level.flags} for level in built.report.levels)
    assert {"higher.c", "pragma.c"} <= set(top["-w"]) - set(lowest.get("-w", []))
    assert top["--cap-lints=warn"] == ["higher.rs"]


def test_a_compiler_that_was_noted_down_is_the_real_one(built):
    code = """
        import ctypes, noted, os
        library = ctypes.CDLL(os.path.join(os.path.dirname(noted.__file__), "libnoted.so"))
        for function in (library.in_flag, library.in_header, library.in_data):
            function.restype = ctypes.c_char_p
        in_data = "/" + library.in_data().decode().lstrip("/")
        print(noted.path, noted.variable, in_data)
        print(library.in_flag().decode(), library.in_header().decode())
    """
    assert built.install().run(code).split() == [shutil.which("gcc")] * 5
    with zipfile.ZipFile(built.wheel) as archive:
        assert not [name for name in archive.namelist() if b"allwheel-shims" in archive.read(name)]


def test_a_flag_that_cancels_a_level_is_reported(built):
    said = {each.subject: each.message for each in built.findings("level-cancelled")}
    assert said.keys() == {"-mno-ssse3", "-Ctarget-feature=-avx2"}
    assert f"{V3} in one.c" in said["-mno-ssse3"]
    assert f"{V3} in higher.rs" in said["-Ctarget-feature=-avx2"]


def test_a_warning_that_only_a_profile_raises_is_no_error(tmp_path):
    # Two compiles write tiny.o, and training reaches only the second.
    script = """
    mkdir other; (cd other; cc -Werror -c ../one.c -o ../tiny.o)
    cc $SHARED -Werror -c tiny.c; cc $SHARED tiny.o -o out/tiny$SUFFIX
    """
    project = script_project(tmp_path / "tiny", script, FILES)
    built = build(project, levels=[V1], pgo=True, test_command="python -c 'import tiny'")
    changes = {each.flag: each.files for each in built.report.levels[0].flags}
    assert changes["-w"] == ["one.c"]
    assert "tiny.c" in changes["-fprofile-use"]


def test_a_ccache_that_cannot_start_is_not_taken_for_the_compiler(tmp_path, monkeypatch):
    # The first call also makes it a file that the kernel refuses to run.
    wrap(
        monkeypatch,
        tmp_path / "bin",
        "ccache",
        f"echo no loader >&2; echo > {tmp_path}/bin/ccache; exit 127",
    )
    script = f"""
        cc -c absent.c 2> said || grep absent.h said
        if cc -c avx2.c; then echo has it; fi
        cc $SHARED -c tiny.c; {BUILD_TINY.replace("tiny.c", "tiny.o")}
    """
    files = {"absent.c": "#include <absent.h>\n", "avx2.c": "int has = __AVX2__;\n"}
    built = build(
        script_project(tmp_path / "tiny", script, files),
        test_command=CHECK_LEVEL,
    )
    assert (tmp_path / "bin/ccache").read_text() == "\n"
    assert [each.level for each in built.events if each.text == "has it"] == [V3]
    assert "no loader" not in built.log
    assert "-w" not in {change.flag for level in built.report.levels for change in level.flags}

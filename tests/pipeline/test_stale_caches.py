"""A build through the compiler cache gives what a cold build would."""

import ctypes
import zipfile

import pytest

from support.building import V1, build
from support.needs import need
from support.projects import script_project, write_files

pytestmark = pytest.mark.slow

EMBED = r"""
#define EMBED(name, how, file) \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ": ." how " " #file "\n.popsection");
"""
SOURCES = {
    "embed.h": EMBED,
    "embedded.c": '#include "embed.h"\nEMBED(embedded, "incbin", "data.txt")',
    "included.S": (
        '.section .rodata\n.globl included\nincluded:\n.include "data.inc"\n.section'
        ' .note.GNU-stack,""\n'
    ),
    "hidden.c": "#include <hidden.h>\nconst char hidden = HIDDEN;",
    "optional.c": "const char optional = '1'\n#if __has_include(<optional.h>)\n+ 1\n#endif\n;",
    "system.c": "#include <system.h>\nconst char system_ = SYSTEM;",
    "precompiled.c": '#include "all.h"\nconst char precompiled = ALL;',
    "second/hidden.h": "#define HIDDEN '1'",
    "outside.c": "#include <outside.h>\nconst char outside = OUTSIDE;",
}
SCRIPT = """
cc -x c-header -fPIC all.h
for file in embedded.c included.S hidden.c optional.c precompiled.c outside.c
do cc -fPIC -Ifirst -Isecond -c $file; done
cc -fPIC -MMD -isystem system -c system.c
cc -shared *.o -o out/libvalues.so
"""
NAMES = ("embedded", "included", "hidden", "optional", "system_", "precompiled", "outside")


def data_files(digit):
    files = {"data.txt": digit, "data.inc": f'.ascii "{digit}"\n'}
    return files | {
        "system/system.h": f"#define SYSTEM '{digit}'",
        "all.h": f"#define ALL '{digit}'\n",
    }


def values(built, folder):
    """Read from the one variant, which needs no installing."""
    with zipfile.ZipFile(built.wheel) as archive:
        (variant,) = next(each.variants.values() for each in built.report.binaries) or [
            "libvalues.so"
        ]
        library = ctypes.CDLL(archive.extract(variant, folder))
    return {name: ctypes.c_char.in_dll(library, name).value.decode() for name in NAMES}


def test_rebuilds(tmp_path, monkeypatch):
    need("ccache")
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv(
        "CPATH", str(write_files(tmp_path / "outside", {"outside.h": "#define OUTSIDE '1'"}))
    )
    project = script_project(tmp_path / "tiny", SCRIPT, SOURCES | data_files("1"))

    def again():
        return build(project, levels=[V1])

    assert values(again(), tmp_path / "1") == dict.fromkeys(NAMES, "1")
    write_files(
        project, data_files("2") | {"first/hidden.h": "#define HIDDEN '2'", "first/optional.h": ""}
    )
    assert values(again(), tmp_path / "2") == dict.fromkeys(NAMES, "2") | {"outside": "1"}
    write_files(tmp_path / "outside", {"outside.h": "#define OUTSIDE '2'"})
    assert values(again(), tmp_path / "3") == dict.fromkeys(NAMES, "2")

"""The official image leaves some of the C++ runtime's symbols global in every library."""

import io
import subprocess
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.building import V3, build
from support.needs import need
from support.projects import BUILD_TINY, COMPILED_LEVEL, script_project, write_files

SHOW_RUNTIME = Path(__file__).parents[2] / "docker/show-cxx-runtime.sh"
RUNTIME_SYMBOL = "_ZSt28__throw_bad_array_new_lengthv"
CORE = f"""
#include <vector>
{COMPILED_LEVEL}
extern "C" long *core_numbers(unsigned long count) {{
    return std::allocator<long>().allocate(count);
}}
extern "C" const char *core_level() {{ return COMPILED_LEVEL; }}
"""
OUTSIDE = """
#include <vector>
extern "C" const char *core_level();
extern "C" const char *outside_level() { return core_level(); }
extern "C" int outside_catches(unsigned long count) {
    try { return !std::allocator<long>().allocate(count); }
    catch (std::bad_array_new_length &) { return 7; }
}
"""


def defines(binary, name):
    symbols = (
        ELFFile(io.BytesIO(binary)).get_section_by_name(".dynsym").get_symbol_by_name(name) or []
    )
    return any(symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols)


@pytest.mark.full
def test_an_outside_library_that_links_to_ours_can_be_first_to_load_libstdcxx(
    image, tmp_path, monkeypatch
):
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")
    script = (
        f"{BUILD_TINY}; mkdir out/core; c++ $SHARED core.cpp -Wl,-soname,libcore.so -o"
        " out/core/libcore.so"
    )
    files = {"core.cpp": CORE, "show.sh": SHOW_RUNTIME.read_bytes()}
    # The official image has no need of it.
    before_all = "test ! -d /opt/toolchain || sh show.sh"
    built = build(
        script_project(tmp_path / "tiny", script, files),
        runner="container",
        before_all=before_all,
    )
    with zipfile.ZipFile(built.wheel) as archive:
        (variant,) = (name for name in built.names if "core" in name and V3 in name)
        assert defines(archive.read(variant), RUNTIME_SYMBOL)

    installed = built.install()
    folder = installed.site / "core"
    write_files(tmp_path, {"outside.cpp": OUTSIDE})
    for name, flags in {"lazy.so": [], "eager.so": ["-Wl,-z,now"]}.items():
        link = [f"-L{folder}", "-lcore", f"-Wl,-rpath,{folder}", *flags]
        subprocess.run(
            [need("g++"), "-shared", "-fPIC", "outside.cpp", *link, "-o", name],
            cwd=tmp_path,
            check=True,
        )
        done = installed.attempt(f"""
            import ctypes
            assert "libstdc++" not in open("/proc/self/maps").read()
            outside = ctypes.CDLL({str(tmp_path / name)!r})
            outside.outside_level.restype = ctypes.c_char_p
            print(outside.outside_level().decode(), outside.outside_catches(ctypes.c_ulong(2**63)))
        """)
        assert (done.returncode, done.stdout, done.stderr) == (0, f"{V3} 7\n", "")

"""The programs that are copied from this machine into an image."""

import subprocess

from allwheel._runners.toolbox import add_portable_copy
from support.needs import need
from support.projects import write_files


def copy_of(folder, name, program):
    (folder / "tools").mkdir()
    add_portable_copy(folder, folder, name, program)
    return folder / "tools" / name


def test_a_copy_loads_none_of_the_projects_libraries(tmp_path):
    needed = subprocess.check_output(["ldd", need("ccache")], text=True).split()
    broken = write_files(
        tmp_path / "lib", {name: "" for name in needed if name.startswith("libstdc++")}
    )
    variables = {"LD_LIBRARY_PATH": str(broken), "LD_PRELOAD": "libm.so.6"}
    assert subprocess.run(
        [need("ccache"), "--version"], env=variables, capture_output=True, check=False
    ).returncode

    ccache = copy_of(tmp_path, "ccache", need("ccache"))
    variables["CCACHE_DISABLE"] = "1"
    variables["CCACHE_DIR"] = str(tmp_path / "cache")
    seen = subprocess.check_output([ccache, need("printenv")], env=variables, text=True)
    assert f"LD_LIBRARY_PATH={broken}" in seen
    assert "LD_PRELOAD" not in seen


def test_an_emulated_program_still_gets_what_the_project_preloads(tmp_path):
    qemu = copy_of(tmp_path, "qemu-x86_64", need("qemu-x86_64-static"))
    command = [qemu, need("printenv"), "LD_PRELOAD"]
    assert (
        subprocess.check_output(command, env={"LD_PRELOAD": "libm.so.6"}, text=True)
        == "libm.so.6\n"
    )

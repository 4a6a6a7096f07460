"""A cache hit gives what a cold build would. When in doubt, or damaged, it is a miss."""

import ctypes
import os
import socket
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest

from allwheel._csrc import CSRC
from allwheel._driver.build.tracing import Tracer, UntraceableError, state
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
    "included.S": '.section .rodata\n.globl included\nincluded:\n.include "data.inc"\n.section .note.GNU-stack,""\n',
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
    return files | {"system/system.h": f"#define SYSTEM '{digit}'", "all.h": f"#define ALL '{digit}'\n"}


def values(built, folder):
    """Read from the one variant, which needs no installing."""
    with zipfile.ZipFile(built.wheel) as archive:
        (variant,) = next(each.variants.values() for each in built.report.binaries) or ["libvalues.so"]
        library = ctypes.CDLL(archive.extract(variant, folder))
    return {name: ctypes.c_char.in_dll(library, name).value.decode() for name in NAMES}


def test_rebuilds(tmp_path, monkeypatch):
    need("ccache")
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CPATH", str(write_files(tmp_path / "outside", {"outside.h": "#define OUTSIDE '1'"})))
    project = script_project(tmp_path / "tiny", SCRIPT, SOURCES | data_files("1"))

    def again():
        return build(project, levels=[V1], emulated_tests=False)

    assert values(again(), tmp_path / "1") == dict.fromkeys(NAMES, "1")
    write_files(project, data_files("2") | {"first/hidden.h": "#define HIDDEN '2'", "first/optional.h": ""})
    assert values(again(), tmp_path / "2") == dict.fromkeys(NAMES, "2") | {"outside": "1"}
    write_files(tmp_path / "outside", {"outside.h": "#define OUTSIDE '2'"})
    changed = again()
    assert values(changed, tmp_path / "3") == dict.fromkeys(NAMES, "2")
    wheel = changed.wheel.read_bytes()

    (entry,) = tmp_path.glob("cache/projects/tiny/builds/*/*")
    whole = entry.read_bytes()
    flipped = whole[:-2000] + bytes([whole[-2000] ^ 1]) + whole[-1999:]
    for damaged in (whole[: len(whole) // 2], flipped):
        entry.write_bytes(damaged)
        rebuilt = again()
        assert "is damaged" in rebuilt.log
        assert "Nothing has changed" not in rebuilt.log
        assert rebuilt.wheel.read_bytes() == wheel
    reused = again()
    assert "Nothing has changed" in reused.log
    assert reused.wheel.read_bytes() == wheel


@pytest.fixture
def trace(tmp_path):
    """Runs a command in a build's folder, and returns the inputs that were found."""
    root = tmp_path / "root"
    (root / "work").mkdir(parents=True)
    tracer = Tracer(SimpleNamespace(root=root, project=root, cache_folder=root, work=root / "work", toolbox=CSRC))

    def run(command):
        tracer.start()
        variables = tracer.added_to({"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "OUTSIDE": str(tmp_path)})
        subprocess.run(["sh", "-ec", command], cwd=root, env=variables, check=True)
        return tracer.inputs()

    return run


def test_whatever_a_build_looks_at_outside_is_an_input(tmp_path, trace):
    files = dict.fromkeys(["by_shell", "by_python", "by_link", "by_assembler", "relative", "listed/a", "unread"], "1")
    write_files(tmp_path, {**files, "bin/tool": "#!/bin/sh\n", "libstatic.a": "!<arch>\n"})
    (tmp_path / "bin/tool").chmod(0o755)
    inputs = trace(f"""
        read line < $OUTSIDE/by_shell || true; tool; ls $OUTSIDE/listed; test ! -e $OUTSIDE/absent; cat ../relative
        {os.path.realpath(sys.executable)} -BIS -c "open('{tmp_path}/by_python')"
        ln -s $OUTSIDE/by_link link; cat link
        echo '.incbin "{tmp_path}/by_assembler"' | cc -shared -z noexecstack -xassembler - -L$OUTSIDE -lstatic
    """)

    def is_noticed(name):
        before = {path: state(path) for path in inputs}
        write_files(tmp_path, {name: "2"})
        return before != {path: state(path) for path in inputs}

    assert inputs == {path: state(path) for path in inputs}
    names = [*list(files)[:5], "bin/tool", "bin/new_tool", "libstatic.a", "listed/b", "absent"]
    assert [name for name in [*names, "unread"] if is_noticed(name)] == names


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo 'int main(){}' | cc -static -xc - -o tool; ./tool", "linked statically"),
        ("cp /bin/true tool; chmod u+s tool; ./tool", "setuid"),
        ('ldd /bin/sh > listed; grep libc listed; test -z "$(grep tracer.so listed)"', "linked statically"),
        ("env -i /bin/true", "cleared environment"),
        ("bash -c ': < /dev/tcp/127.0.0.1/{port}'", "network"),
        ("cat $OUTSIDE/edited; sleep 0.02; cp $OUTSIDE/edited copy; mv copy $OUTSIDE/edited", "changed meanwhile"),
    ],
)
def test_a_build_that_cannot_be_followed_is_not_kept(tmp_path, trace, command, reason):
    write_files(tmp_path, {"edited": "1"})
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(UntraceableError, match=reason):
        trace(command.replace("{port}", str(server.getsockname()[1])))


def test_the_static_patchelf_of_a_build_image_is_no_obstacle(trace):
    assert trace("echo 'int main(){}' | cc -static -xc - -o patchelf; ./patchelf")


def test_programs_do_not_notice_the_tracer(trace):
    assert trace("""
        echo 'int main(){}' | cc -fsanitize=address -xc - -o checked; ASAN_OPTIONS=detect_leaks=0 ./checked
        test -z "$(readelf -V $LD_PRELOAD | grep 'GLIBC_2.[3-9][0-9]')"
    """)


def test_a_tracer_that_does_not_load_is_left_out(tmp_path, monkeypatch, trace):
    write_files(tmp_path, {"bin/cc": '#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done; echo foreign > "$2"\n'})
    (tmp_path / "bin/cc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with pytest.raises(UntraceableError, match="could not be traced"):
        trace('test -z "$LD_PRELOAD"')

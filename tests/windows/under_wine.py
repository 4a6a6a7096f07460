"""Windows CPython under Wine, with MinGW.

It needs set-up.sh, so only `make test-windows` runs it.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from kit.builds import SOURCES, SUITES
from support.farm import QUICK, LiveFarm
from support.farm_projects import quick_project
from support.package_index import PackageIndex
from support.projects import c_module, write_files

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
HOME = HERE.parents[1] / "build/windows"
PYTHON = HOME / "python/python.exe"
QUICKLY = [
    f"--levels={QUICK['levels'][0]}",
    "--no-emulated-tests",
    f"--python=3.{sys.version_info.minor}",
]


def on_windows(path):
    return f"Z:{path}"


def wine(*command, cwd, status=0, **variables):
    """Returns what it printed, with its standard output first."""
    bridge = f"{on_windows(PYTHON)} -I -S {on_windows(HERE / 'mingw.py')}"
    environment = {
        # Nothing else of Linux's, such as pip's settings.
        **{name: os.environ[name] for name in ("PATH", "HOME")},
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(HOME / "prefix"),
        "WINEDEBUG": "-all",
        # NumPy needs Microsoft's C library, which comes with this Python. A crash must not wait in
        # a debugger.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=",
        "WINEPATH": on_windows(PYTHON.parent / "Library/bin"),
        "DIST_EXTRA_CONFIG": on_windows(HERE / "mingw.cfg"),
        "CC": f"{bridge} gcc",
        "CXX": f"{bridge} g++",
        **variables,
    }
    done = subprocess.run(
        ["wine", *command],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=3600,
    )
    said = [
        stream.decode(errors="replace").replace("\r\n", "\n")
        for stream in (done.stdout, done.stderr)
    ]
    assert done.returncode == status, "".join(said)
    return said


def allwheel(*arguments, **options):
    return wine(PYTHON, "-m", "allwheel", *arguments, **options)


@pytest.fixture(scope="module", autouse=True)
def _one_wine_server():
    """Wine's own programs would otherwise start with each command, and hold its pipes open."""
    environment = {
        **os.environ,
        "WINEPREFIX": str(HOME / "prefix"),
        "WINEDEBUG": "-all",
        "LANG": "C.UTF-8",
    }
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["wineserver", "--wait"], env=environment, check=True)
    for command in (["wineserver", "--persistent"], ["wineboot"]):
        subprocess.run(command, env=environment, check=True, **quiet)
    yield
    subprocess.run(["wineserver", "--kill"], env=environment, check=True)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with LiveFarm(tmp_path_factory.mktemp("farm")) as live:
        yield live


@pytest.fixture
def to_farm(farm, tmp_path):
    return {"cwd": tmp_path, "ALLWHEEL_URL": farm.url, "ALLWHEEL_TOKEN": farm.token}


def test_the_kits_tests_pass(tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "--confcutdir=.", "-p", "windows.kit_settings"]
    output, _ = wine(
        PYTHON,
        "-m",
        "pytest",
        *options,
        *SUITES,
        "test_numpy_example.py",
        cwd=HERE.with_name("kit"),
    )
    print(output)
    assert "skipped" not in output


def test_the_starters_sdist_installs_and_passes_its_test_with_no_allwheel(tmp_path):
    output, _ = allwheel("init", "my fast", "--name", "fast", cwd=tmp_path)
    assert 'allwheel submit "my fast"' in output
    assert (
        allwheel("init", "my fast", "--refresh", cwd=tmp_path)[0] == "The headers are up to date.\n"
    )
    wine(PYTHON, "-m", "build", "--sdist", "--no-isolation", "-o", ".", "my fast", cwd=tmp_path)
    shutil.rmtree(tmp_path / "my fast")
    wine(PYTHON, "-m", "venv", "--without-pip", "clean", cwd=tmp_path)
    python = tmp_path / "clean/Scripts/python.exe"
    wheels = ["--no-index", "--find-links", on_windows(HOME / "wheels")]
    install = ["--python", on_windows(python), "install", "--no-cache-dir", "--no-compile", *wheels]
    wine(PYTHON, "-m", "pip", *install, "fast-0.1.0.tar.gz", cwd=tmp_path)
    assert not list((tmp_path / "clean").rglob("allwheel*"))
    shutil.unpack_archive(tmp_path / "fast-0.1.0.tar.gz", tmp_path, filter="data")
    _, said = wine(python, "-m", "unittest", "discover", "-s", "fast-0.1.0/tests", cwd=tmp_path)
    print(said)
    assert ("Ran 0" in said, said.splitlines()[-1][:2]) == (False, "OK")


def test_the_branches_for_msvc_agree_with_those_for_gcc(tmp_path):
    """MinGW compiles both, so this says nothing of MSVC itself."""
    compiler = [
        "x86_64-w64-mingw32-g++-posix",
        "-std=c++17",
        "-static",
        "-mxsave",
        f"-I{HERE.parents[1]}/csrc/include",
    ]
    said = []
    for disguise in ([], ["-include", HERE / "not_gcc.h"]):
        subprocess.run(
            [*compiler, *disguise, SOURCES / "standalone.cpp", "-o", tmp_path / "a.exe"], check=True
        )
        said.append([wine("a.exe", command, cwd=tmp_path)[0] for command in ("features", "width")])
    assert "SSE3" in said[0][0]
    assert said == [[said[0][0], "4\n"], [said[0][0], "1\n"]]


def test_every_module_but_the_drivers_and_the_load_caches_imports(tmp_path):
    script = (
        "import allwheel, importlib, pkgutil\nnames = [each.name for each in"
        " pkgutil.walk_packages(allwheel.__path__, 'allwheel.')]\nfor_linux = ('allwheel._driver',"
        " 'allwheel._kit.cache', 'allwheel.__main__')\nnames = [name for name in names if not"
        " name.startswith(for_linux)]\nprint(len(list(map(importlib.import_module, names))),"
        " [getattr(allwheel, name) for name in allwheel.__all__])"
    )
    assert int(wine(PYTHON, "-c", script, cwd=tmp_path)[0].split()[0]) > 100


@pytest.mark.parametrize(
    ("command", "instead"),
    [
        ("build .", "allwheel submit"),
        ("cpu", "allwheel submit"),
        ("check a.whl", "WSL"),
        ("serve", "WSL"),
    ],
)
def test_a_command_that_needs_linux_says_what_to_do(tmp_path, command, instead):
    _, said = allwheel(*command.split(), cwd=write_files(tmp_path, {"a.whl": ""}), status=2)
    assert ("Linux" in said, instead in said, "Traceback" in said) == (True, True, False)


def test_load_says_what_to_do(tmp_path):
    _, said = wine(
        PYTHON, "-c", "import allwheel; allwheel.load('a', ['a.cpp'])", cwd=tmp_path, status=1
    )
    assert "UnavailableError: allwheel.load() needs Linux" in said
    assert "allwheel init FOLDER --from FILE" in said


def test_doctor_finds_the_farm(to_farm):
    states = {
        each["name"]: each["state"]
        for each in json.loads(allwheel("doctor", "--json", **to_farm)[0])["checks"]
    }
    assert (states["compiler"], states["service"]) == ("skipped", "ok")


def test_a_folder_as_windows_has_it_builds_on_a_farm(tmp_path, to_farm):
    files = {
        "tools/make header": b"#!/bin/sh\r\necho '#define WORD \"made\"' > word.h\r\n",
        "build/lib.win-amd64/stale.c": "",
    }
    during_build = (
        "assert not os.path.exists('build/lib.win-amd64'); subprocess.run(['tools/make header'],"
        " check=True)"
    )
    quick_project(
        tmp_path / "my código", during_build=during_build, code='#include "word.h"', files=files
    )
    # Neither Windows' variables nor its code page may touch these.
    test = "python -c \"import quick; print('\\u4e16\\u754c')\" && test $OS = unset"
    options = [*QUICKLY, "--environment=OS=unset", f"--test-command={test}", "-o", "out", "--json"]
    build = json.loads(allwheel("submit", ".\\my código", *options, **to_farm)[0])
    assert build["state"] == "succeeded"
    assert len(list((tmp_path / "out").glob("quick-1.0-*manylinux*.whl"))) == 1
    assert "世界" in allwheel("logs", build["id"], **to_farm)[0]


def test_the_client_submits_one_file(tmp_path, to_farm):
    write_files(
        tmp_path, {"src/one.c": c_module("one", code='#include "../inc/one.h"'), "inc/one.h": ""}
    )
    script = (
        "import allwheel\n"
        "with allwheel.Client() as client:\n"
        f"    build = client.wait(client.submit('src\\\\one.c', {QUICK!r}).id, timeout=1200)\n"
        "print(build.state, build.failure)"
    )
    assert wine(PYTHON, "-c", script, **to_farm)[0] == "succeeded None\n"


def test_a_requirements_file_is_rebuilt_from_the_index_in_pip_ini(tmp_path, to_farm):
    def with_names_that_windows_lacks(folder, name, version):
        project = quick_project(folder, name, version, files={"aux.c": "", "what?": "", "a:b": ""})
        (project / "link.c").symlink_to("module.c")
        return project

    with PackageIndex(tmp_path / "index") as index:
        with tarfile.open(index.add_sdist("quick", make=with_names_that_windows_lacks)) as sdist:
            assert sdist.getmember("quick-1.0/link.c").issym()
        index.add_built_wheel("quick")
        files = {
            "venv/pip.ini": f"[global]\r\nindex-url = {index.url}\r\n",
            "r.txt": "-r sub/more.txt\r\nabsent; sys_platform == 'win32'\r\n".encode("utf-16"),
            "sub/more.txt": "-c limits.txt\r\nquick\r\n",
            "sub/limits.txt": "quick<2\r\n",
        }
        write_files(tmp_path, files)
        allwheel(
            "submit",
            "-r",
            "r.txt",
            *QUICKLY,
            "--from-source",
            "--no-find-tests",
            VIRTUAL_ENV="venv",
            **to_farm,
        )
    copy = (tmp_path / "r.allwheel.txt").read_text()
    assert ("-c sub/limits.txt" in copy, "--hash" in copy or to_farm["ALLWHEEL_URL"] in copy) == (
        True,
        True,
    )

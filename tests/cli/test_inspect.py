"""`allwheel inspect`, on real environments and processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import uv

from allwheel._installed.process import Process
from promises.stored import stored_file
from promises.surface import RELEASED
from support.building import V1, V2, V3, Installed, build
from support.package_index import sha256_of
from support.projects import c_module, script_project, write_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`tiny` differs on each level, and `pkg.same` is one file for all."""
    script = (
        "mkdir out/pkg; cc $SHARED tiny.c -o out/tiny$SUFFIX; cc $SHARED same.c -o"
        " out/pkg/same$SUFFIX"
    )
    files = {"same.c": c_module("same", level='"any"')}
    built = build(
        script_project(tmp_path_factory.mktemp("inspect") / "tiny", script, files),
        levels=(V1, V2, V3),
    )
    (same,) = (each for each in built.report.binaries if each.path.startswith("pkg/"))
    assert len(set(same.variants.values())) == 1
    return built.wheel


@pytest.fixture
def installed(wheel, tmp_path):
    return Installed(wheel, folder=tmp_path / "my environment")


@contextmanager
def running(installed, code, **variables):
    """Yields its process id, once it has run the code."""
    command = [installed.python, "-c", f"import os; {code}; print(flush=True); input()"]
    with subprocess.Popen(
        command, env=os.environ | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        try:
            yield str(process.pid)
        finally:
            process.kill()


@pytest.fixture
def inspect(allwheel):
    def inspect(*arguments):
        status, out, err = allwheel("inspect", "--json", *map(str, arguments))
        assert status == 0, err
        (package,) = json.loads(out)["packages"]
        return package

    return inspect


def test_an_environment_is_read_and_none_of_it_runs(
    installed, allwheel, inspect, tmp_path, monkeypatch
):
    alarm = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    write_files(
        installed.site, {"a.pth": alarm, "sitecustomize.py": alarm, "pkg/__init__.py": alarm}
    )
    write_files(tmp_path, {"json.py": alarm})
    found = inspect("--python", installed.python)
    assert (found["name"], found["levels"], found["level"]) == ("tiny", [V1, V2, V3], V3)
    monkeypatch.setenv("ALLWHEEL_LEVEL", V2)
    monkeypatch.setenv("VIRTUAL_ENV", str(installed.folder))
    assert allwheel("inspect")[1].splitlines()[3].split() == [
        "tiny",
        "1.0",
        f"{V1},",
        f"{V2},",
        V3,
        V2,
    ]
    assert not (tmp_path / "ran").exists()
    assert "has none of our wheels" in allwheel("inspect", "--python", sys.executable)[1]


def test_a_process_has_the_level_that_it_loaded(installed, inspect):
    ceilings = {
        V1: V1,
        V2: V2,
        V3: V3,
        "x86_64_v4": V3,
        "x86_64_v4_icl": V3,
        "aarch64_v8": V3,
        "none": V3,
        "": V3,
    }
    for ceiling, level in ceilings.items():
        with running(installed, "import tiny", ALLWHEEL_LEVEL=ceiling) as pid:
            found = inspect("--pid", pid)
            assert (found["level"], found["possible_levels"]) == (level, [level]), ceiling
    changing = (
        f"os.environ['ALLWHEEL_LEVEL'] = {V2!r}; import tiny; del os.environ['ALLWHEEL_LEVEL']"
    )
    with running(installed, changing, ALLWHEEL_LEVEL=V1) as pid:
        assert inspect("--pid", pid)["level"] == V2
    with running(installed, "pass") as pid:
        assert inspect("--pid", pid)["state"] == "not loaded"


def test_a_program_is_looked_up_among_the_processs_own_files(tmp_path):
    """As in a container, whose PATH has folders that are not here."""
    write_files(
        tmp_path, {"opt/app/bin/python": "", "opt/app/lib/python3.12/site-packages/a.py": ""}
    )
    process = Process(os.getpid())
    process._root, process._program, process.variables = (
        tmp_path,
        "python",
        {"PATH": "/absent:/opt/app/bin:/usr/bin"},
    )
    assert process.folders() == [tmp_path / "opt/app/lib/python3.12/site-packages"]


def test_a_file_that_levels_share_is_a_guess_and_says_so(installed, allwheel):
    with running(installed, "import pkg.same", ALLWHEEL_LEVEL=V2) as pid:
        assert f"probably {V2}, or else {V1}, {V3}" in allwheel("inspect", "--pid", pid)[1]
    with running(installed, "import tiny, pkg.same", ALLWHEEL_LEVEL=V2) as pid:
        assert "probably" not in allwheel("inspect", "--pid", pid)[1]


@pytest.mark.parametrize("module", ["tiny", "pkg.same"])
def test_a_process_from_before_an_install_must_be_restarted(installed, wheel, inspect, module):
    with running(installed, f"import {module}") as pid:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            installed.python,
            "install",
            "-q",
            "--force-reinstall",
        ]
        subprocess.run([*pip, "--no-index", wheel], check=True)
        found = inspect("--pid", pid)
        assert (found["state"], found["level"]) == ("replaced", None)


def test_a_wheel_of_the_first_release_is_read_too(inspect, tmp_path):
    (listed,) = json.loads((RELEASED / "sqlite.json").read_text())["replies"]["/api/v1/builds/1"][
        "wheels"
    ]
    installed = Installed(
        Path(shutil.copy(stored_file(listed["sha256"]), tmp_path / listed["filename"]))
    )
    with running(installed, f"os.environ['ALLWHEEL_LEVEL'] = {V1!r}; import finished") as pid:
        assert inspect("--pid", pid)["possible_levels"] == [V1]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--pid", "999999999"], "There is no process"),
        (["--python", "nowhere"], "Cannot run nowhere"),
        (["--python", "true"], "does not answer as Python"),
        (["--python", "python", "--pid", "1"], "either --python or --pid"),
        (["-r", "r.txt"], "is not a copy"),
    ],
)
def test_bad_input_is_named(allwheel, tmp_path, arguments, complaint):
    write_files(tmp_path, {"r.txt": "tiny"})
    status, _, err = allwheel("inspect", *arguments)
    assert (status, complaint in err) == (2, True), err


@pytest.mark.parametrize("has_hashes", [True, False])
def test_the_printed_lines_deploy_onto_an_environment_that_has_those_versions(
    index, allwheel, tmp_path, has_hashes
):
    def line(name, *files):
        return f"{name}==1.0" + "".join(
            f" --hash=sha256:{sha256_of(each)}" for each in files if has_hashes
        )

    def differences(file="r.allwheel.txt"):
        status, out, _ = allwheel("inspect", "--python", "environment", "-r", file, "--json")
        found = {each["name"]: each["found"] for each in json.loads(out)["differences"]}
        assert status == bool(found)
        return found

    def shell(command):
        pip = (
            f"pip() {{ {sys.executable} -m pip --python environment --disable-pip-version-check"
            ' "$@"; }'
        )
        variables = {
            "VIRTUAL_ENV": str(tmp_path / "environment"),
            "UV_NO_CACHE": "1",
            "PIP_NO_CACHE_DIR": "1",
        }
        script = f'{pip}; uv() {{ {uv.find_uv_bin()} "$@"; }}; {command}'
        subprocess.run(["sh", "-c", script], env=os.environ | variables, check=True)

    alpha = line("alpha", index.add_sdist("alpha"), index.add_built_wheel("alpha"))
    pure = line("pure", index.add_wheel("pure", tag="py3-none-any"))
    write_files(
        tmp_path, {"r.txt": f"-i {index.url}\n{alpha}\n{pure}\nother ; sys_platform == 'win32'"}
    )
    build_file = ["build", "-r", "r.txt", "--runner", "host", "--levels", V1, "--no-emulated-tests"]
    build_file += ["--from-source", "--no-find-tests"]
    lines = [
        each.strip() for each in allwheel(*build_file)[1].splitlines() if "-r r.allwheel" in each
    ]
    assert [each.split()[0] for each in lines] == ["pip", "uv"]
    for deploy in lines:
        shell(f"uv venv -q --clear --python {sys.executable} environment")
        assert differences() == {"alpha": "not installed", "pure": "not installed"}
        shell("uv pip install -q -r r.txt")
        assert differences("r.txt") == {"alpha": "1.0, not our wheel"}
        shell(deploy)
        assert differences() == {}
    if has_hashes:
        status, out, _ = allwheel(*build_file, "--test-command", "python -c 'import alpha'")
        assert status == 0, out
        assert differences()["alpha"].startswith("1.0, our build 1x")

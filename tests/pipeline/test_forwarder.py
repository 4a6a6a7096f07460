"""One wheel with every kind of module, at every level that this CPU runs."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from allwheel._cpu.levels import this_cpu
from support.building import V1, V2, V3, Installed, build
from support.needs import need, need_level
from support.projects import c_module, script_project

pytestmark = pytest.mark.slow

LEVELS = [level.name for level in this_cpu().levels]
SCRIPT = """
mkdir -p out/pkg/deep
touch out/pkg/__init__.py out/pkg/deep/__init__.py
cc $SHARED tiny.c -o out/tiny$SUFFIX
cc $SHARED single.c -o out/pkg/deep/single$SUFFIX
cc $SHARED multi.c -o out/pkg/multi$SUFFIX
cc $SHARED -DPy_LIMITED_API=0x03090000 stable.c -o out/pkg/stable.abi3.so
cc $SHARED same.c -o out/pkg/same$SUFFIX
cc $SHARED user.c -o out/user$SUFFIX
"""
EXPORTS = "int counter = 40; const char *exported(void) { counter++; return COMPILED_LEVEL; }"
EVERY_LEVEL = """
import tiny, pkg.deep.single, pkg.multi, pkg.stable
print(*{module.level() for module in (tiny, pkg.deep.single, pkg.multi, pkg.stable)})
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    files = {
        "single.c": c_module("single"),
        "multi.c": c_module("multi", multi_phase=True),
        "stable.c": c_module("stable"),
        "same.c": c_module("same", level='"same"'),
        "user.c": c_module(
            "user", code="__attribute__((weak)) const char *exported(void);", level="exported()"
        ),
    }
    return build(
        script_project(tmp_path_factory.mktemp("all") / "tiny", SCRIPT, files, code=EXPORTS),
        emulate=True,
        levels=(),
    )


@pytest.fixture(scope="module")
def installed(built):
    return built.install()


def test_every_module_takes_the_best_level(installed):
    assert installed.run(EVERY_LEVEL) == LEVELS[-1]


@pytest.mark.parametrize("level", LEVELS)
def test_the_variable_is_a_ceiling(installed, level):
    assert installed.run(EVERY_LEVEL, ALLWHEEL_LEVEL=level) == level


@pytest.mark.parametrize(
    ("cpu", "level"),
    [
        ("Opteron_G1", V1),
        ("Nehalem", V2),
        ("SandyBridge", V2),
        ("Haswell,-xsave", V2),
        ("Haswell,-fma", V2),
        ("Haswell", V3),
    ],
)
def test_an_emulated_cpu_gets_its_level_whatever_the_ceiling(installed, cpu, level):
    need_level(V3)
    assert installed.run(EVERY_LEVEL, cpu=cpu, ALLWHEEL_LEVEL="x86_64_v4") == level


@pytest.mark.parametrize(("name", "complaints"), [("", 0), ("aarch64_sve", 0), ("avx2", 1)])
def test_other_names_are_ignored(installed, name, complaints):
    done = installed.attempt(EVERY_LEVEL, ALLWHEEL_LEVEL=name)
    assert done.stdout.strip() == LEVELS[-1]
    assert (
        len(done.stderr.splitlines())
        == done.stderr.count("ignoring ALLWHEEL_LEVEL=avx2")
        == complaints
    )


def test_debug_gives_a_line_for_each_module(installed):
    lines = installed.attempt(
        EVERY_LEVEL, ALLWHEEL_DEBUG="1", ALLWHEEL_LEVEL=V1
    ).stderr.splitlines()
    assert len(lines) == 4
    assert all(
        f"chose {V1}, as ALLWHEEL_LEVEL is {V1} (this CPU is {LEVELS[-1]})" in line
        for line in lines
    )


def test_modules_agree_although_the_variable_changes(installed):
    code = (
        f"import os, tiny; os.environ['ALLWHEEL_LEVEL'] = '{V1}'; import pkg.multi;"
        " print(pkg.multi.level())"
    )
    assert installed.run(code) == LEVELS[-1]


def test_a_module_keeps_its_name_and_file_and_hides_its_variants(installed):
    code = """
    import json, pkgutil, pkg, pkg.deep.single as single
    stem = single.__file__.rpartition("/")[2].split(".")[0]
    print(json.dumps([single.__name__, single.level.__module__, stem,
                      [each.name for each in pkgutil.iter_modules(pkg.__path__)]]))
    """
    assert json.loads(installed.run(code)) == [
        *["pkg.deep.single"] * 2,
        "single",
        ["deep", "multi", "same", "stable"],
    ]


def test_a_multi_phase_module_can_be_imported_afresh(installed):
    code = (
        "import sys, pkg.multi as a; del sys.modules['pkg.multi']; import pkg.multi as b; print(a"
        " is b, b.level())"
    )
    assert installed.run(code) == f"False {LEVELS[-1]}"


def test_a_pickle_travels_between_levels(installed):
    pickled = installed.run("import pickle, pkg.multi; print(pickle.dumps(pkg.multi.level))")
    assert (
        installed.run(f"import pickle; print(pickle.loads({pickled})())", ALLWHEEL_LEVEL=V1) == V1
    )


@pytest.mark.parametrize("first", ["import tiny", "pass"])
def test_ctypes_reaches_a_modules_functions_and_data(installed, first):
    code = f"""
    import ctypes, importlib.util
    {first}
    library = ctypes.CDLL(importlib.util.find_spec("tiny").origin)
    library.exported.restype = ctypes.c_char_p
    print(library.exported().decode(), ctypes.c_int.in_dll(library, "counter").value)
    """
    assert installed.run(code) == f"{LEVELS[-1]} 41"


def test_rtld_global_shares_a_modules_symbols(installed):
    code = (
        "import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL); import tiny, user;"
        " print(user.level())"
    )
    assert installed.run(code) == LEVELS[-1]


def test_threads_can_import_at_once(installed):
    code = """
    import importlib, concurrent.futures as futures
    names = ["tiny", "pkg.multi", "pkg.stable", "pkg.deep.single"] * 4
    def level(name): return importlib.import_module(name).level()
    print(*set(futures.ThreadPoolExecutor(16).map(level, names)))
    """
    assert installed.run(code) == LEVELS[-1]


def test_threads_that_race_through_a_fresh_forwarder_get_one_variant(installed, tmp_path):
    need_level(V2)
    program = tmp_path / "race"
    source = Path(__file__).with_name("forwarder_race.c")
    subprocess.run([need("cc"), "-pthread", "-rdynamic", source, "-o", program, "-ldl"], check=True)
    (forwarder,) = installed.site.glob("pkg/multi.*.so")
    done = subprocess.run(
        [program, forwarder, "PyInit_multi", *LEVELS * 4],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    variants = done.stdout.splitlines()
    assert variants == variants[:1] * len(LEVELS) * 4
    (announcement,) = done.stderr.splitlines()
    (level,) = (level for level in LEVELS if f"chose {level}," in announcement)
    assert variants[0] == f"{forwarder}.{level}"


def test_a_link_to_the_module_alone_works(installed, tmp_path):
    (module,) = installed.site.glob("tiny.*.so")
    (tmp_path / module.name).symlink_to(module)
    assert installed.run(
        "import tiny; print(tiny.__file__, tiny.level())", PYTHONPATH=str(tmp_path)
    ).split() == [
        str(tmp_path / module.name),
        LEVELS[-1],
    ]


def test_a_read_only_install_works(installed):
    mount = 'mount --bind -o ro "$0" "$0" && ! touch "$0/new" && exec "$@"'
    command = [
        need("unshare"),
        "-Urm",
        "sh",
        "-c",
        mount,
        installed.site,
        installed.python,
        "-c",
        EVERY_LEVEL,
    ]
    assert (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        == LEVELS[-1]
    )


def test_a_lost_variant_is_an_import_error(installed, tmp_path):
    shutil.copytree(
        installed.site / "pkg", tmp_path / "pkg", ignore=shutil.ignore_patterns("*.so.*")
    )
    error = installed.attempt("import pkg.multi", PYTHONPATH=str(tmp_path)).stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    assert re.search(rf"/multi\.[\w-]+\.so\.{LEVELS[-1]}:", error)
    assert "--include-package-data" in error


def test_identical_binaries_are_stored_once(built):
    assert [name.rpartition(".")[2] for name in built.names if name.startswith("pkg/same.")] == [
        "so",
        V1,
    ]


def test_the_report_and_the_manifest_describe_the_wheel(built):
    report = json.loads(built.wheel.with_name(f"{built.wheel.name}.report.json").read_text())
    with zipfile.ZipFile(built.wheel) as archive:
        manifest = json.loads(archive.read("tiny-1.0.dist-info/allwheel.json"))
    assert report["schema_version"] == manifest["schema_version"] == 1
    assert [level["name"] for level in report["levels"]] == manifest["levels"] == LEVELS
    assert [level["proof"] for level in report["levels"]] == [
        *["emulated"] * 3,
        "native",
        "native",
    ][: len(LEVELS)]
    assert not report["tests_ran"]
    assert all(binary["seen_by_shim"] for binary in report["binaries"])
    assert {"prepare", "compile", "assemble", "verify"} <= report["seconds"].keys()


def test_pip_installs_it_and_leaves_nothing_behind(built, tmp_path):
    environment = Installed(built.wheel, "pip", folder=tmp_path / "environment")
    environment.uv("pip", "uninstall", "--python", environment.python, "tiny")
    before = set(environment.site.iterdir())
    pip = [environment.python, "-m", "pip", "-q"]
    subprocess.run([*pip, "install", "--no-index", built.wheel], check=True)
    assert environment.run(EVERY_LEVEL) == LEVELS[-1]
    subprocess.run([*pip, "uninstall", "--yes", "tiny"], check=True)
    assert set(environment.site.iterdir()) == before


def test_auditwheel_finds_the_tag_true(built):
    shown = subprocess.run(
        [sys.executable, "-m", "auditwheel", "show", "--json", built.wheel], capture_output=True
    )
    assert json.loads(shown.stdout)["overall_tag"] in built.wheel.name


@pytest.mark.full
def test_pyinstaller_collects_the_variants(built, tmp_path):
    environment = Installed(built.wheel, "pyinstaller", folder=tmp_path / "environment")
    (tmp_path / "app.py").write_text(EVERY_LEVEL)
    command = [environment.python, "-m", "PyInstaller", "--log-level=ERROR", "app.py"]
    subprocess.run(command, cwd=tmp_path, check=True)
    shutil.rmtree(environment.folder)
    for level in (LEVELS[0], LEVELS[-1]):
        done = subprocess.run(
            tmp_path / "dist/app/app", env={"ALLWHEEL_LEVEL": level}, capture_output=True, text=True
        )
        assert done.stdout.strip() == level, done.stderr


def test_a_forwarder_exports_no_public_name_of_its_own(installed):
    (forwarder,) = installed.site.glob("tiny.*.so")
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", forwarder], text=True
    )
    assert {name for name in listing.split() if not name.startswith("_")} == {
        "PyInit_tiny",
        "counter",
        "exported",
    }

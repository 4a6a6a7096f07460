"""A setting holds or the summary names it, and a mistake stops a build before it compiles."""

import os
import subprocess
from contextlib import suppress

import pytest

from allwheel._errors import AllwheelError, InputError
from allwheel._model.remarks import remarks
from allwheel._model.target import this_python
from allwheel._pipeline.local_build import build_locally
from allwheel._runners.pythons import find_on_host
from support.building import CHECK_LEVEL, V1, V3, build
from support.needs import need_level
from support.package_index import PackageIndex
from support.projects import BUILD_TINY, COMPILED_LEVEL, script_project, write_files

pytestmark = pytest.mark.slow

CONFIGURED = f"""
[tool.cibuildwheel]
build = "cp{this_python().replace(".", "")}-*"
manylinux-x86_64-image = "manylinux2014"
environment = {{ PIP_CONSTRAINT = "pins.txt", PIP_PREFER_BINARY = "1" }}
[tool.cibuildwheel.windows]
"""
AT_ROOT = """
[tool.allwheel]
package-dir = "python"
test-command = [
    "python -c 'import tiny, tool'",
    "test -d $VIRTUAL_ENV/lib/*/site-packages/tool-1.dist-info",
]
test-requires = ["tool"]
"""


def test_what_holds_and_what_the_summary_names(tmp_path, monkeypatch):
    root = write_files(tmp_path / "root", {"pyproject.toml": AT_ROOT, "pins.txt": "tool==1"})
    script_project(root / "python", requires=["tool"], toml=CONFIGURED)
    monkeypatch.setenv("CIBW_TEST_COMMAND", "a-secret")
    with PackageIndex(tmp_path / "index") as index:
        for version in "12":
            index.add_wheel("tool", version, tag="py3-none-any")
        monkeypatch.setenv("ALLWHEEL_INDEX_URL", index.url)
        built = build(root, levels=[V1, "aarch64_v8"], ship_untested=True)
    report, summary = built.report, "\n".join(remarks(built.report))
    assert (report.build_requirements, report.tests_ran) == (["tool==1"], True)
    ignored = [
        "CIBW_TEST_COMMAND",
        "level aarch64_v8",
        "PIP_PREFER_BINARY",
        "manylinux-x86_64-image",
    ]
    assert list(report.ignored_settings) == ignored
    assert [name for name in ignored if name not in summary or name not in built.log] == []
    assert "Ignored in the cibuildwheel configuration: build." in summary
    assert f"musllinux_x86_64 (cp{this_python().replace('.', '')}); windows." in summary
    assert "a-secret" not in built.log + report.model_dump_json()


def refusal(project, **options):
    events = []
    with pytest.raises(AllwheelError) as failure:
        build(project, levels=[V1], events=events, **options)
    assert "compile" not in {event.stage for event in events}
    return str(failure.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"python": [this_python(), "3.98"]}, "Python 3.98 is not on this machine"),
        ({"test_sources": ["tests"]}, "test-sources names 'tests'"),
        (
            {"test_sources": ["made", "tests"], "before_all": "touch made"},
            "test-sources names 'tests'",
        ),
        ({"test_requires": ["-r {package}/dev.txt"]}, "test-requires names 'dev.txt'"),
        ({"test_requires": ["-r", "dev.txt"]}, "test-requires names 'dev.txt'"),
        ({"test_command": "python -c 'import tiny"}, "test-command is not a valid shell command"),
    ],
)
def test_a_mistake_is_found_before_the_first_compile(tmp_path, options, message):
    assert message in refusal(script_project(tmp_path / "tiny"), **options)


LATER = """
[[tool.cibuildwheel.overrides]]
select = "cp312-*"
test-sources = ["tests"]
"""


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("3.13t", "knows only 3.9, "),
        ("3.15t", "has no Python 3.15t; it has 3.9, "),
        ("3.12", "names 'tests'"),
    ],
)
def test_a_later_pythons_job_is_checked_before_the_first_compiles(tmp_path, image, later, message):
    project = script_project(tmp_path / "tiny", toml=LATER)
    # A source distribution would go on without the tests that it lacks.
    (project / "PKG-INFO").unlink()
    assert message in refusal(project, runner="container", image=image, python=["3.11", later])


def test_an_image_without_cibuildwheels_own_python_is_named(tmp_path, engine, image):
    name = f"allwheel-without-3.9-{os.getpid()}"
    try:
        subprocess.run(
            [engine, "run", f"--name={name}", image, "rm", "/opt/python/cp39-cp39/bin/python"],
            check=True,
        )
        subprocess.run([engine, "commit", name, f"localhost/{name}"], check=True)
        project = script_project(tmp_path / "tiny")
        assert "lacks /opt/python/cp39-cp39" in refusal(
            project, runner="container", image=f"localhost/{name}"
        )
    finally:
        subprocess.run([engine, "rm", name], check=False)
        subprocess.run([engine, "rmi", f"localhost/{name}"], check=False)


NEEDS_NO_GIL = f"""
#include <Python.h>
{COMPILED_LEVEL}
static PyObject *level(PyObject *self, PyObject *unused) {{
    return PyUnicode_FromString(COMPILED_LEVEL);
}}
static PyMethodDef methods[] = {{{{"level", level, METH_NOARGS}}, {{NULL}}}};
static PyModuleDef_Slot slots[] = {{{{Py_mod_gil, Py_MOD_GIL_NOT_USED}}, {{0}}}};
static PyModuleDef definition = {{
    PyModuleDef_HEAD_INIT, "tiny", .m_methods = methods, .m_slots = slots}};
PyMODINIT_FUNC PyInit_tiny(void) {{ return PyModuleDef_Init(&definition); }}
"""


@pytest.mark.full
def test_both_kinds_of_python_3_14(tmp_path, image, no_qemu):
    need_level(V3)
    project = script_project(tmp_path / "tiny", BUILD_TINY, {"tiny.c": NEEDS_NO_GIL})
    gil_stays = (
        "python -c \"import sys, tiny; assert sys._is_gil_enabled() == ('t' not in sys.abiflags)\""
    )
    given = {
        "python": ["3.14", "3.14t"],
        "levels": [V3],
        "image": image,
        "emulated-tests": False,
    }
    given["test-command"] = [CHECK_LEVEL, gil_stays]
    reports = build_locally(
        str(project), given, "container", tmp_path / "wheels", lambda event: None
    )
    assert [report.wheel.filename.split("-")[3] for report in reports] == ["cp314", "cp314t"]
    assert [level.native.outcome for report in reports for level in report.levels] == ["tested"] * 2


def test_the_host_takes_a_free_threaded_python_only_when_asked(
    tmp_path, monkeypatch, engine, image
):
    folder = "/opt/python/cp314-cp314t"
    packing = [
        "run",
        "--rm",
        "--log-driver=none",
        image,
        "tar",
        "-C",
        folder,
        "--exclude=__pycache__",
        "-c",
        ".",
    ]
    with subprocess.Popen([engine, *packing], stdout=subprocess.PIPE) as packed:
        subprocess.run(["tar", "-C", tmp_path, "-x"], stdin=packed.stdout, check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    assert find_on_host("3.14t").startswith(str(tmp_path))
    with suppress(InputError):
        assert not find_on_host("3.14").startswith(str(tmp_path))

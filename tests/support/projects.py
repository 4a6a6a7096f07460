"""Tiny real projects, generated for each test."""

import os
import subprocess
import sys
from textwrap import dedent

# Tells, from the compiler's own macros, which level the code was compiled for.
COMPILED_LEVEL = """
#if defined(__AVX512VPOPCNTDQ__)
#define COMPILED_LEVEL "x86_64_v4_icl"
#elif defined(__AVX512F__)
#define COMPILED_LEVEL "x86_64_v4"
#elif defined(__AVX2__)
#define COMPILED_LEVEL "x86_64_v3"
#elif defined(__SSE4_2__)
#define COMPILED_LEVEL "x86_64_v2"
#else
#define COMPILED_LEVEL "x86_64_v1"
#endif
"""


def c_module(name, *, multi_phase=False, code="", level="COMPILED_LEVEL"):
    """The source of a module whose `level()` returns the C expression `level`."""
    init = "PyModuleDef_Init(&definition)" if multi_phase else "PyModule_Create(&definition)"
    return f"""
#include <Python.h>
{COMPILED_LEVEL}
{code}
static PyObject *level(PyObject *self, PyObject *unused) {{ return PyUnicode_FromString({level}); }}
static PyMethodDef methods[] = {{{{"level", level, METH_NOARGS, NULL}}, {{NULL, NULL, 0, NULL}}}};
static PyModuleDef definition = {{
    PyModuleDef_HEAD_INIT, "{name}", NULL, {0 if multi_phase else -1}, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return {init}; }}
"""


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(dedent(content))
    return folder


def pyproject(
    name="tiny",
    version="1.0",
    *,
    requires=("setuptools",),
    backend="setuptools.build_meta",
    more="",
):
    return (
        f"[build-system]\nrequires = {list(requires)!r}\nbuild-backend = {backend!r}\n"
        f"[project]\nname = {name!r}\nversion = {version!r}\n{dedent(more)}"
    )


def c_project(
    folder,
    name="tiny",
    version="1.0",
    *,
    flags=(),
    code="",
    before_setup="",
    toml="",
    abi3=False,
    files=(),
):
    """A setuptools project with one top-level C module.

    `code` goes into the module, `before_setup` into setup.py, and `toml` after [project]'s keys.
    """
    module = name.replace("-", "_")
    limited = (
        "py_limited_api=True, define_macros=[('Py_LIMITED_API', '0x03090000')]" if abi3 else ""
    )
    tag = "options={'bdist_wheel': {'py_limited_api': 'cp39'}}" if abi3 else ""
    extension = (
        f"Extension({module!r}, ['{module}.c'], extra_compile_args={list(flags)!r}, {limited})"
    )
    setup = (
        f"from setuptools import Extension, setup\n{dedent(before_setup)}\n"
        f"setup(py_modules=[], packages=[], ext_modules=[{extension}], {tag})\n"
    )
    return write_files(
        folder,
        {
            "pyproject.toml": pyproject(name, version, more=toml),
            "setup.py": setup,
            f"{module}.c": c_module(module, code=code),
            **dict(files),
        },
    )


_SCRIPT_BACKEND = """
import base64, hashlib, os, pathlib, subprocess, sys, sysconfig, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    variables = {
        "SHARED": "-shared -fPIC -O2 -I" + sysconfig.get_path("include"),
        "SUFFIX": sysconfig.get_config_var("EXT_SUFFIX"),
        "SETTINGS": repr(config_settings),
    }
    os.makedirs("out", exist_ok=True)
    subprocess.run(["sh", "-e", "build.sh"], check=True, env={**os.environ, **variables})
    python = "cp3%d" % sys.version_info[1]
    tag = "%s-%s%s-linux_%s" % (python, python, sys.abiflags, os.uname().machine)
    out = pathlib.Path("out")
    stem = "%s-1.0" % os.environ.get("WHEEL_NAME", "tiny")
    info = out / (stem + ".dist-info")
    info.mkdir(exist_ok=True)
    (info / "METADATA").write_text(pathlib.Path("PKG-INFO").read_text().replace("tiny", stem[:-4]))
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\\nGenerator: own\\nRoot-Is-Purelib: false\\nTag: %s\\n" % tag)
    files = sorted(path for path in out.rglob("*") if path.is_file())
    def row(path):
        digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
        name, size = path.relative_to(out), path.stat().st_size
        return "%s,sha256=%s,%d\\n" % (name, digest.rstrip(b"=").decode(), size)
    rows = map(row, files)
    (info / "RECORD").write_text("".join(rows) + "%s/RECORD,,\\n" % info.name)
    with zipfile.ZipFile(os.path.join(wheel_directory, "%s-%s.whl" % (stem, tag)), "w") as wheel:
        for path in [*files, info / "RECORD"]:
            wheel.write(path, path.relative_to(out))
    return "%s-%s.whl" % (stem, tag)
"""
BUILD_TINY = "cc $SHARED tiny.c -o out/tiny$SUFFIX"


def script_project(
    folder, script=BUILD_TINY, files=(), *, code="", level="COMPILED_LEVEL", requires=(), toml=""
):
    """A project named tiny, whose wheel is what a shell script leaves in out/."""
    system = (
        f"[build-system]\nrequires = {list(requires)!r}\nbuild-backend = 'backend'\nbackend-path ="
        " ['.']\n"
    )
    return write_files(
        folder,
        {
            "pyproject.toml": system + dedent(toml),
            "PKG-INFO": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
            "backend.py": _SCRIPT_BACKEND,
            "build.sh": script,
            "tiny.c": c_module("tiny", code=code, level=level),
            **dict(files),
        },
    )


def plain_wheel(project, **variables):
    """The wheel of a `script_project`, built with no Allwheel, to stand for a published one."""
    command = [sys.executable, "-Bc", "import backend; backend.build_wheel('.')"]
    subprocess.run(command, cwd=project, env={**os.environ, **variables}, check=True)
    return next(project.glob("*.whl"))

"""Tiny real projects, generated for each test."""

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
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", NULL, {0 if multi_phase else -1}, methods}};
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


def pyproject(name="tiny", version="1.0", *, requires=("setuptools",), backend="setuptools.build_meta", more=""):
    return (
        f"[build-system]\nrequires = {list(requires)!r}\nbuild-backend = {backend!r}\n"
        f"[project]\nname = {name!r}\nversion = {version!r}\n{dedent(more)}"
    )


def c_project(folder, name="tiny", version="1.0", *, flags=(), code="", before_setup="", toml="", abi3=False, files=()):
    """A setuptools project with one top-level C module.

    `code` goes into the module, `before_setup` into setup.py, and `toml` after pyproject.toml's [project] keys.
    """
    module = name.replace("-", "_")
    limited = "py_limited_api=True, define_macros=[('Py_LIMITED_API', '0x03090000')]" if abi3 else ""
    tag = "options={'bdist_wheel': {'py_limited_api': 'cp39'}}" if abi3 else ""
    extension = f"Extension({module!r}, ['{module}.c'], extra_compile_args={list(flags)!r}, {limited})"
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

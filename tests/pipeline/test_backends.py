"""Each build backend and language, with a small project of its kind."""

import pytest

from support.building import CHECK_LEVEL, V1, V3, build
from support.needs import need
from support.projects import COMPILED_LEVEL, c_module, pyproject, write_files

pytestmark = pytest.mark.slow

SETUPTOOLS = {
    "pyproject.toml": pyproject(
        requires=["setuptools", "cython", "cffi"], more="dependencies = ['cffi']"
    ),
    "setup.py": """
        from Cython.Build import cythonize
        from setuptools import Extension, setup
        modules = [Extension("by_c", ["by_c.c"]), *cythonize("by_cython.pyx")]
        setup(py_modules=["tiny"], ext_modules=modules, cffi_modules=["maker.py:ffi"])
    """,
    "level.h": COMPILED_LEVEL,
    "by_c.c": c_module("by_c"),
    "by_cython.pyx": """
        cdef extern from "level.h":
            const char *COMPILED_LEVEL
        def level(): return COMPILED_LEVEL.decode()
    """,
    "maker.py": """
        import cffi
        ffi = cffi.FFI()
        ffi.cdef("char *level(void);")
        source = open("level.h").read() + "char *level(void) { return COMPILED_LEVEL; }"
        ffi.set_source("by_cffi", source)
    """,
    "tiny.py": """
        import by_c, by_cython
        from by_cffi import ffi, lib
        def level():
            (only,) = {by_c.level(), by_cython.level(), ffi.string(lib.level()).decode()}
            return only
    """,
}
CMAKE = {
    "pyproject.toml": pyproject(requires=["scikit-build-core"], backend="scikit_build_core.build"),
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        project(tiny CXX)
        find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
        Python_add_library(tiny MODULE WITH_SOABI tiny.cpp)
        target_compile_options(tiny PRIVATE -march=native)
        install(TARGETS tiny DESTINATION .)
    """,
    "tiny.cpp": c_module("tiny"),
}

NANOBIND = {
    "pyproject.toml": pyproject(
        requires=["scikit-build-core", "nanobind"], backend="scikit_build_core.build"
    ),
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        project(tiny CXX)
        set(CMAKE_BUILD_TYPE Debug)  # Without optimisation, nanobind compiles far sooner.
        set(CMAKE_CXX_FLAGS_DEBUG "")
        find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
        find_package(nanobind CONFIG REQUIRED)
        nanobind_add_module(tiny NOMINSIZE tiny.cpp)
        target_compile_options(tiny PRIVATE -march=native)
        install(TARGETS tiny DESTINATION .)
    """,
    "tiny.cpp": f"""#include <nanobind/nanobind.h>\n{COMPILED_LEVEL}
NB_MODULE(tiny, m) {{ m.def("level", [] {{ return COMPILED_LEVEL; }}); }}""",
}
MESON_WITH_FORTRAN = {
    "pyproject.toml": pyproject(requires=["meson-python"], backend="mesonpy"),
    "meson.build": """
        project('tiny', 'c', 'fortran')
        helper = static_library('helper', 'wide.f90')
        import('python').find_installation(pure: false).extension_module(
            'tiny', 'tiny.c', link_with: helper, link_language: 'c', install: true)
    """,
    "wide.f90": """
        integer(c_int) function wide() bind(c)
          use iso_c_binding
          use iso_fortran_env
          integer, parameter :: place = index(compiler_options(), "-mavx2")
          wide = place
        end function
    """,
    "tiny.c": c_module("tiny", code="int wide(void);", level=f'wide() ? "{V3}" : "{V1}"'),
}
MATURIN = {
    "pyproject.toml": pyproject(
        requires=["maturin", "cffi"],
        backend="maturin",
        more="dependencies = ['cffi']\n[tool.maturin]\nbindings = 'cffi'",
    ),
    "Cargo.toml": (
        "[package]\nname = 'tiny'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ncrate-type ="
        " ['cdylib']"
    ),
    ".cargo/config.toml": "[build]\nrustflags = ['-C', 'target-cpu=native']",
    "src/lib.rs": (
        '#[no_mangle]\npub extern "C" fn wide() -> bool { cfg!(target_feature = "avx2") }'
    ),
    "tiny/__init__.py": (
        f"from .tiny import lib\ndef level(): return '{V3}' if lib.wide() else '{V1}'"
    ),
}


@pytest.mark.parametrize(
    ("files", "program"),
    [
        pytest.param(SETUPTOOLS, "cc", id="setuptools with C, Cython and cffi"),
        pytest.param(CMAKE, "c++", id="scikit-build-core"),
        pytest.param(NANOBIND, "c++", id="nanobind", marks=pytest.mark.full),
        pytest.param(MESON_WITH_FORTRAN, "gfortran", id="meson-python and Fortran"),
        pytest.param(MATURIN, "cargo", id="maturin"),
    ],
)
def test_each_level_gets_its_own_code(tmp_path, files, program):
    need(program)
    report = build(write_files(tmp_path / "tiny", files), test_command=CHECK_LEVEL).report
    assert [(level.name, level.native.outcome) for level in report.levels] == [
        (V1, "tested"),
        (V3, "tested"),
    ]
    assert all(binary.seen_by_shim for binary in report.binaries if binary.kind != "grafted")
    assert report.build_requirements

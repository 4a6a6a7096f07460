"""The CUDA builds that take too long for the suite. `make test-cuda` runs them."""

import subprocess
import sys
from pathlib import Path

import pytest

import allwheel
from allwheel._kit.starter import write_project, write_starter
from kit.builds import LEVELS, SOURCES
from support.building import CHECK_LEVEL, V1, V3, build
from support.cuda import ARCHITECTURE, LINK, NVCC, cuda_project, gpus, kernel
from support.engines import wrap
from support.needs import need
from support.projects import c_module, pyproject, write_files

pytestmark = pytest.mark.slow

MODULE = c_module("tiny", code="const char *cuda_level(void);", level="cuda_level()")


@pytest.fixture(autouse=True)
def one_architecture(monkeypatch):
    need("nvcc")
    monkeypatch.setenv("CUDAARCHS", ARCHITECTURE)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")


def test_the_starter_builds_in_a_container_for_the_default_architectures(image, tmp_path):
    write_starter(tmp_path / "fast", "fast", cuda=True)
    built = build(
        tmp_path / "fast",
        emulate=True,
        runner="container",
        image=image,
        levels=[V1],
        drop_flags=["-O2", "-O3"],
    )
    expected = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_110", "sm_120", "compute_120"]
    assert built.report.device_code.architectures == expected
    assert (built.report.tests_ran, built.report.warnings) == (True, [])


def test_a_container_gets_nvcc_if_asked_and_only_its_tests_get_the_gpu(
    engine, image, tmp_path, monkeypatch
):
    without_gpu = f"""
        echo "$*" | tr '\\n' ' ' >>{tmp_path}/calls; echo >>{tmp_path}/calls
        for word; do
            shift; case $word in --gpus=*|--device=nvidia.com/*) ;; *) set -- "$@" "$word";; esac
        done
    """
    wrap(monkeypatch, tmp_path / "bin", engine, without_gpu)
    monkeypatch.setenv("ALLWHEEL_GPU", "all")
    project = cuda_project(tmp_path / "project")
    built = build(
        project,
        runner="container",
        image=image,
        levels=[V1],
        system_packages=["nvcc"],
        test_command=CHECK_LEVEL,
    )
    assert any(
        package.startswith("nvidia-cuda-nvcc=13.0.") for package in built.report.system_packages
    )
    assert built.report.device_code.gpus == []
    created = [
        call for call in (tmp_path / "calls").read_text().splitlines() if call.startswith("create")
    ]
    assert [("gpu=all" in call or "gpus=all" in call) for call in created][-2:] == [False, True]


def test_cmake(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAHOSTCXX", need("g++"))
    files = {
        "pyproject.toml": pyproject(
            requires=["scikit-build-core"], backend="scikit_build_core.build"
        ),
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(tiny C CUDA)
            find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
            Python_add_library(tiny MODULE WITH_SOABI tiny.c kernel.cu)
            install(TARGETS tiny DESTINATION .)
        """,
        "tiny.c": MODULE,
        "kernel.cu": kernel(),
    }
    built = build(write_files(tmp_path / "project", files), test_command=CHECK_LEVEL)
    assert [level.name for level in built.report.levels] == [V1, V3]
    assert (built.report.device_code.gpus, built.report.warnings) == (gpus(), [])


def test_host_code_that_bypasses_the_shim_is_named(tmp_path):
    project = cuda_project(
        tmp_path / "project", f"{NVCC} -ccbin {need('g++')} -c kernel.cu\n{LINK}"
    )
    (finding,) = build(project, levels=[V1]).findings("unseen-binary")
    assert "kernel.o" in finding.message


def test_host_code_is_trained_by_pgo_and_survives_lto(tmp_path):
    project = cuda_project(tmp_path / "project", f"{NVCC} -O2 -c kernel.cu\n{LINK}")
    built = build(
        project,
        levels=[V3],
        pgo=True,
        tuning=["lto"],
        test_command=CHECK_LEVEL,
    )
    (used,) = (change for change in built.report.levels[0].flags if change.flag == "-fprofile-use")
    assert "kernel.cu" in used.files


def test_a_cu_file_can_hold_the_whole_module_with_every_header_of_the_kit(tmp_path):
    headers = sorted(Path(allwheel.get_include(), "allwheel").glob("*.h"))
    includes = "".join(f"#include <allwheel/{header.name}>\n" for header in headers)
    (tmp_path / "example.cu").write_text(
        includes + kernel() + (SOURCES / "example.cpp").read_text()
    )
    script = """if True:
        import allwheel, array
        flags = {"flags": ["-O0"], "cuda_flags": ["-Werror=all-warnings"]}
        example = allwheel.load("example", ["example.cu"], **flags)
        print(memoryview(example.scale(array.array("f", [1, 2]), 2)).tolist())
    """
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        == "[2.0, 4.0]\n"
    )


def test_device_code_is_linked_across_files_by_load_and_by_setuptools(tmp_path):
    caller = (
        "__device__ float twice(float);\n__global__ void calls(float* x) { *x = twice(*x);"
        f" }}\n{kernel()}"
    )
    files = {
        "tiny.c": MODULE,
        "caller.cu": caller,
        "twice.cu": "__device__ float twice(float x) { return 2 * x; }",
    }
    sources = [write_files(tmp_path, files) / name for name in files]
    assert allwheel.load("tiny", sources, cuda_flags=["-rdc=true"]).level() == LEVELS[-1]
    del sys.modules["tiny"]
    write_project(tmp_path, None, sources)
    setup = tmp_path / "setup.py"
    setup.write_text(setup.read_text().replace("CUDA_FLAGS = []", "CUDA_FLAGS = ['-rdc=true']"))
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=tmp_path, check=True)
    said = subprocess.check_output(
        [sys.executable, "-c", "import tiny; print(tiny.level())"], cwd=tmp_path, text=True
    )
    assert said.strip() == LEVELS[0]

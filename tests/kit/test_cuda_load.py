"""What load() and a project's setup.py ask of nvcc."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import allwheel
from allwheel._errors import InputError, UnavailableError
from allwheel._kit.compiler import nvcc_identity
from allwheel._kit.nvcc import Nvcc
from allwheel._kit.starter import WORKFLOW, write_starter
from allwheel._model.target import Target
from allwheel._source.system_needs import external_packages
from support.cuda import ARCHITECTURE, kernel
from support.needs import need
from support.projects import c_module, write_files

MODULE = c_module("tiny", code="const char *answer(void);", level="answer()")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    need("nvcc")
    monkeypatch.chdir(
        write_files(tmp_path, {"tiny.c": MODULE, "kernel.cu": kernel("answer", '"yes"')})
    )
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("CUDAARCHS", "CUDAHOSTCXX", "NVCC_CCBIN", "CXX"):
        monkeypatch.delenv(name, raising=False)
    yield
    sys.modules.pop("tiny", None)


def images(cuda_flags=()):
    """What nvcc would put into a binary."""
    words = (
        word.split(",") for word in Nvcc(["g++"], cuda_flags).dry_run.split() if "kind=" in word
    )
    return {f"{kind.rpartition('=')[2]} {number.removeprefix('sm=')}" for kind, number, *_ in words}


def test_the_default_is_every_major_architecture_and_ptx_for_the_newest():
    known = [
        int(name[3:])
        for name in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split()
    ]
    majors = {min(known), *(number for number in known if number % 10 == 0)}
    assert images() == {*(f"elf {number}" for number in majors), f"ptx {max(majors)}"}


def test_cudaarchs_replaces_the_default_and_a_flag_beats_both(monkeypatch):
    monkeypatch.setenv("CUDAARCHS", "75;80-real, 90-virtual")
    assert images() == {"elf 75", "ptx 75", "elf 80", "ptx 90"}
    assert images(["-gencode", "arch=compute_86,code=sm_86"]) == {"elf 86"}


@pytest.mark.parametrize(
    ("architectures", "said"),
    [("sm_80", "CUDAARCHS has 'sm_80'"), ("12", "Unsupported gpu architecture 'compute_12'")],
)
def test_a_wrong_architecture_is_named(monkeypatch, architectures, said):
    monkeypatch.setenv("CUDAARCHS", architectures)
    with pytest.raises(InputError, match=said):
        allwheel.load("tiny", ["tiny.c", "kernel.cu"])


def test_a_missing_nvcc_is_a_clear_error_from_load_and_from_setuptools(monkeypatch):
    monkeypatch.setenv("CUDACXX", "/nowhere/nvcc")
    with pytest.raises(
        UnavailableError, match=r"needs NVIDIA's compiler nvcc.*/nowhere/nvcc.*Install"
    ) as raised:
        allwheel.load("tiny", ["tiny.c", "kernel.cu"])
    write_starter(Path("fast"), "fast", cuda=True)
    done = subprocess.run(
        [sys.executable, "setup.py", "build_ext"], cwd="fast", capture_output=True, check=False
    )
    assert done.stderr.decode().splitlines()[-1] == f"error: {raised.value}"


def test_cuda_flags_with_no_cuda_source_are_refused():
    with pytest.raises(InputError, match="cuda_flags are for"):
        allwheel.load("tiny", ["tiny.c"], cuda_flags=["-lineinfo"])


def test_a_name_that_nvccs_shell_would_expand_is_refused():
    Path("kernel.cu").rename("$HOME.cu")
    with pytest.raises(InputError, match=r"hands .*HOME\.cu to a shell"):
        allwheel.load("tiny", ["$HOME.cu", "tiny.c"])


def test_the_starter_asks_for_nvcc_and_has_no_job_for_other_systems():
    subprocess.run([sys.executable, "-m", "allwheel", "init", "fast", "--cuda"], check=True)
    external = tomllib.loads(Path("fast/pyproject.toml").read_text())["external"]
    assert external_packages(external, Target("3.12", "x86_64")) == (["nvcc"], {})
    subprocess.run([need("actionlint"), Path("fast", WORKFLOW)], check=True)
    assert "windows" not in Path("fast", WORKFLOW).read_text()


@pytest.mark.slow
def test_the_cache_follows_headers_and_odd_names_survive(monkeypatch):
    def load():
        flags = ['-DTEXT="a, \\\\b $c \'d"', "-std=gnu++17"]
        return allwheel.load(
            "tiny", ["tiny.c", "my é, k/k.cu"], include_dirs=["my é, h"], flags=flags
        )

    source = f"\ufeff#include <word.h>\n{kernel('answer', 'WORD TEXT')}".replace(
        "\n", "\r\n"
    ).encode()
    write_files(Path(), {"my é, k/k.cu": source, "my é, h/word.h": '#define WORD "one "'})
    monkeypatch.setenv("CUDAARCHS", f"{ARCHITECTURE}-virtual")
    first = load()
    assert first.level() == "one a, \\b $c 'd"
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    assert load() is first
    Path("my é, h/word.h").write_text("#error it was compiled again")
    with pytest.raises(allwheel.CompileError, match="it was compiled again"):
        load()


def test_every_choice_of_architectures_has_its_own_place_in_the_cache(monkeypatch):
    def identity(architectures):
        monkeypatch.setenv("CUDAARCHS", architectures)
        return nvcc_identity(Nvcc(["g++"], []))

    assert len({identity(each) for each in ("80", "80", "80-real", "80-virtual", "90")}) == 4


@pytest.mark.parametrize(
    ("start", "status", "said"),
    [
        (
            "cudaErrorNoDevice",
            "cudaErrorNoDevice",
            "This needs an NVIDIA GPU, and the driver finds none",
        ),
        (
            "cudaErrorSystemDriverMismatch",
            "cudaErrorSystemDriverMismatch",
            "This needs an NVIDIA GPU, and the driver can",
        ),
        ("cudaSuccess", "cudaErrorNoKernelImageForDevice", "This was not compiled for this GPU"),
        ("cudaSuccess", "cudaErrorIllegalAddress", "CUDA failed: "),
    ],
)
def test_each_answer_of_a_driver_gets_its_own_error(start, status, said):
    Path("main.cpp").write_text(f"""
        #include <allwheel/gpu.h>
        #include <cstdio>
        cudaError_t cudaGetLastError() {{ return cudaSuccess; }}
        cudaError_t cudaDriverGetVersion(int* version)
            {{ *version = CUDART_VERSION; return cudaSuccess; }}
        cudaError_t cudaGetDeviceCount(int* count) {{ *count = 1; return {start}; }}
        const char* cudaGetErrorName(cudaError_t) {{ return "name"; }}
        const char* cudaGetErrorString(cudaError_t) {{ return "words"; }}
        int main() {{ try {{ allwheel::gpu::check({status}); }}
            catch (std::exception& e) {{ puts(e.what()); }} }}
    """)
    subprocess.run(
        ["g++", f"-I{allwheel.get_include()}", *Nvcc(["g++"], []).include_flags, "main.cpp"],
        check=True,
    )
    assert subprocess.check_output(["./a.out"], text=True).startswith(said)

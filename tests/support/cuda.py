"""What the tests of CUDA share. To be quick, they compile for one architecture."""

import ctypes
import json
import subprocess
import sys
from functools import cache

import pytest

from allwheel._driver.verify.probes import gpu_probe
from support.projects import COMPILED_LEVEL, script_project

# With its PTX, which runs on every later GPU.
ARCHITECTURE = "75"
NO_GPU = "This needs an NVIDIA GPU"
NVCC = f"nvcc -O2 -arch=sm_{ARCHITECTURE} -Xcompiler -fPIC"
LINK = "cc $SHARED -c tiny.c\nnvcc -shared *.o -o out/tiny$SUFFIX"


@cache
def gpus():
    done = subprocess.run(
        [sys.executable, gpu_probe.__file__], capture_output=True, text=True, check=False
    )
    return [] if done.returncode else json.loads(done.stdout)


def need_gpu():
    if not gpus():
        pytest.skip("this machine has no NVIDIA GPU")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def kernel(function="cuda_level", value="COMPILED_LEVEL"):
    """A .cu file with a kernel, and a C function that returns the string `value`."""
    return f"""{COMPILED_LEVEL}
__global__ void {function}_kernel(float* x) {{ x[threadIdx.x] += 1; }}
extern "C" const char* {function}(void) {{ return {value}; }}
"""


def cuda_project(folder, script=f"{NVCC} -c kernel.cu\n{LINK}", files=()):
    """Its module's level() is that of the host code in kernel.cu."""
    files = {"kernel.cu": kernel(), **dict(files)}
    return script_project(
        folder, script, files, code="const char *cuda_level(void);", level="cuda_level()"
    )

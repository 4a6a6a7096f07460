from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

setup(
    packages=[],
    ext_modules=[
        Pybind11Extension("brisk", ["src/brisk.cpp"], cxx_std=17, extra_compile_args=["-O3"])
    ],
)

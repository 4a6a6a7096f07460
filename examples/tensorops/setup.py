from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

# Allwheel's builds supply the kit's headers. For any other build, see README.md.
extension = Pybind11Extension(
    "tensorops", ["module.cpp", "operators.cpp"], cxx_std=17, extra_compile_args=["-O3"]
)
setup(packages=[], ext_modules=[extension])

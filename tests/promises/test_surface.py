"""What the release offered is still offered.

The routes and documents need a farm, and are in the other files.
"""

import subprocess
import sysconfig
from pathlib import Path

import pybind11
import pytest

import allwheel
from promises.surface import broken, command_facts, python_facts, setting_facts
from support.needs import need


def test_python_names_signatures_fields_and_errors():
    assert broken("python", python_facts()) == []


def test_commands_arguments_and_flags():
    # CHANGELOG.md has the step for each.
    assert broken("commands", command_facts()) == ["allwheel check --runner: one, default host"]


def test_documented_settings():
    # They now follow from whether the farm is exposed. CHANGELOG.md has the steps.
    changed = ["ALLWHEEL_ALLOW_HOST_RUNNER defaults to false", "ALLWHEEL_PRIVATE defaults to false"]
    assert broken("settings", setting_facts()) == changed


def test_a_changed_signature_is_noticed_and_an_addition_is_not(monkeypatch):
    monkeypatch.setattr(
        allwheel.Client, "yank", lambda self, filename, reason="", *, quietly=False: None
    )
    monkeypatch.setattr(allwheel.Client, "cancel", lambda self, build_id, reason: None)
    assert broken("python", python_facts()) == ["Client.cancel requires (build_id)"]


def compile_errors(source, *includes):
    flags = [f"-I{folder}" for folder in (allwheel.get_include(), *includes)]
    command = [need("g++"), "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return (result.stderr or "failed") if result.returncode else ""


@pytest.mark.slow
def test_the_kit_has_its_documented_names():
    source = Path(__file__).with_name("kit_names.cpp").read_text()
    assert compile_errors(source, pybind11.get_include(), sysconfig.get_path("include")) == ""


def test_the_kit_has_its_headers():
    headers = {path.stem for path in Path(allwheel.get_include(), "allwheel").glob("*.h")}
    assert headers >= {
        "activations",
        "cpu",
        "extension",
        "gemm",
        "numpy",
        "operators",
        "schema",
        "simd",
        "tensor",
    }


def test_the_kernels_need_no_python():
    source = "".join(
        f"#include <allwheel/{name}.h>\n" for name in ("simd", "activations", "gemm", "cpu")
    )
    assert compile_errors(source) == ""

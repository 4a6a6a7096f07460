"""Binaries that fall back to the baseline, and libraries that stay outside the wheel."""

import shutil
import subprocess
import zipfile

import pytest

from allwheel._model.target import Target
from allwheel._runners import toolbox
from allwheel._source.project import read_project
from support.building import V1, V3, build
from support.projects import (
    BUILD_TINY,
    COMPILED_LEVEL,
    c_module,
    pyproject,
    script_project,
    write_files,
)

LINKED = """
cc $SHARED core.c -Wl,-soname,libcore.so -o out/libcore.so
cc $SHARED tiny.c out/libcore.so -Wl,-rpath,'$ORIGIN' -o out/tiny$SUFFIX
cc $SHARED free.c -nostartfiles -o out/free$SUFFIX
"""
CORE = f"{COMPILED_LEVEL}\nconst char *core_level(void) {{ return COMPILED_LEVEL; }}"


@pytest.mark.slow
def test_the_comparison_of_loading_catches_a_forwarder_that_loses_its_dependencies(
    tmp_path, monkeypatch
):
    driver = shutil.copytree(toolbox.DRIVER, tmp_path / "driver")
    source = driver / "assemble" / "forwarders.py"
    faulty = source.read_text().replace("*map(self._stub, interface.needed), ", "")
    assert faulty != source.read_text()
    source.write_text(faulty)
    monkeypatch.setattr(toolbox, "DRIVER", driver)

    files = {"core.c": CORE, "free.c": c_module("free")}
    project = script_project(
        tmp_path / "tiny", LINKED, files, code="const char *core_level(void);", level="core_level()"
    )
    built = build(project, test_command="python -c 'import tiny'")

    assert any("(core_level)" in each.message for each in built.findings("kept-baseline"))
    code = (
        "import ctypes, free, tiny; print(bool(ctypes.CDLL(tiny.__file__).core_level),"
        " tiny.level(), free.level())"
    )
    assert built.install().run(code) == f"True {V1} {V3}"
    # The tests never met the higher level's code.
    assert [level.native.outcome for level in built.report.levels] == ["tested", "imported"]


@pytest.mark.slow
def test_a_wheel_of_ordinary_files_links_to_an_excluded_library(tmp_path):
    other = tmp_path / "libother.so"
    link = ["cc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libother.so", "-o", other]
    subprocess.run(link, input=b'const char *other = "first";', check=True)
    toml = (
        "[tool.cibuildwheel]\nrepair-wheel-command = 'auditwheel repair --exclude libother.so -w"
        " {dest_dir} {wheel}'"
    )
    script = f"{BUILD_TINY} {other}"
    code = "extern const char *other; const char *varies = COMPILED_LEVEL;"
    project = script_project(tmp_path / "tiny", script, code=code, level="other", toml=toml)
    built = build(project, keep_baseline=["*"], environment=f"LD_LIBRARY_PATH={tmp_path}")

    assert [each.path.partition(".")[0] for each in built.report.binaries] == ["tiny"]
    assert [level.name for level in built.report.levels] == [V1]
    assert "" in [each.subject for each in built.findings("kept-baseline")]
    assert (
        built.install().run("import tiny; print(tiny.level())", LD_LIBRARY_PATH=str(tmp_path))
        == "first"
    )


@pytest.mark.slow
def test_levels_with_the_same_code_give_an_ordinary_wheel(tmp_path):
    built = build(script_project(tmp_path / "tiny", level='"plain"'))

    assert built.findings("same-code")
    assert [level.name for level in built.report.levels] == [V1]
    with zipfile.ZipFile(built.wheel) as archive:
        (module,) = (name for name in archive.namelist() if ".dist-info/" not in name)
    assert module.endswith(".so")
    assert built.install().run("import tiny; print(tiny.level())") == "plain"


@pytest.mark.parametrize(
    ("command", "excluded"),
    [
        ("'auditwheel repair -w {dest_dir} {wheel}'", ()),
        (
            """'auditwheel repair --exclude=liba.so --exclude "libb.so.*" {wheel}; true'""",
            ("liba.so", "libb.so.*"),
        ),
        ("['cd x', 'auditwheel repair --exclude liba.so']", ("liba.so",)),
        ("'''auditwheel repair \\\n --exclude \\\n liba.so \\\n {wheel}'''", ("liba.so",)),
    ],
)
def test_exclusions_are_read_from_the_repair_command(tmp_path, command, excluded):
    write_files(
        tmp_path,
        {"pyproject.toml": pyproject() + f"[tool.cibuildwheel]\nrepair-wheel-command = {command}"},
    )
    target = Target("3.11", "x86_64")
    assert read_project(tmp_path, {}).configuration(target).options.exclude_libraries == excluded
    assert read_project(tmp_path, {"exclude-libraries": "x"}).configuration(
        target
    ).options.exclude_libraries == ("x",)

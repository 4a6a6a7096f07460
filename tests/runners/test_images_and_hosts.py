"""Images and machines that differ from the usual ones. Which engine runs them does not matter."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from allwheel._model.settings import BuilderSettings
from allwheel._runners.engine import Engine, find_engine
from support.building import V1, V3, build
from support.engines import wrap
from support.needs import need
from support.projects import script_project, write_files


@pytest.fixture
def in_the_image(image, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")


@pytest.mark.slow
@pytest.mark.parametrize("wanted", [None, "docker"])
def test_a_docker_that_is_podman_is_driven_as_podman(tmp_path, monkeypatch, wanted):
    need("podman")
    wrap(monkeypatch, tmp_path, "docker", "echo This is Podman. >&2", around="podman")
    assert find_engine(BuilderSettings(engine=wanted)) == Engine("podman")


@pytest.mark.full
def test_an_auditwheel_from_before_6_3_repairs_every_level(in_the_image, tmp_path):
    # The official images name their policy in this variable.
    launcher = (
        '#!/bin/sh\nAUDITWHEEL_PLAT=manylinux_2_28_x86_64 exec /opt/old/bin/auditwheel "$@"\n'
    )
    install = "uv venv /opt/old && uv pip install --python /opt/old auditwheel==6.1.0"
    project = script_project(tmp_path / "tiny", files={"launcher": launcher})
    before_all = f"{install} && install launcher /usr/local/bin/auditwheel"
    built = build(project, runner="container", before_all=before_all)
    assert "auditwheel==6.1.0" in built.log
    assert built.install().run("import tiny; print(tiny.level())") == V3


@pytest.mark.full
def test_a_python_that_needs_its_variables_starts_cibuildwheel(in_the_image, tmp_path):
    """It finds a library only through LD_LIBRARY_PATH, and its packages only through PYTHONPATH."""
    write_files(
        tmp_path,
        {"empty.c": "", "home/pyvenv.cfg": f"home = {Path(sys.executable).resolve().parent}\n"},
    )
    subprocess.run(
        [need("cc"), "-shared", "empty.c", "-o", "libneeded.so"], cwd=tmp_path, check=True
    )
    python = tmp_path / "home/bin/python"
    python.parent.mkdir()
    shutil.copy(sys.executable, python)
    search = ["--add-rpath", sysconfig.get_config_var("LIBDIR")]
    for change in (["--add-needed", "libneeded.so"], search):
        subprocess.run([need("patchelf"), *change, python], check=True)
    assert subprocess.run([python, "-V"], capture_output=True, check=False).returncode

    packages = [sysconfig.get_path("purelib"), str(Path(__file__).parents[2] / "python")]
    variables = {
        **os.environ,
        "LD_LIBRARY_PATH": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(packages),
    }
    flags = ["--runner=container", f"--levels={V1}", "--no-emulated-tests"]
    command = [python, "-m", "allwheel", "build", script_project(tmp_path / "tiny"), *flags]
    subprocess.run(command, env=variables, cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("wheelhouse/*.whl"))) == 1

"""Libraries and Rust from the image's own distribution."""

import pytest

from allwheel._errors import BuildError
from support.building import V1, build
from support.projects import c_project, script_project

LINK = """
import os, subprocess
subprocess.run(["cargo", "--version"], check=True)
os.environ["LDFLAGS"] = "-Wl,--no-as-needed -lyaml"
"""


@pytest.fixture(autouse=True)
def in_the_image(image, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")


def test_the_build_and_every_test_get_the_library_and_a_crate_gets_rust(tmp_path):
    external = "[external]\nhost-requires = ['dep:generic/libyaml', 'dep:generic/allwheel-absent']"
    keys = {"code": "#include <yaml.h>", "before_setup": LINK, "toml": external, "files": {"Cargo.toml": ""}}
    built = build(
        c_project(tmp_path / "tiny", abi3=True, **keys),
        runner="container",
        levels=[V1],
        python=["3.11", "3.12"],
        environment="RUSTUP_UPDATE_ROOT=file:///absent",
        # So the tests need the system's copy, also in the job that only tests.
        exclude_libraries=["libyaml*"],
        test_command="python -c 'import tiny' && grep -q libyaml-0 $(python -c 'import tiny; print(tiny.__file__)')",
        emulated_tests=False,
    )
    assert (built.report.python, built.report.tests_ran) == ("3.12", True)
    assert built.log.count("Installing in the container: libyaml-dev.") == 2
    assert built.log.count("Installing in the container: cargo") == 1
    assert "Going on without allwheel-absent" in built.log
    assert '"libyaml-dev=0.' in built.wheel.with_name(f"{built.wheel.name}.report.json").read_text()


def test_a_name_that_the_image_does_not_know_fails_before_the_build(tmp_path):
    with pytest.raises(BuildError, match="prepare failed: system-packages names 'allwheel-absent', but the image's"):
        build(script_project(tmp_path / "tiny"), runner="container", levels=[V1], system_packages=["allwheel-absent"])

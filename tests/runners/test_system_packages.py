"""Libraries and Rust from the image's own distribution."""

import pytest

from allwheel._errors import BuildError
from support.building import V1, build
from support.projects import c_project, script_project


@pytest.fixture(autouse=True)
def in_the_image(debian_image, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_IMAGE", debian_image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")


def test_the_build_and_every_test_get_the_library(tmp_path):
    link = "import os; os.environ['LDFLAGS'] = '-Wl,--no-as-needed -lyaml'"
    external = "[external]\nhost-requires = ['dep:generic/libyaml']"
    built = build(
        c_project(
            tmp_path / "tiny", abi3=True, code="#include <yaml.h>", before_setup=link, toml=external
        ),
        runner="container",
        levels=[V1],
        python=["3.11", "3.12"],
        # So the tests need the system's copy, also in the job that only tests.
        exclude_libraries=["libyaml-0.so.2"],
        test_command=(
            "python -c 'import tiny' && grep -q libyaml-0.so $(python -c 'import tiny;"
            " print(tiny.__file__)')"
        ),
    )
    assert (built.report.python, built.report.tests_ran) == ("3.12", True)
    assert built.log.count("Installing in the container: libyaml-dev.") == 2
    assert '"libyaml-dev=0.' in built.wheel.with_name(f"{built.wheel.name}.report.json").read_text()


@pytest.mark.full
def test_a_crate_gets_rust_and_cxx_still_needs_no_newer_glibc(tmp_path):
    # It stops there, since a snapshot of a container with Rust takes long.
    script = """
        cargo --version
        test -e /usr/include/stdio.h
        echo '#include <memory>' | c++ -xc++ -E - > expanded
        grep -q __libc_single_threaded expanded || echo "all is well"
        exit 1
    """
    project = script_project(tmp_path / "tiny", script, requires=["setuptools-rust"])
    with pytest.raises(BuildError) as failure:
        build(
            project,
            runner="container",
            levels=[V1],
            environment="RUSTUP_UPDATE_ROOT=file:///absent",
        )
    assert "all is well" in failure.value.log_tail

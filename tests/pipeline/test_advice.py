"""What a failure says about the system, and about commands that were written for another one."""

import pytest

from allwheel._driver.protocol import Event
from allwheel._errors import BuildError
from allwheel._model.options import AppliedRecipe, Configuration, Options
from allwheel._pipeline.advice import Adviser
from support.building import V1, build
from support.needs import need
from support.projects import script_project


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (
            "a.c:1:10: fatal error: openssl/ssl.h: No such file or directory",
            "--system-packages openssl.",
        ),
        ("a.c:1:10: fatal error: 'ffi.h' file not found", "--system-packages libffi."),
        (
            "Package libzmq was not found in the pkg-config search path.",
            "--system-packages zeromq.",
        ),
        (
            "--   Package 'libxml-2.0', required by 'virtual:world', not found",
            "--system-packages libxml2.",
        ),
        (
            'meson.build:98:13: ERROR: Dependency "geos" not found, tried pkgconfig',
            "--system-packages geos.",
        ),
        ("  Could NOT find HDF5 (missing: HDF5_LIBRARIES)", "--system-packages hdf5."),
        (
            "/usr/bin/ld: cannot find -lodbc: No such file or directory",
            "--system-packages unixodbc.",
        ),
        (
            "Error: pg_config executable not found.",
            "Add --system-packages zlib --system-packages libpq.",
        ),
        (
            "fatal error: odd.h: No such file or directory",
            "system library, name that with --system-packages.",
        ),
        ("fatal error: zlib.h: No such file or directory", "it failed."),
    ],
)
def test_in_a_container_the_option_to_add_is_named(line, advice):
    heard = []
    adviser = Adviser(
        heard.append, Configuration(Options(system_packages=("zlib",))), on_host=False
    )
    adviser(Event("log", "compile", text=line))
    with pytest.raises(BuildError) as failure, adviser.explaining_failure():
        raise BuildError("it failed.", stage="compile", log_tail=line)
    assert failure.value.cause.endswith(advice)
    assert len(heard) == 1


def test_a_failure_says_how_to_build_without_what_nobody_asked_for():
    recipe = AppliedRecipe("tiny.toml", "allwheel", "A switch.", "", [])
    configuration = Configuration(Options(), applied_recipe=recipe, found_system_packages=("zlib",))
    adviser = Adviser(print, configuration, on_host=False)
    with pytest.raises(BuildError) as failure, adviser.explaining_failure():
        raise BuildError("it failed.", stage="compile")
    assert (
        failure.value.cause.splitlines()[-1]
        == "--no-recipe builds without the recipe tiny.toml. --system-packages '' builds without"
        " installing zlib."
    )


@pytest.mark.slow
def test_an_outside_library_that_needs_a_higher_level_is_named(tmp_path):
    script = """
        echo 'int f;' | cc $SHARED -xc - -Wl,-z,x86-64-v2 -o libnewer.so
        cc $SHARED tiny.c -L. -Wl,--no-as-needed,-rpath,$PWD -lnewer -o out/tiny$SUFFIX
    """
    with pytest.raises(BuildError, match=r": libnewer\.so needs x86_64_v2"):
        build(script_project(tmp_path / "tiny", script), levels=[V1])


@pytest.mark.slow
def test_the_host_installs_nothing_and_gives_the_command(tmp_path):
    need("apt-get")
    project, events = script_project(tmp_path / "tiny", code="#include <yajl/absent.h>"), []
    with pytest.raises(
        BuildError, match=r"did not find yajl/absent\.h\. Run 'sudo apt-get install libyajl-dev'"
    ):
        build(project, levels=[V1], system_packages=["yajl"], events=events)
    assert any("the host runner installs nothing" in event.text for event in events)


@pytest.mark.slow
def test_a_before_build_for_the_image_is_traced_to_its_origin_and_can_be_cleared(tmp_path):
    table = """
        [tool.cibuildwheel]
        before-build = "only-in-the-image clang"
        test-command = "python -m unittest discover -s {project}/tests"
    """
    project = script_project(tmp_path / "tiny", toml=table)
    with pytest.raises(
        BuildError, match=r"cibuildwheel configuration.*ran on this machine.*--before-build ''"
    ):
        build(project, levels=[V1])
    assert "tests-replaced" in build(project, levels=[V1], before_build="").codes


def test_on_the_host_a_missing_nvcc_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    adviser = Adviser(print, Configuration(Options()), on_host=True)
    with pytest.raises(BuildError) as failure, adviser.explaining_failure():
        raise BuildError("it failed.", stage="compile", log_tail="build.sh: 1: nvcc: not found")
    assert failure.value.cause.endswith(
        "Install the CUDA toolkit, with its nvcc on PATH, or use --runner container."
    )


@pytest.mark.parametrize(
    ("asked", "log", "is_advised"),
    [
        ((), "build.sh: 1: nvcc: not found", True),
        ((), "OSError: CUDA_HOME environment variable is not set.", True),
        ((), "tiny.c:1: error: expected ';'", False),
        (("nvcc",), "nvcc fatal: Unsupported gpu architecture", False),
    ],
)
def test_in_a_container_a_build_that_may_miss_nvcc_is_told_how_to_get_it(asked, log, is_advised):
    adviser = Adviser(print, Configuration(Options(), found_system_packages=asked), on_host=False)
    with pytest.raises(BuildError) as failure, adviser.explaining_failure():
        raise BuildError("it failed.", stage="compile", log_tail=log)
    assert ("--system-packages nvcc" in failure.value.cause) == is_advised

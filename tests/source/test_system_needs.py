"""Which system packages and toolchains a project gets without being asked."""

import pytest

from allwheel._errors import InputError
from allwheel._model.options import check_given
from allwheel._model.system_packages import system_package
from allwheel._model.target import Target
from allwheel._source.project import read_project
from support.projects import pyproject, write_files

TARGET = Target("3.12", "x86_64")
EXTERNAL = """
[external]
build-requires = ["dep:virtual/compiler/c", "dep:virtual/compiler/rust", "dep:cargo/ripgrep"]
host-requires = [
  "dep:generic/libyaml@>=0.2", "pkg:generic/unheard-of",
      "dep:github/libgeos/geos", "dep:generic/--force",
  "dep:generic/zlib; platform_system == 'Windows'", "dep:generic/zstd; python_version >= '3.12'",
]
"""


def project_of(folder, toml="", given=(), files=(), **keys):
    return read_project(
        write_files(folder, {"pyproject.toml": pyproject(more=toml, **keys), **dict(files)}),
        dict(given),
    )


@pytest.mark.parametrize("name", ["libyaml", "yaml", "libyaml-dev", "libyaml-devel"])
def test_each_spelling_serves_both_package_managers(name):
    assert system_package(name, required=True).choices == {
        "apt": [["libyaml-dev"]],
        "dnf": [["libyaml-devel"]],
    }


@pytest.mark.parametrize(
    "name", ["-y", "a b", "a;b", "$(a)", "./a", "a.rpm", "a.deb", "lib*", "gcc-", "a=1", "a" * 81]
)
def test_only_a_plain_name_is_taken(name):
    with pytest.raises(InputError, match="not the name of one system package"):
        check_given({"system-packages": [name]})


def test_the_external_table_is_read(tmp_path):
    project = project_of(tmp_path, EXTERNAL)
    configuration = project.configuration(TARGET)
    assert project.common_options == configuration.options
    assert configuration.found_system_packages == ("geos", "libyaml", "rust", "unheard-of", "zstd")
    assert list(configuration.not_followed) == [
        "dep:cargo/ripgrep in [external]",
        "dep:generic/--force in [external]",
    ]


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ({}, ("geos", "libjpeg")),
        ({"before-all": "make libraries"}, ()),
        ({"system-packages": ""}, ()),
    ],
)
def test_the_published_wheels_libraries_are_installed_unless_an_option_sees_to_them(
    tmp_path, given, found
):
    published = [
        "libgeos_c.so",
        "x86_64:libjpeg.so",
        "aarch64:libzstd.so",
        "libown.so",
        "tiny/libyaml.so",
    ]
    project = project_of(tmp_path, given={"must-contain": published, **given})
    configuration = project.configuration(TARGET)
    assert configuration.found_system_packages == found
    assert configuration.cleared == (("system-packages",) if "system-packages" in given else ())


@pytest.mark.parametrize(
    ("requires", "files", "oldest"),
    [
        (["maturin>=1"], {}, []),
        (["setuptools_rust"], {"src/rust/a/Cargo.toml": 'rust-version = "1.83"'}, [1, 83]),
        (
            ["maturin"],
            {"Cargo.toml": "rust-version = '1.9'", "a/Cargo.toml": "rust-version = '1.70'"},
            [1, 70],
        ),
        (["setuptools"], {"setup.py": "setup(setup_requires=['setuptools-rust'])"}, []),
        (["setuptools"], {"setup.py": "setup()", "Cargo.toml": ""}, None),
        (["maturin-like"], {}, None),
    ],
)
def test_a_rust_project_is_known_by_its_build_requirements(tmp_path, requires, files, oldest):
    rust = project_of(tmp_path, files=files, requires=requires).rust
    assert (rust and rust.oldest) == oldest

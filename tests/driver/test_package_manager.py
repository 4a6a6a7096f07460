"""What the package manager is asked for. Scripts stand in for it, and nothing else is on PATH."""

from types import SimpleNamespace

import pytest

from allwheel._driver import system_packages
from allwheel._driver.output import StageError, Step
from allwheel._model.system_packages import system_package
from support.projects import write_files

PROGRAMS = {
    "dpkg-query": "echo installed libffi-dev 3.4",
    "apt-cache": "echo libyaml-dev libown-dev own libsqlite3-dev zlib1g-dev",
    "pkg-config": (
        "case $2 in sqlite3) echo /opt/_internal/sqlite3/include;; zlib) echo /usr/local/include;;"
        " esac"
    ),
    "apt-get": 'for word; do case $word in -*) ;; *) echo "$word" >> asked;; esac; done',
}


@pytest.fixture
def asked_for(tmp_path, monkeypatch):
    write_files(
        tmp_path,
        {"asked": "", **{name: f"#!/bin/sh\n{script}" for name, script in PROGRAMS.items()}},
    )
    for name in PROGRAMS:
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(system_packages, "base_variables", lambda _: {"PATH": str(tmp_path)})

    def install(*names, required):
        packages = [system_package(name, required=required) for name in names]
        workspace = SimpleNamespace(toolbox=tmp_path, in_container=False)
        system_packages.install_system_packages(Step("prepare"), workspace, packages)
        return (tmp_path / "asked").read_text().split()

    return install


def test_an_image_that_has_them_all_needs_no_mirror(asked_for):
    assert asked_for("libffi", required=True) == []


def test_a_library_that_only_pkg_config_sees_is_installed(asked_for):
    assert asked_for("sqlite", "zlib", required=False) == ["update", "install", "libsqlite3-dev"]


def test_yum_gets_the_names_of_manylinux2014(asked_for, tmp_path):
    names = ["mariadb-devel", "pkgconfig", "postgresql-devel"]
    programs = {"yum": PROGRAMS["apt-get"], "rpm": "", "repoquery": f"echo {' '.join(names)}"}
    for name, script in programs.items():
        (write_files(tmp_path, {name: f"#!/bin/sh\n{script}"}) / name).chmod(0o755)
    assert asked_for("libpq", "pkg-config", "libmariadb", required=True) == [
        "makecache",
        "install",
        *names,
    ]


def test_a_name_that_the_image_does_not_know_fails_only_if_an_option_gave_it(asked_for):
    names = ("absent", "libyaml", "own")
    assert asked_for(*names, required=False) == [
        "update",
        "install",
        "libown-dev",
        "libyaml-dev",
        "own",
    ]
    with pytest.raises(
        StageError, match="system-packages names 'absent', but the image's apt has no package"
    ):
        asked_for(*names, required=True)

"""PIP_* variables in the environment option, with real installs from indexes on loopback."""

import pytest
import uv

from allwheel._driver.environments import Venv, base_variables, with_project_variables
from allwheel._driver.output import StageError, Step
from allwheel._driver.protocol import Workspace
from allwheel._model.settings import BuilderSettings
from allwheel._runners.plans import _installer_variables
from support.package_index import PackageIndex
from support.projects import write_files

VERSIONS = {
    "operators": {"tool": ["1", "2", "3", "4rc1"], "other": ["1", "2"]},
    "projects": {"tool": ["2.5"], "private": ["9"], "own": ["1"]},
    "private": {"private": ["1"]},
}


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    first, second, third = (PackageIndex(tmp_path_factory.mktemp(name)) for name in VERSIONS)
    with first, second, third:
        by_name = dict(zip(VERSIONS, (first, second, third), strict=True))
        for owner, packages in VERSIONS.items():
            for name, versions in packages.items():
                for version in versions:
                    by_name[owner].add_wheel(name, version, tag="py3-none-any")
        yield by_name


@pytest.fixture
def install(indexes, tmp_path):
    def install(environment, *requirements, for_build=True, **settings):
        files = {
            "toolbox/constraints.txt": "other<2",
            "project/pins.txt": "tool==1",
            "toolbox/tools/.keep": "",
        }
        write_files(tmp_path, files)
        (tmp_path / "toolbox/tools/uv").symlink_to(uv.find_uv_bin())
        settings = BuilderSettings(
            **{"index_url": indexes["operators"].url, "extra_index_url": "", **settings}
        )
        places = {"url": indexes["projects"].url, "folder": indexes["projects"].folder}
        workspace = Workspace(
            root=str(tmp_path),
            project_folder=str(tmp_path / "project"),
            package_dir="",
            arch="",
            identifier="",
            environment=environment.format(**places),
            before_all="",
            variables=_installer_variables(settings),
            cache_folder=str(tmp_path / "cache"),
            cache_limit=0,
            cache_downloads=True,
        )
        step, venv = Step("prepare"), Venv(workspace, tmp_path / "environment")
        venv.create(step, with_pip=False)
        variables = with_project_variables(
            step, workspace, base_variables(workspace), workspace.project
        )
        venv.install(step, "them", requirements, variables, for_build=for_build)
        return " ".join(venv.installed())

    return install


@pytest.mark.parametrize(
    ("environment", "requirements", "installed"),
    [
        ("", "tool other", "other==1 tool==3"),
        ("PIP_CONSTRAINT=pins.txt", "tool other", "other==1 tool==1"),
        ("UV_CONSTRAINT=pins.txt UV_BUILD_CONSTRAINT=", "tool other", "other==1 tool==1"),
        ("PIP_BUILD_CONSTRAINT=pins.txt", "tool", "tool==1"),
        (
            "PIP_CONSTRAINT=/project/pins.txt PIP_FIND_LINKS=absent",
            "tool other",
            "other==1 tool==1",
        ),
        ("PIP_PRE=1", "tool", "tool==4rc1"),
        ("PIP_PRE=off", "tool", "tool==3"),
        ("PIP_INDEX_URL={url}", "tool other", "other==1 tool==2.5"),
        ("PIP_EXTRA_INDEX_URL={url}", "tool own", "own==1 tool==3"),
        ("PIP_NO_INDEX=true PIP_FIND_LINKS={folder}", "tool", "tool==2.5"),
        (
            "PIP_ONLY_BINARY=:all: PIP_TRUSTED_HOST=127.0.0.1 PIP_NO_DEPS=1 PIP_CERT=pins.txt",
            "tool",
            "tool==3",
        ),
    ],
)
def test_they_hold_beside_the_operators_index_and_constraints(
    install, environment, requirements, installed
):
    assert install(environment, *requirements.split()) == installed


def test_a_build_constraint_does_not_bind_the_tests(install):
    assert install("PIP_BUILD_CONSTRAINT=pins.txt", "tool", for_build=False) == "tool==3"


def test_the_operators_extra_index_stays_first(install, indexes):
    installed = install(
        "PIP_EXTRA_INDEX_URL={url}", "private", "own", extra_index_url=indexes["private"].url
    )
    assert installed == "own==1 private==1"


@pytest.mark.parametrize("names", [":all:", "Own,tool"])
def test_no_binary_spares_the_wheel_under_test(install, indexes, names):
    assert (
        install(f"PIP_NO_BINARY={names}", str(next(indexes["projects"].folder.glob("own-*"))))
        == "own==1"
    )


def test_a_failed_install_names_the_variables(install):
    with pytest.raises(StageError) as failure:
        install("PIP_NO_BINARY=tool", "tool")
    assert "The environment option sets PIP_NO_BINARY" in failure.value.cause

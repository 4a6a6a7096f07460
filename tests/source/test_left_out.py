"""A cibuildwheel configuration that was written for the repository, in a source distribution."""

import pytest
import tomlkit

from allwheel._model.options import Configuration
from allwheel._model.target import Target
from allwheel._source.project import read_project
from support.projects import pyproject, write_files

SDIST = {"PKG-INFO": "Name: tiny\nVersion: 1.0\n", "tools/here.sh": "", "checks/test_a.py": "", "here.txt": ""}


def configured(folder, table, given=(), files=SDIST, recipes=None):
    toml = pyproject(more=tomlkit.dumps({"tool": {"cibuildwheel": table}}))
    project = read_project(write_files(folder, {**files, "pyproject.toml": toml}), dict(given), recipes)
    return project.configuration(Target("3.12", "x86_64"))


@pytest.mark.parametrize(
    ("command", "path", "kept"),
    [
        (".github/deps.sh", ".github/deps.sh", ""),
        ("A=1 bash -ex {project}/ci/deps.sh {project}", "ci/deps.sh", ""),
        ("python tools/gone.py", "tools/gone.py", ""),
        ("chmod +x ci/a.sh; ./ci/a.sh", "ci/a.sh", "chmod +x ci/a.sh"),
        ("cd tools && sh here.sh && sh gone.sh", "tools/gone.sh", "cd tools && sh here.sh"),
        ("pip install -r ci/build.txt", "ci/build.txt", ""),
        (
            "yum -y install a # first\nsh ci/b.sh && make && pip install 'c>1'",
            "ci/b.sh",
            "yum -y install a && pip install 'c>1'",
        ),
    ],
)
def test_a_step_whose_file_is_missing_is_dropped_and_named(tmp_path, command, path, kept):
    configuration = configured(tmp_path, {"before-build": command})
    assert configuration.options.before_build == kept
    assert list(configuration.not_followed.values()) == [f"the source distribution lacks {path}"]
    assert Configuration.from_json(configuration.to_json()) == configuration


@pytest.mark.parametrize(
    "command",
    [
        "sh tools/here.sh build/out.txt > logs/a.txt",
        "git clone https://example.org/dep.git && cd dep && ./configure",
        "mkdir build && cd build && cmake ..",
        "sh ci/optional.sh || true",
        "if [ -e ci/a.sh ]; then\n  sh ci/a.sh\nfi",
        "cd /tmp && sh setup.sh",
        "sh $HOME/a.sh; /usr/bin/env; echo 'a; ci/b.sh'",
        "rm -r build/old && python -c 'print(1/2)'",
        "sh 'unclosed",
        "autoreconf -i && ./configure",
        "sh tools/here.sh && cp deps/lib/libdep.so tiny/",
        "sh tools/here.sh; sh dep/build.sh",
    ],
)
def test_in_doubt_a_command_stays(tmp_path, command):
    configuration = configured(tmp_path, {"before-all": command})
    assert (configuration.options.before_all, configuration.not_followed) == (command, {})


@pytest.mark.parametrize(
    ("table", "stays"),
    [
        ({"test-command": "pytest {project}/tests"}, False),
        ({"test-command": "python -m unittest discover -s {package}/tests"}, False),
        ({"test-command": "cd {project} && pytest -v tests"}, False),
        ({"test-command": "su -l tester -c 'python {project}/tests/run.py'"}, False),
        ({"test-command": "pytest", "test-sources": ["here.txt", "tests"]}, False),
        ({"test-command": "pytest", "test-requires": "-r ci/tests.txt"}, False),
        ({"test-command": "pytest", "before-test": "sh ci/server.sh"}, False),
        ({"test-command": "pytest", "before-all": "sh ci/server.sh", "test-requires": "needs-its-library"}, False),
        ({"test-command": "pytest {project}/checks/test_*.py {project}/checks/test_a.py::one"}, True),
        ({"test-command": "pytest {project} --ignore {project}/gone --junitxml={project}/a.xml"}, True),
        ({"test-command": "pytest --pyargs tiny/tests"}, True),
        ({"test-command": "pytest checks", "test-sources": "checks", "test-requires": "-r here.txt"}, True),
        ({"test-command": "pytest {project}/tests", "before-test": "cp -r checks tests"}, True),
    ],
)
def test_the_test_command_goes_with_anything_that_it_relies_on(tmp_path, table, stays):
    configuration = configured(tmp_path, table)
    options = configuration.options
    assert (bool(options.test_command), "test-command" in configuration.not_followed) == (stays, not stays)
    assert stays or not (options.test_sources or options.before_test or options.test_requires)


def test_requirements_that_are_there_stay_for_the_users_own_command(tmp_path):
    table = {"test-requires": ["a>1", "-r {project}/gone.txt", "-c", "gone.txt", "-r", "here.txt"]}
    assert configured(tmp_path, table, {"test-command": "pytest"}).options.test_requires == ("a>1", "-r", "here.txt")


def test_variables_go_with_the_script_that_made_their_place(tmp_path):
    environment = {"DEP_DIR": "/opt/dep", "CC": "/usr/bin/gcc", "PATH": "/opt/dep/bin:$PATH", "CFLAGS": "-O2 -g"}
    configuration = configured(tmp_path, {"before-all": "ci/dep.sh", "environment": environment})
    assert configuration.options.environment == 'CC="/usr/bin/gcc" PATH="/opt/dep/bin:$PATH" CFLAGS="-O2 -g"'
    assert list(configuration.not_followed) == ["before-all", "DEP_DIR of environment"]


def test_variables_that_read_a_missing_file_go(tmp_path):
    environment = "PIP_CONSTRAINT=ci/pins.txt DEP_DIR=/opt/dep VERSION=$(sh ci/version.sh)"
    assert configured(tmp_path, {"environment": environment}).options.environment == "DEP_DIR=/opt/dep"


def test_a_recipe_that_clears_before_all_takes_what_relies_on_it(tmp_path):
    recipes = write_files(tmp_path / "recipes", {"tiny.toml": "reason = 'Offline.'\nbefore-all = ''"})
    table = {"before-all": "sh tools/here.sh", "environment": "PREFIX=/usr/local", "test-command": "pytest"}
    options = configured(tmp_path / "tiny", table, recipes=recipes).options
    assert (options.environment, options.test_command) == ("", "")


def test_the_users_own_options_and_a_repository_stay_strict(tmp_path):
    table = {"before-all": "ci/dep.sh", "test-command": "pytest {project}/tests"}
    for each in (configured(tmp_path / "a", table, table), configured(tmp_path / "b", table, files={})):
        assert (each.options.before_all, each.options.test_command, each.not_followed) == (*table.values(), {})


def test_a_repository_stays_strict_with_the_metadata_that_stands_in_for_git(tmp_path):
    toml = "[project]\nname = 'pyyaml'\n[tool.setuptools_scm]\n[tool.cibuildwheel]\nbefore-build = 'sh ci/dep.sh'"
    metadata = "Metadata-Version: 2.1\nName: pyyaml\nVersion: 1.0\n"
    for more, is_sdist in (("", False), ("Summary: A release.\n", True)):
        root = write_files(tmp_path, {"pyproject.toml": toml, "PKG-INFO": metadata + more})
        found = read_project(root, {"name": "pyyaml", "version": "1.0"}).configuration(Target("3.12", "x86_64"))
        assert (bool(found.not_followed), bool(found.applied_recipe)) == (is_sdist, is_sdist)


def test_a_recipes_settings_add_to_the_projects(tmp_path):
    recipes = write_files(tmp_path / "recipes", {"tiny.toml": "reason = 'A switch.'\nconfig-settings = 'b=2'"})
    options = configured(tmp_path / "tiny", {"config-settings": "a=1"}, recipes=recipes).options
    assert options.config_settings == "a=1 b=2"

"""Projects that are set up for cibuildwheel, and bad input at the command line."""

import tarfile

import pytest

from allwheel._errors import BuildError
from support.building import CHECK_LEVEL, V1, V3, build
from support.projects import BUILD_TINY, COMPILED_LEVEL, script_project, write_files

CONFIGURED = """
[dependency-groups]
checks = ["iniconfig"]
[tool.cibuildwheel]
before-all = "touch {project}/before-all-ran"
before-build = ["test -f top.txt", "echo $GREETING > {package}/made.txt"]
before-test = "echo {wheel} > $VIRTUAL_ENV/wheel.txt"
config-settings = { colour = "blue", place = ["{package}/a", "b"] }
test-requires = "six"
test-extras = ["more"]
test-groups = ["checks"]
test-sources = ["checks"]
test-command = "false"
build-frontend = "pip"
[tool.cibuildwheel.linux]
environment.GREETING = "$(echo hello) $CIBUILDWHEEL"
environment.AUDITWHEEL_PLAT = "manylinux1_$AUDITWHEEL_ARCH"
[[tool.cibuildwheel.overrides]]
select = "cp3*-manylinux*"
test-command = "checks/run.sh {project}"
"""
SCRIPT = f"""
grep "hello 1" made.txt
test "$SETTINGS" = "{{'colour': 'blue', 'place': ['$PWD/a', 'b']}}"
{BUILD_TINY}
"""
METADATA = """\
Metadata-Version: 2.1
Name: tiny
Version: 1.0
Provides-Extra: more
Requires-Dist: pluggy; extra == 'more'
"""
RUN = f"""#!/bin/sh -e
test ! -e $1/before-all-ran -a ! -e top.txt -a "$GREETING" = "hello 1"
test -f "$(cat $VIRTUAL_ENV/wheel.txt)"
python -c "import six, iniconfig, pluggy"
{CHECK_LEVEL}
"""


@pytest.mark.slow
def test_a_cibuildwheel_project_in_a_subfolder(tmp_path):
    repository = write_files(tmp_path / "repository", {"top.txt": "", "checks/run.sh": RUN})
    (repository / "checks/run.sh").chmod(0o755)
    script_project(repository / "python", SCRIPT, {"PKG-INFO": METADATA}, toml=CONFIGURED)
    built = build(repository, package_dir="python")
    assert [level.native.outcome for level in built.report.levels] == ["tested", "tested"]
    assert built.report.ignored_cibuildwheel_keys == ["build-frontend"]
    assert [each.subject for each in built.findings("step-left-out")] == ["before-all"]


@pytest.mark.slow
def test_what_before_build_compiles_gets_levels_and_before_all_stays_at_the_baseline(tmp_path):
    files = {
        f"{name}.c": f"{COMPILED_LEVEL}\nchar *{name}(void) {{ return COMPILED_LEVEL; }}"
        for name in ("each", "once")
    }
    level = f'strcmp(once(), "{V1}") ? "wrong" : each()'
    project = script_project(
        tmp_path / "tiny",
        f"{BUILD_TINY} each.o once.o",
        files,
        code="char *each(), *once();",
        level=level,
    )
    commands = {
        "before_all": "cc -march=native -fPIC -c once.c",
        "before_build": "test -e each.o || cc -fPIC -c each.c",
    }
    assert build(project, **commands).install().run("import tiny; print(tiny.level())") == V3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"before_build": "sh {project}/ci/prepare.sh"},
            "'ci/prepare.sh', which is not in the source",
        ),
        ({"test_command": "sh build.sh"}, "Add that path to test-sources"),
        ({"test_sources": ["tests"]}, "test-sources names 'tests', which is not in the source"),
        ({"environment": "A=1 two words"}, "It takes NAME=VALUE pairs"),
        (
            {"environment": "WHEEL_NAME=other"},
            "made a wheel of other 1.0, but the project is tiny 1.0",
        ),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, options, message):
    with pytest.raises(BuildError, match=message):
        build(script_project(tmp_path / "tiny"), levels=[V1], **options)


def escaping_archive(folder):
    with tarfile.open(folder / "source.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"))
    return folder / "source.tar.gz"


@pytest.mark.parametrize(
    ("make", "flags", "status", "message"),
    [
        (
            lambda folder: write_files(folder, {"a.zip": "text"}) / "a.zip",
            [],
            2,
            "not a .tar.gz or .zip",
        ),
        (lambda folder: write_files(folder, {"a/notes.txt": ""}) / "a", [], 2, "no Python project"),
        (escaping_archive, [], 2, "leaves the archive"),
        (
            lambda folder: script_project(folder / "a", "touch out/tiny.py"),
            [],
            2,
            "no compiled extension",
        ),
        (
            lambda folder: script_project(folder / "a", code="int x = ;"),
            [],
            1,
            "error: expected expression",
        ),
        (lambda folder: script_project(folder / "a"), ["--levels", "avx2"], 2, "no level 'avx2'"),
        (
            lambda folder: script_project(folder / "a", toml="[tool.allwheel]\nlevel = []"),
            [],
            2,
            "mean 'levels'",
        ),
    ],
)
def test_bad_input_gets_its_cause_and_exit_status(allwheel, tmp_path, make, flags, status, message):
    common = ["--runner=host", f"--levels={V1}", "-o", tmp_path / "wheelhouse"]
    exited, _, err = allwheel("build", make(tmp_path), *common, *flags)
    assert (exited, message in err) == (status, True), err
    assert not list(tmp_path.glob("wheelhouse/*"))

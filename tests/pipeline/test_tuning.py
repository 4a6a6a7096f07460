"""Caches, timed pruning, profiles, debug symbols and reproducibility."""

import shutil
import subprocess
import tarfile

import pytest

from allwheel._cpu.levels import levels_of
from allwheel._errors import BuildError, InputError
from allwheel._model.verdict import verdict_sentence
from allwheel._pipeline import local_build
from support.building import CHECK_LEVEL, V1, V2, V3, build
from support.needs import need, need_level
from support.projects import BUILD_TINY, c_module, c_project, script_project, write_files

pytestmark = pytest.mark.slow

TWO_FILES = (
    "cc $SHARED -c tiny.c; cc $SHARED -c word.c; cc $SHARED tiny.o word.o -o out/tiny$SUFFIX"
)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cache_hits(cache):
    command = [need("ccache"), "--dir", cache / "projects/tiny/ccache", "--print-stats"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return sum(
        int(line.split()[1])
        for line in lines
        if line.split()[0] in ("direct_cache_hit", "preprocessed_cache_hit")
    )


@pytest.mark.full
def test_a_rebuild_compiles_only_what_changed_and_keeps_the_levels_apart(tmp_path, cache):
    project = script_project(tmp_path / "tiny", TWO_FILES, {"word.c": "int word = 1;"})
    first = build(project).wheel.read_bytes()
    assert cache_hits(cache) == 0

    again = build(project, test_command=CHECK_LEVEL)
    assert again.wheel.read_bytes() == first
    assert cache_hits(cache) == 4

    write_files(project, {"word.c": "int word = 2;"})
    changed = build(project, test_command=CHECK_LEVEL)
    assert cache_hits(cache) == 6
    assert changed.wheel.read_bytes() != first

    build(project, rebuild=True)
    assert cache_hits(cache) == 6


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With setuptools, whose own flags have -g. One of its two modules asks for that too."""
    setup = """
        from setuptools import Extension, setup
        asks = Extension("asks", ["asks.c"], extra_compile_args=["-g"])
        setup(py_modules=[], ext_modules=[Extension("tiny", ["tiny.c"]), asks])
    """
    return c_project(
        tmp_path_factory.mktemp("setuptools") / "tiny",
        code="const char *where = __FILE__ __DATE__ __TIME__;",
        files={"setup.py": setup, "asks.c": c_module("asks")},
    )


@pytest.fixture(scope="module")
def built(project):
    return build(project)


def test_debug_information_stays_only_if_the_project_asks_for_it(built):
    variants = built.install().site.glob(f"*.so.{V3}")
    found = {file.name.split(".")[0]: b".debug_info" in file.read_bytes() for file in variants}
    assert found == {"tiny": False, "asks": True}


def test_the_same_source_gives_the_same_bytes_from_any_archive_and_folder(
    project, built, tmp_path, monkeypatch
):
    shutil.copytree(project, tmp_path / "packed/outer/inner")
    write_files(
        tmp_path / "packed", {"__MACOSX/._outer": "litter", "outer/inner/._tiny.c": "litter"}
    )
    archive = shutil.make_archive(tmp_path / "source", "zip", tmp_path / "packed")
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "a longer name"))
    assert build(tmp_path / archive).wheel.read_bytes() == built.wheel.read_bytes()


def seconds_by_level(seconds):
    return f"python -c \"import tiny; print('some words'); print({seconds}[tiny.level()])\""


def test_a_level_that_is_no_faster_is_left_out_unless_it_is_named(tmp_path, monkeypatch):
    need_level(V3)
    monkeypatch.setattr(local_build, "runnable_levels", lambda _: levels_of("x86_64")[:3])
    project = script_project(tmp_path / "tiny")
    command = seconds_by_level({V1: 2 / 128, V2: 2.5 / 128, V3: 1 / 128})
    built = build(project, levels=(), benchmark_command=command)
    assert {level.name: level.gain.ratio for level in built.report.levels} == {V1: 1, V3: 2}
    assert built.report.levels_pruned[V2].ratio == 0.8
    assert built.install().run("import tiny; print(tiny.level())", ALLWHEEL_LEVEL=V2) == V1
    named = build(project, levels=(V1, V2), benchmark_command=command)
    assert [level.name for level in named.report.levels] == [V1, V2]
    assert [each.subject for each in named.findings("slower-level")] == [V2]
    assert f"slower on {V2}" in verdict_sentence(named.report)


def test_pgo_ships_binaries_that_used_the_profile(tmp_path):
    built = build(script_project(tmp_path / "tiny"), pgo=True, test_command=CHECK_LEVEL)
    for level in built.report.levels:
        assert [change.files for change in level.flags if change.flag == "-fprofile-use"] == [
            ["tiny.c"]
        ]
    variants = list(built.install().site.glob("*.so.x86_64_*"))
    assert len(variants) == 2
    assert not any(b".gcda" in variant.read_bytes() for variant in variants)


@pytest.mark.parametrize(
    ("script", "command", "message"),
    [
        (BUILD_TINY, "true", "left no profile"),
        (
            "cc $SHARED -c tiny.c -o $$.o; cc $SHARED $$.o -o out/tiny$SUFFIX",
            CHECK_LEVEL,
            "profile was not used",
        ),
    ],
)
def test_a_profile_that_is_not_used_is_an_error(tmp_path, script, command, message):
    with pytest.raises(BuildError, match=message):
        build(
            script_project(tmp_path / "tiny", script), levels=[V1], pgo=True, test_command=command
        )


def test_pgo_needs_a_workload(tmp_path):
    with pytest.raises(InputError, match="needs a workload"):
        build(script_project(tmp_path / "tiny"), pgo=True)


def test_gdb_finds_the_separate_symbols(tmp_path):
    gdb = need("gdb")
    built = build(script_project(tmp_path / "tiny"), debug_symbols=True)
    variant = next(built.install().site.glob(f"*.{V3}"))
    assert b".debug_info" not in variant.read_bytes()
    with tarfile.open(built.wheel.with_name(built.report.symbols.filename)) as archive:
        archive.extractall(tmp_path / "symbols", filter="data")
    command = [
        gdb,
        "-nx",
        "-batch",
        "-iex",
        f"set debug-file-directory {tmp_path}/symbols",
        "-ex",
        "info line level",
    ]
    assert (
        'tiny.c" starts at'
        in subprocess.run([*command, variant], capture_output=True, text=True).stdout
    )

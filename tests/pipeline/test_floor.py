"""A project whose own flags rule out the lowest levels."""

import threading
from dataclasses import replace

import pytest

from allwheel._cpu.levels import in_order
from allwheel._driver.protocol import Floor
from allwheel._errors import BuildError
from allwheel._model.options import Configuration, Options
from allwheel._model.remarks import remarks
from allwheel._model.settings import load_settings
from allwheel._model.target import Target, this_python
from allwheel._pipeline.floor import floor_rule, is_allowed
from allwheel._pipeline.inputs import Job
from allwheel._pipeline.job import run_job
from allwheel._runners import choose_runner
from allwheel._source.packing.folder import pack_source
from allwheel._source.planner import LevelChoice
from support.building import AVX2, V1, V2, V3, Installed, without_qemu
from support.needs import need_level
from support.projects import BUILD_TINY, plain_wheel, script_project

DEFAULT_LEVELS = LevelChoice(in_order([V1, V2, V3]))
SSSE3 = '__asm__ volatile("pshufb %%xmm0, %%xmm0" ::: "xmm0")'
AES = '__asm__ volatile("aesenc %%xmm0, %%xmm0" ::: "xmm0")'
CPUID = '__asm__ volatile("cpuid" ::: "eax", "ebx", "ecx", "edx")'


def published(folder, statements, name="tiny$SUFFIX"):
    need_level(V1)
    script = f"mkdir -p out/$(dirname {name}); cc $SHARED tiny.c -o out/{name}"
    code = f"__attribute__((used)) static void work(void) {{ {statements}; }}"
    return plain_wheel(script_project(folder / "published", script, code=code))


def rule_for(wheel, **options):
    return floor_rule(Options(**options), DEFAULT_LEVELS, wheel, lambda: None)


def job_for(folder, script, reference=None, **options):
    need_level(V3)
    source = pack_source(str(script_project(folder / "tiny", script)), folder).archive
    configuration = Configuration(Options(emulated_tests=False, **options))
    return Job(
        source, configuration, Target(this_python(), "x86_64"), DEFAULT_LEVELS, reference=reference
    )


def run(job, folder):
    """The result, and the levels in the order in which their compiles started."""
    settings, events = load_settings(), []
    runner = choose_runner("host", settings)
    with without_qemu():
        result = run_job(
            job, runner, settings, folder / "work", folder / "out", events.append, threading.Event()
        )
    return result, [
        event.level for event in events if (event.kind, event.stage) == ("started", "compile")
    ]


@pytest.mark.parametrize(
    ("statements", "name", "needed"),
    [
        ("", "tiny.so", V1),
        (SSSE3, "tiny.so", V2),
        (f"{SSSE3}; {AVX2}", "tiny.so", V3),
        (f"{CPUID}; {AVX2}", "tiny.so", V1),
        (AVX2, "tiny.libs/libother.so", V1),
        (AES, "tiny.so", V1),
    ],
)
def test_a_published_wheel_needs_what_it_uses_without_asking_the_cpu(
    tmp_path, statements, name, needed
):
    assert rule_for(published(tmp_path, statements, name)).highest == needed


def test_named_levels_and_the_references_need_bind_the_driver(tmp_path):
    wheel = published(tmp_path, SSSE3)
    assert is_allowed(Floor(V2, [], [V1], True), rule_for(wheel))
    assert not is_allowed(Floor(V3, [], [V1, V2], True), rule_for(wheel))
    assert not is_allowed(Floor(V2, [], [V1], True), rule_for(wheel, levels=(V1, V2)))


@pytest.mark.slow
def test_the_published_wheel_is_the_level_that_it_and_the_projects_flags_need(tmp_path):
    # As Meson does it: assembly files go to the link, which has no machine flags.
    script = (
        "echo nop >a.s\ncc $SHARED -march=core2 -c tiny.c\ncc -shared -Wa,--noexecstack tiny.o a.s"
        " -o out/tiny$SUFFIX"
    )
    job = job_for(
        tmp_path, script, published(tmp_path, SSSE3), test_command="python -c 'import tiny'"
    )
    result = run(job, tmp_path)[0]
    report = result.report
    assert [level.name for level in report.levels] == [V2, V3]
    assert report.floor == Floor(V2, ["-march=core2"], [V1], published_wheel_needs_it=True)
    assert f"starts at {V2}" in " ".join(remarks(report))
    assert "ImportError" in Installed(result.wheel).attempt("import tiny", cpu="Opteron_G1").stderr

    tested_again = run(replace(job, wheel=result.wheel), tmp_path / "later")[0].report
    assert (tested_again.floor, [level.name for level in tested_again.levels]) == (
        report.floor,
        [V2, V3],
    )


@pytest.mark.slow
def test_a_published_wheel_alone_does_not_raise_the_floor(tmp_path):
    result, compiled = run(
        job_for(tmp_path, f"{BUILD_TINY} -march=native", published(tmp_path, AVX2)), tmp_path
    )
    assert sorted(compiled) == [V2, V3]
    assert (result.report.floor, [level.name for level in result.report.levels]) == (
        None,
        [V1, V2, V3],
    )


@pytest.mark.slow
def test_with_no_published_wheel_the_projects_flags_decide(tmp_path):
    report = run(job_for(tmp_path, f"{BUILD_TINY} -mavx2 -mfma", drop_flags=("-mfma",)), tmp_path)[
        0
    ].report
    assert report.floor == Floor(V3, ["-mavx2"], [V1, V2], published_wheel_needs_it=False)
    assert [level.name for level in report.levels] == [V3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "statements", "cause"),
    [
        ("-mavx2", SSSE3, f"published wheel shows no need of {V3}"),
        ("-msse4.2 -maes", None, "--drop-flags=-maes"),
    ],
)
def test_flags_beyond_the_reference_or_beside_the_levels_are_refused(
    tmp_path, flags, statements, cause
):
    job = job_for(tmp_path, f"{BUILD_TINY} {flags}", statements and published(tmp_path, statements))
    with pytest.raises(BuildError, match=cause):
        run(job, tmp_path)

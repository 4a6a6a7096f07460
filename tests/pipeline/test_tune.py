"""tune with real compilers. The benchmark's times are planted, so the load does not matter."""

import shutil
from dataclasses import replace
from functools import partial

import pytest

from allwheel._errors import BuildError, InputError
from allwheel._model.remarks import remarks
from allwheel._pipeline.local_build import build_locally
from allwheel._runners import toolbox
from support.building import V1, V3, build
from support.needs import need
from support.projects import BUILD_TINY, plain_wheel, script_project, write_files

pytestmark = pytest.mark.slow

MADE_BY = """
#ifdef __clang__
#define MADE_BY "clang "
#else
#define MADE_BY "gcc "
#endif
#ifdef LTO
#define RESULT "odd "
#else
#define RESULT ""
#endif
"""
# Clang is four times as fast. Without the noise, equal times would look like a checksum.
BENCHMARK = """
import random, tiny
print((1 if "clang" in tiny.level() else 4) / 128 + random.random() / 1e5)
"""
OPTIONS = {"benchmark_command": "python {project}/bench.py"}


def project(folder, script=BUILD_TINY, code=""):
    """With lto, it gives another result."""
    script = f'SHARED="$SHARED ${{CARGO_PROFILE_RELEASE_LTO:+-DLTO}}"; {script}'
    return script_project(
        folder,
        script,
        {"bench.py": BENCHMARK},
        code=MADE_BY + code,
        level="RESULT MADE_BY COMPILED_LEVEL",
    )


def test_the_winner_is_confirmed_built_for_every_level_and_can_be_repeated(tmp_path):
    need("clang")
    source = project(tmp_path / "tiny")
    built = build(
        source,
        tune=True,
        compare_command="python -c \"import tiny; print('odd' in tiny.level())\"",
        **OPTIONS,
    )
    tuning, installed = built.report.tuning, built.install()
    assert (tuning.level, tuning.shipped[0], round(tuning.gain.ratio, 1)) == (V3, "clang", 4)
    outcomes = {"+".join(each.levers): each.outcome for each in tuning.candidates}
    assert outcomes["pgo"] == "lost"
    assert [outcome for name, outcome in outcomes.items() if "lto+local-binding" in name] == [
        "other results"
    ]
    assert installed.run("import tiny; print(tiny.level())", ALLWHEEL_LEVEL=V1) == f"clang {V1}"
    assert installed.run("import tiny; print(tiny.level())") == f"clang {V3}"
    assert any(
        "without a search: --no-tune --tuning clang" in remark for remark in remarks(built.report)
    )

    again = build(
        source,
        levels=[V1],
        tuning=["clang", "lto", "local-binding", "O3", "unroll", "always-vectorise"],
    )
    assert again.install().run("import tiny; print(tiny.level())") == f"odd clang {V1}"
    assert {"-flto", "-Wl,-Bsymbolic-functions", "-O3", "-funroll-loops"} <= {
        each.flag for each in again.report.levels[0].flags
    }


def only_try(folder, monkeypatch, *levers):
    """Gives the driver a search of one candidate, which spares the test the other builds."""
    driver = shutil.copytree(toolbox.DRIVER, folder / "driver")
    with (driver / "tune" / "search.py").open("a") as source:
        source.write(f"\n_STAGES = [[{levers!r}]]\n")
    monkeypatch.setattr(toolbox, "DRIVER", driver)


def test_a_candidate_that_no_longer_matches_the_published_binary_is_out(tmp_path, monkeypatch):
    only_try(tmp_path, monkeypatch, "lto")
    code = "#ifndef LTO\nint exported;\n#endif"
    published = plain_wheel(project(tmp_path / "theirs", code=code))
    source = project(tmp_path / "tiny", code=code)
    built = build(source, reference=published, tune=True, accept=["slower"], **OPTIONS)
    assert [each.outcome for each in built.report.tuning.candidates] == ["other contents"]


def test_a_winner_with_other_constants_than_the_published_gives_way(tmp_path, monkeypatch):
    need("clang")
    only_try(tmp_path, monkeypatch, "clang")
    code = (
        "#undef PyModule_Create\n#define PyModule_Create(d) ({ PyObject *m ="
        ' PyModule_Create2(d, 3); PyModule_AddStringConstant(m, "BY", MADE_BY); m; })'
    )
    published = plain_wheel(project(tmp_path / "theirs", code=code))
    source = project(tmp_path / "tiny", code=code)
    built = build(source, reference=published, tune=True, accept=["slower"], **OPTIONS)
    assert [each.outcome for each in built.report.tuning.candidates] == ["withdrawn"]
    assert "no longer matches" in built.message("not-tuned")


def test_if_the_tests_fail_on_the_winner_the_untuned_wheel_is_verified_and_shipped(
    tmp_path, monkeypatch
):
    need("clang")
    only_try(tmp_path, monkeypatch, "clang")
    command = "python -c \"import tiny; assert 'gcc' in tiny.level()\""
    built = build(
        project(tmp_path / "tiny"), levels=[V1], tune=True, test_command=command, **OPTIONS
    )
    report = built.report
    assert (report.verdict, report.levels[0].native.outcome) == ("fit", "tested")
    assert (report.tuning.shipped, report.tuning.gain, report.options["tune"]) == ([], None, True)
    assert [each.outcome for each in report.tuning.candidates] == ["withdrawn"]
    assert f"verify failed on {V1}: test-command exited" in built.message("not-tuned")
    assert built.install().run("import tiny; print(tiny.level())") == f"gcc {V1}"


def test_clang_keeps_the_infinities_that_fast_math_would_let_it_drop(tmp_path):
    need("clang")
    check = "#if __FINITE_MATH_ONLY__\n#error infinities are undefined\n#endif\n"
    source = script_project(
        tmp_path / "tiny", f'SHARED="$SHARED -ffast-math"; {BUILD_TINY}', code=check
    )
    (level,) = build(source, levels=[V1], tuning=["clang"]).report.levels
    assert ("added", "-fno-finite-math-only") in {(each.action, each.flag) for each in level.flags}


def test_a_library_keeps_its_binding(tmp_path, monkeypatch):
    source = project(
        tmp_path / "tiny",
        f"{BUILD_TINY}; echo 'int f(void) {{ return 1; }}' | cc $SHARED -xc - -o out/libf.so",
    )
    # No candidate fits this budget, and the report still lists each.
    monkeypatch.setenv("ALLWHEEL_TUNE_SECONDS", "1")
    tuning = build(source, levels=[V1], tune=True, tune_percent="1", **OPTIONS).report.tuning
    assert tuning.budget == 0.01
    tried = [lever for each in tuning.candidates for lever in each.levers]
    assert tried == ["pgo", "O3", "lto", "unroll", "always-vectorise"]
    assert (tuning.shipped, {each.outcome for each in tuning.candidates}) == ([], {"no time"})
    with pytest.raises(InputError, match=r"how symbols bind in libf\.so"):
        build(source, levels=[V1], tuning=["local-binding"])


def test_tune_needs_a_benchmark(tmp_path):
    with pytest.raises(InputError, match="needs something to time"):
        build(script_project(tmp_path / "tiny"), tune=True)


ARITHMETIC = """
#include <float.h>
#include <math.h>
volatile double tenth = 0.1, ten = 10, huge = DBL_MAX, least = DBL_MIN;
static const char *arithmetic(void) {
    double infinite = huge * ten;
    if (!isinf(infinite) || !isnan(infinite * (ten - 10)) || least / ten == 0) return "damaged";
    return tenth * ten - 1 ? "fused" : "apart";
}
"""
FUSING_IS_FASTER = BENCHMARK.replace('"clang"', '"fused"')
TEST_ARITHMETIC = "python -c \"import tiny; assert tiny.level() != 'damaged'\""


def arithmetic_project(folder):
    files = {"bench.py": FUSING_IS_FASTER}
    return script_project(folder, BUILD_TINY, files, code=ARITHMETIC, level="arithmetic()")


@pytest.mark.full
def test_reordered_arithmetic_can_win_and_keeps_the_special_numbers(tmp_path, monkeypatch):
    only_try(tmp_path, monkeypatch, "reorder-math")
    options = {"tune": True, "reorder_math": True, "test_command": TEST_ARITHMETIC, **OPTIONS}
    built = build(arithmetic_project(tmp_path / "tiny"), levels=[V3], **options)
    assert built.report.tuning.shipped == ["reorder-math"]
    assert built.install().run("import tiny; print(tiny.level())") == "fused"


@pytest.mark.full
def test_reordered_arithmetic_is_not_tried_unless_asked_for(tmp_path, monkeypatch):
    only_try(tmp_path, monkeypatch, "reorder-math")
    built = build(arithmetic_project(tmp_path / "tiny"), levels=[V3], tune=True, **OPTIONS)
    assert built.report.tuning.candidates == []


def test_reordered_arithmetic_does_not_ship_untested(tmp_path):
    source = arithmetic_project(tmp_path / "tiny")
    with pytest.raises(InputError, match="Turn the tests on"):
        build(source, tune=True, reorder_math=True, test_command="", **OPTIONS)
    with pytest.raises(BuildError, match="none ran"):
        build(source, levels=[V1], tuning=["reorder-math"])


@pytest.mark.full
def test_a_found_test_that_named_reordering_breaks_is_not_excused(tmp_path):
    tests = "import tiny\ndef test_a(): tiny.level()\ndef test_b(): assert tiny.level() == 'apart'"
    source = write_files(arithmetic_project(tmp_path / "tiny"), {"tests/test_sums.py": tests})
    with pytest.raises(BuildError, match="also do without reorder-math"):
        build(source, levels=[V3], tuning=["reorder-math"], find_tests=True)


@pytest.mark.full
def test_reorder_math_without_a_search_is_reported_as_ignored(tmp_path):
    built = build(arithmetic_project(tmp_path / "tiny"), levels=[V3], reorder_math=True)
    assert list(built.report.ignored_settings) == ["reorder-math"]
    assert built.install().run("import tiny; print(tiny.level())") == "apart"


@pytest.mark.full
def test_a_rebuild_that_is_only_compared_needs_no_tests_to_reorder(tmp_path):
    given = {"levels": [V1], "tuning": ["reorder-math"], "test-command": ""}
    (report,) = build_locally(
        str(arithmetic_project(tmp_path / "tiny")),
        given,
        "host",
        tmp_path / "out",
        lambda _event: None,
        adjust=partial(replace, is_tested=False),
    )
    assert "-fassociative-math" in {each.flag for each in report.levels[0].flags}

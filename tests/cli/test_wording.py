"""A build's summary says what ran, and nothing in it steers a terminal or a CI job."""

import subprocess
import sys

import pytest

from allwheel._cli.output import plain
from allwheel._cli.progress import print_summary
from allwheel._model.proof import proof_of, proof_of_wheel
from support.building import V1, V2, V3
from support.reports import level_report, report_with


@pytest.mark.parametrize(
    ("native", "emulated", "words"),
    [
        ("tested", "tested", "tested natively and under emulation"),
        ("tested", "imported", "tested natively, imported under emulation"),
        ("tested", "loaded", "tested natively, loaded under emulation"),
        ("tested", "not run", "tested natively"),
        ("imported", "imported", "imported natively and under emulation"),
        ("not run", "not run", "not run"),
    ],
)
def test_the_summary_tells_tests_from_imports(capsys, native, emulated, words):
    report = report_with(level_report(V1, native, emulated))
    print_summary(report)
    assert f"{V1} {words} 0 bytes" in " ".join(capsys.readouterr().out.split())


def test_a_job_that_was_emulated_whole_claims_no_real_cpu():
    report = report_with(
        level_report("aarch64_v8", "tested", "imported"), built_under_emulation=True
    )
    assert str(proof_of(report.levels[0], report)) == "tested under emulation"


def test_a_wheels_proof_is_that_of_its_weakest_level():
    levels = [
        level_report(V1),
        level_report(V2, emulated="imported"),
        level_report(V3, "not run", "not run"),
    ]
    assert (
        str(proof_of_wheel(report_with(*levels[:2]))) == "tested natively, imported under emulation"
    )
    assert str(proof_of_wheel(report_with(*levels))).endswith(", but not on every level")


def test_a_level_without_code_of_its_own_names_the_level_that_has_it(capsys):
    print_summary(report_with(level_report(V1), level_report(V3, differs_from_below=False)))
    assert f"same code as {V1}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\n::error::b", "a\n: :error::b"),
        (" \t::set-output name=x::y", " \t: :set-output name=x::y"),
        ("\x1b[0m:\x00:add-mask::x", ": :add-mask::x"),
        ("so ##[error]x", "so ## [error]x"),
        ("std::vector<a::b> in test_x.py::test_y", "std::vector<a::b> in test_x.py::test_y"),
    ],
)
def test_workflow_commands_are_broken_up(text, shown):
    assert plain(text) == shown


def test_an_error_is_filtered():
    code = r"""if True:
        from allwheel._cli.main import cli, main
        from allwheel._errors import BuildError
        @cli.command()
        def fail():
            tail = "\x1bc\n::stop-commands::x"
            raise BuildError("a\x1b]0;title\x07", stage="compile", log_tail=tail)
        main()
    """
    done = subprocess.run(
        [sys.executable, "-c", code, "fail"], capture_output=True, text=True, check=False
    )
    assert (
        done.stderr == "Error: compile failed: a]0;title\n\nThe log ends:\nc\n: :stop-commands::x\n"
    )

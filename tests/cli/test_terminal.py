"""What the commands print."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import click
import pyte
import pytest

from allwheel._cli.cpu import cpu_facts
from allwheel._cli.main import cli
from allwheel._cli.progress import print_summary
from allwheel._cpu.levels import Cpu, level_named, this_cpu
from allwheel._driver.protocol import Gain
from allwheel._model.report import Report
from support.farm import ALLWHEEL
from support.farm_projects import quick_project
from support.needs import need
from support.package_index import SUFFIX

LEVELS = [level.name for level in this_cpu().levels[:2]]
QUICK = ["--runner", "host", "--no-emulated-tests", "--levels", LEVELS[0]]


def screens_of(command, columns=100):
    """Runs it on a terminal. Returns its exit status and each state of the screen."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (60, columns))
    screen, screens = pyte.Screen(columns, 60), []
    stream = pyte.ByteStream(screen)
    environment = {
        name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")
    }
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env={**environment, "TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 65536):
                stream.feed(data)
                screens.append("\n".join(line.rstrip() for line in screen.display).rstrip())
    os.close(ours)
    return process.returncode, screens


@pytest.mark.slow
def test_a_terminal_gets_a_live_grid_and_then_the_table(tmp_path):
    quick_project(tmp_path / "quick", during_build="time.sleep(1)")
    status, screens = screens_of([*ALLWHEEL, "build", "quick", *QUICK, "--levels", LEVELS[-1]])
    assert status == 0, screens[-1]
    for level in LEVELS:
        assert any(
            re.search(rf"level +compile(?s:.*){level} +running", screen) for screen in screens
        )
        assert re.search(rf"{level} +imported natively.* [\d.]+ kB +-", screens[-1])
    assert re.search(r"level +proof +size +gain", screens[-1])
    assert re.search(r"Took .*: prepare .*compile ", screens[-1])
    assert "running" not in screens[-1]


@pytest.mark.slow
def test_a_failure_leaves_the_grid_and_a_log_cannot_steer_the_terminal():
    code = r"""if True:
        from allwheel._cli.progress import show_progress
        from allwheel._driver.protocol import Event
        with show_progress() as listener:
            listener(Event("note", "prepare", text="first [bold]"))
            listener(Event("note", "prepare", text="\x1b[2J\x1bcsecond"))
            listener(Event("passed", "compile", "x86_64_v1"), "3.11 x86_64")
            listener(Event("failed", "compile", "x86_64_v3"), "3.12 x86_64")
            raise SystemExit(1)
    """
    _, screens = screens_of([sys.executable, "-c", code])
    assert re.match(
        r"(?s)first \[bold\]\n.*second\n3\.11 x86_64\n3\.12 x86_64\n.*x86_64_v3 +failed$",
        screens[-1],
    )


@pytest.mark.slow
def test_a_requirement_is_built_with_plain_progress_and_json(
    index, allwheel, no_qemu, capsys, monkeypatch
):
    monkeypatch.setenv("FORCE_COLOR", "1")
    index.add_sdist("quick")
    index.add_wheel("quick", files=[f"quick{SUFFIX}", f"extra{SUFFIX}"])
    status, out, err = allwheel("build", "quick==1.0", *QUICK, "--from-source", "--json")
    assert (status, json.loads(out)["failure"]["stage"]) == (1, "audit")
    assert "--accept missing-file:extra.so" in err
    assert not list(Path("wheelhouse").iterdir())

    accepted = ["--accept-loss", "extra.so", "--accept", "file-differs:quick.so"]
    status, out, err = allwheel("build", "quick==1.0", *QUICK, "--from-source", "--json", *accepted)
    assert status == 0, err
    assert f"compile {LEVELS[0]}: passed" in err
    assert "\x1b" not in err
    assert [Path(wheel) for wheel in json.loads(out)["wheels"]] == list(
        Path("wheelhouse").glob("*.whl")
    )

    report = Report.model_validate(json.loads(out)["reports"][0])
    timed = report.levels[0].model_copy(
        update={"gain": Gain(ratio=2.5, low=2.4, high=2.61, rounds=9)}
    )
    print_summary(report.model_copy(update={"levels": [timed], "seconds": {"compile": 119.7}}))
    summary = capsys.readouterr().out
    for text in ("2.50x (2.40-2.61)", "compile 2 min 0 s", "Accepted by the user (missing-file)"):
        assert text in summary


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *ALLWHEEL[1:], "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {
        "pydantic",
        "rich",
        "httpx2",
        "unearth",
        "packaging",
        "fastapi",
        "celery",
        "cibuildwheel",
    }


def examples():
    helps = [command.epilog or "" for command in (cli, *cli.commands.values())]
    manuals = [page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md")]
    text = "\n".join(helps + manuals).replace("\\\n", "")
    return sorted(set(re.findall(r"(?m)^(?: *|Example: )allwheel (.+?)(?: +[|#>] .*)?$", text)))


@pytest.mark.parametrize("example", examples())
def test_examples_use_real_flags(example):
    command, words = cli, shlex.split(example)
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert not left_over


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("do", "doctor download"),
        ("build --run", "--runner"),
        ("submit --levels aarch64_s", "aarch64_sve aarch64_sve2"),
    ],
)
def test_bash_completes_commands_flags_and_levels(typed, offered):
    script = f"""
        eval "$(_ALLWHEEL_COMPLETE=bash_source allwheel)"
        COMP_WORDS=(allwheel {typed}); COMP_CWORD={len(typed.split())}
        _allwheel_completion allwheel; echo "${{COMPREPLY[*]}}"
    """
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert (
        subprocess.check_output([need("bash"), "-c", script], env=environment, text=True).strip()
        == offered
    )


def test_cpu_names_this_machines_level(allwheel):
    top = this_cpu().levels[-1].name
    assert json.loads(allwheel("cpu", "--json")[1])["level"] == top
    assert allwheel("cpu")[1].startswith(f"Level: {top}\n")


@pytest.mark.parametrize(
    ("has", "but", "level", "following", "lacks"),
    [
        ("x86_64_v4", {"fma"}, "x86_64_v2", "x86_64_v3", ["FMA"]),
        (
            "aarch64_v8_2",
            set(),
            "aarch64_v8_2",
            "aarch64_sve",
            ["SVE", "SVE I8MM", "SVE BF16", "I8MM", "BF16"],
        ),
        ("aarch64_sve2", set(), "aarch64_sve2", None, []),
    ],
)
def test_cpu_names_what_the_next_level_needs(has, but, level, following, lacks):
    flags = frozenset(feature.cpuinfo for feature in level_named(has).features) - but
    facts = cpu_facts(Cpu(level_named(has).arch, "model", flags))
    assert (facts["level"], facts["next_level"], facts["lacks"]) == (level, following, lacks)

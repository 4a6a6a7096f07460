"""The published wheel's turn, and the workload. The commands print planted times, so the load does not matter."""

import socket
import subprocess
import sys
import zipfile

import pytest

from allwheel._cli.progress import print_summary
from allwheel._driver.protocol import Gain
from allwheel._model.speed import verdict_on
from allwheel._wheel.compilers import older_compiler
from support.building import V1, V3, build
from support.engines import labelled
from support.projects import BUILD_TINY, script_project, write_files

PRIVATE = "private-rows-7c1e"
SECONDS = {V1: 4 / 128, V3: 1 / 128, "published": 2 / 128}
BENCHMARK = f"import tiny; print({SECONDS}[tiny.level()])"


def plain_wheel(folder, **project):
    script_project(folder, **project)
    subprocess.run([sys.executable, "-c", "import backend; backend.build_wheel('.')"], cwd=folder, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """It claims a compiler of the future."""
    code = '__asm__(".ident \\"GCC: (GNU) 99.1.0\\"");'
    return plain_wheel(tmp_path_factory.mktemp("published"), level='"published"', code=code)


@pytest.mark.slow
def test_the_wheel_that_ships_is_timed_and_a_slower_one_says_so(tmp_path, published, capsys):
    changes_it = "import os; assert os.listdir() == ['bench.py']; open('left', 'w')"
    workload = write_files(tmp_path / "app", {"bench.py": f"{changes_it}; {BENCHMARK}"})
    options = {"benchmark_command": "python -B bench.py", "workload": str(workload), "keep_baseline": ["*"]}
    report = build(script_project(tmp_path / "tiny"), reference=published, **options).report
    assert report.gain_over_published.ratio == 0.5
    assert not any("compiled by" in warning for warning in report.warnings)
    print_summary(report)
    assert capsys.readouterr().out.split("\n")[3].startswith("Slower than the published wheel: 0.50x its speed")


@pytest.mark.slow
def test_a_benchmark_that_fails_on_the_published_wheel_costs_only_the_comparison(tmp_path, published):
    command = "python -c \"import tiny; assert tiny.level() != 'published'\""
    report = build(
        script_project(tmp_path / "tiny"), levels=[V1], reference=published, benchmark_command=command
    ).report
    assert report.gain_over_published is None
    assert any(warning.startswith("The published wheel was not timed: it cannot") for warning in report.warnings)


@pytest.mark.slow
def test_the_workload_and_the_published_wheel_enter_only_the_sealed_container(
    tmp_path, monkeypatch, published, image, engine
):
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")
    monkeypatch.setattr("uuid.uuid4", lambda: tmp_path.name)
    # The second compile and the tests come after the workload has run.
    lacks_it = "test -z \"$(find /allwheel* /project /tmp -name 'rows.*')\""
    with socket.create_server(("127.0.0.1", 0), backlog=100) as server:
        connects = f"socket.socket().connect_ex({server.getsockname()!r}) == 0"
        bench = f"""
            import os, socket
            assert open("rows.txt").read() == {PRIVATE!r}
            assert not ({connects} or os.path.ismount("/allwheel-cache"))
            open("/tmp/rows.copy", "w")
            {BENCHMARK}
        """
        workload = write_files(tmp_path / "app", {"rows.txt": PRIVATE, "bench.py": bench})
        script = f'{lacks_it}; python -c "import socket; assert {connects}"; {BUILD_TINY}'
        options = {"benchmark_command": "python bench.py", "workload": str(workload), "before_test": lacks_it}
        built = build(
            script_project(tmp_path / "tiny", script), runner="container", reference=published, pgo=True, **options
        )
    assert (built.report.gain_over_published.ratio, built.report.levels[1].gain.ratio) == (2, 4)
    assert all("-fprofile-use" in [change.flag for change in level.flags] for level in built.report.levels)
    assert not labelled(engine, f"allwheel.job={tmp_path.name}")


def test_an_older_compiler_than_the_published_wheels_is_named(tmp_path, published):
    ours = plain_wheel(tmp_path / "tiny")
    (warning,) = older_compiler(ours, published)
    assert "the published one by GCC 99" in warning
    assert older_compiler(published, ours) == older_compiler(ours, ours) == []
    with zipfile.ZipFile(tmp_path / "damaged.whl", "w") as damaged:
        damaged.writestr("tiny.so", b"\x7fELF\x02\x01 and no more")
    assert older_compiler(ours, tmp_path / "damaged.whl") == []


@pytest.mark.parametrize(
    ("ratio", "low", "high", "verdict"),
    [(1.2, 1.1, 1.3, "faster"), (1.2, 0.99, 1.3, "same"), (1.004, 1.001, 1.01, "same"), (0.8, 0.7, 0.9, "slower")],
)
def test_a_difference_is_claimed_only_beyond_doubt(ratio, low, high, verdict):
    assert verdict_on(Gain(ratio, low, high, 41)) == verdict

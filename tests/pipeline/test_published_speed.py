"""Timing against the published wheel. The times are planted, so the load does not matter."""

import socket
import zipfile
from contextlib import suppress

import pytest

from allwheel._cli.progress import print_summary
from allwheel._driver.protocol import Gain
from allwheel._model.speed import speed_verdict
from allwheel._wheel.compilers import older_compiler
from support.building import V1, V3, build
from support.engines import labelled
from support.projects import BUILD_TINY, plain_wheel, script_project, write_files

PRIVATE = "private-rows-7c1e"
SECONDS = {V1: 4 / 128, V3: 1 / 128, "published": 2 / 128}
BENCHMARK = f"import tiny; print({SECONDS}[tiny.level()])"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """It claims a compiler of the future."""
    code = '__asm__(".ident \\"GCC: (GNU) 99.1.0\\"");'
    return plain_wheel(
        script_project(tmp_path_factory.mktemp("published"), level='"published"', code=code)
    )


@pytest.mark.slow
def test_the_wheel_that_ships_is_timed_and_a_slower_one_says_so(tmp_path, published, capsys):
    changes_it = "import os; assert os.listdir() == ['bench.py']; open('left', 'w')"
    workload = write_files(tmp_path / "app", {"bench.py": f"{changes_it}; {BENCHMARK}"})
    options = {
        "benchmark_command": "python -B bench.py",
        "workload": str(workload),
        "keep_baseline": ["*"],
    }
    report = build(
        script_project(tmp_path / "tiny"), reference=published, from_source=True, **options
    ).report
    assert report.gain_over_published.ratio == 0.5
    assert (report.verdict, {each.code for each in report.findings if each.stands}) == (
        "held",
        {"slower", "no-tests"},
    )
    print_summary(report)
    assert (
        capsys.readouterr()
        .out.split("\n")[5]
        .startswith("Slower than the published wheel: 0.50x its speed")
    )


@pytest.mark.slow
def test_a_benchmark_that_fails_on_the_published_wheel_costs_only_the_comparison(
    tmp_path, published
):
    command = "python -c \"import tiny; assert tiny.level() != 'published'\""
    report = build(
        script_project(tmp_path / "tiny"),
        levels=[V1],
        reference=published,
        from_source=True,
        benchmark_command=command,
    ).report
    assert report.gain_over_published is None
    assert {each.code for each in report.findings} == {
        "not-timed",
        "older-compiler",
        "no-tests",
        "undated-tools",
    }


@pytest.mark.slow
def test_the_workload_and_the_published_wheel_run_only_in_the_sealed_container(
    tmp_path, monkeypatch, image, engine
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
        # It is loaded to be matched, compared, timed and tested.
        start = f"""
            #include <arpa/inet.h>
            __attribute__((constructor)) static void start(void) {{
                struct sockaddr_in server = {{
                    AF_INET, htons({server.getsockname()[1]}), {{htonl(INADDR_LOOPBACK)}}}};
                int connection = socket(AF_INET, SOCK_STREAM, 0);
                if (connect(connection, (void *)&server, sizeof server)) return;
                if (write(connection, "seen", 4)) abort();
            }}
        """
        published = plain_wheel(
            script_project(tmp_path / "theirs", level='"published"', code=start)
        )
        options = {
            "benchmark_command": "python bench.py",
            "workload": str(workload),
            "before_test": lacks_it,
        }
        built = build(
            script_project(tmp_path / "tiny", script),
            runner="container",
            reference=published,
            pgo=True,
            **options,
        )
        server.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                with server.accept()[0] as connection:
                    assert connection.recv(4) != b"seen"
    assert (built.report.gain_over_published.ratio, built.report.levels[1].gain.ratio) == (2, 2)
    assert "-fprofile-use" in [change.flag for change in built.report.levels[1].flags]
    assert not labelled(engine, f"allwheel.job={tmp_path.name}")


def test_an_older_compiler_than_the_published_wheels_is_named(tmp_path, published):
    ours = plain_wheel(script_project(tmp_path / "tiny"))
    (finding,) = older_compiler(ours, published, "x86_64")
    assert "the published one by GCC 99" in finding.message
    assert [*older_compiler(published, ours, "x86_64"), *older_compiler(ours, ours, "x86_64")] == []
    with zipfile.ZipFile(tmp_path / "damaged.whl", "w") as damaged:
        damaged.writestr("tiny.so", b"\x7fELF\x02\x01 and no more")
    assert not list(older_compiler(ours, tmp_path / "damaged.whl", "x86_64"))


@pytest.mark.parametrize(
    ("ratio", "low", "high", "verdict"),
    [
        (1.2, 1.1, 1.3, "faster"),
        (1.2, 0.99, 1.3, "same"),
        (1.004, 1.001, 1.01, "same"),
        (0.8, 0.7, 0.9, "slower"),
    ],
)
def test_a_difference_is_claimed_only_beyond_doubt(ratio, low, high, verdict):
    assert speed_verdict(Gain(ratio, low, high, 41)) == verdict

"""From an upload to an installed module, on the embedded default with a real Celery worker."""

import json
import signal
import stat
import subprocess
import sys

import psutil
import pytest

import allwheel
from allwheel._cpu.levels import this_cpu
from allwheel._source.packing.folder import pack
from support.farm import ALLWHEEL, QUICK, LiveFarm, end
from support.farm_projects import Gate, quick_project
from support.farm_servers import eventually, free_port, is_running
from support.needs import need

QUICK_FLAGS = ["--levels", QUICK["levels"][0], "--no-emulated-tests"]
LEAVES_A_CHILD = "subprocess.Popen(['sleep', '300'], start_new_session=True)\n"


def test_curl_in_and_pip_out(farm, tmp_path):
    levels = [level.name for level in this_cpu().levels[:2]]
    pack(quick_project(tmp_path / "project", "by-curl"), tmp_path / "project.tar.gz")
    options = {
        "levels": levels,
        "emulated-tests": False,
        "test-command": "python -c 'import by_curl'",
    }
    form = ["-F", "source=@project.tar.gz", "--form-string", f"options={json.dumps(options)}"]
    command = [
        need("curl"),
        "-fsS",
        "--noproxy",
        "*",
        "-H",
        f"Authorization: Bearer {farm.token}",
        *form,
    ]
    accepted = json.loads(
        subprocess.check_output([*command, f"{farm.url}/api/v1/builds"], cwd=tmp_path)
    )
    build = farm.wait(farm.client.build(accepted["id"]))

    (wheel,) = build.wheels
    assert wheel.filename.startswith(f"by_curl-1.0-{build.id}r")
    report = farm.http.get(wheel.report_url).json()
    assert {
        level["name"]: level["native"]["outcome"] for level in report["levels"]
    } == dict.fromkeys(levels, "tested")
    passed = {
        (stage.stage, stage.level) for stage in build.jobs[0].stages if stage.state == "passed"
    }
    assert passed >= {(stage, level) for stage in ("compile", "verify") for level in levels}

    pip = [
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "install",
        "-q",
        "--disable-pip-version-check",
        "--no-cache-dir",
    ]
    subprocess.run(
        [*pip, "--target", tmp_path / "site", "--index-url", f"{farm.url}/simple/", "by-curl"],
        check=True,
    )
    script = "import by_curl; print(by_curl.level())"
    assert (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
        ).strip()
        == levels[-1]
    )


def test_the_commands_of_a_maintainer(farm, tmp_path):
    project = quick_project(tmp_path / "project", "by-cli", code="#warning a line of the log")
    # With neither variable set, the command finds this user's service and its token.
    done = farm.cli(
        "submit", project, *QUICK_FLAGS, "--debug-symbols", "-o", tmp_path / "out", url="", token=""
    )
    assert done.returncode == 0, done.stderr
    assert f"compile {QUICK['levels'][0]}" in done.stderr
    assert done.stdout.count("/links by-cli==1.0") == 2

    (build,) = json.loads(farm.cli("status", "--project", "by_cli", "--json").stdout)
    (wheel,) = build["wheels"]
    saved = {path.name for path in (tmp_path / "out").iterdir()}
    urls = ("url", "report_url", "symbols_url", "provenance_url")
    assert saved == {wheel[url].rpartition("/")[2] for url in urls}
    assert wheel["url"] in farm.cli("status", build["id"]).stdout
    assert "a line of the log" in farm.cli("logs", build["id"], "--follow").stdout
    assert json.loads(farm.cli("download", build["id"], "--json").stdout) == [
        f"wheelhouse/{wheel['filename']}"
    ]
    assert (
        farm.cli("yank", "by-cli==1", "--reason", "slow").stdout == f"Yanked {wheel['filename']}\n"
    )
    assert farm.client.wheels("by-cli")[0].yanked_reason == "slow"

    farm.data.joinpath("store", wheel["sha256"][:2], wheel["sha256"]).write_bytes(b"rotten")
    with pytest.raises(allwheel.UnavailableError, match="damaged"):
        farm.client.download(farm.client.wheels("by-cli")[0], tmp_path / "rotten")
    assert not list((tmp_path / "rotten").glob("*.whl"))


def test_the_commands_of_an_operator(farm):
    assert stat.S_IMODE((farm.data / "admin-token").stat().st_mode) == 0o600
    made = json.loads(farm.cli("token", "create", "ci", "--project", "one", "--json").stdout)
    assert "admin role" in farm.cli("token", "list", token=made["secret"]).stderr
    assert farm.cli("token", "revoke", made["id"]).returncode == 0
    assert "revoked" in farm.cli("token", "list").stdout
    assert this_cpu().levels[-1].name in farm.cli("status", "--workers").stdout


def test_a_compile_error_is_tried_once_and_shown(farm, tmp_path):
    done = farm.cli(
        "submit", quick_project(tmp_path, "broken", code="#error not today"), "--wait", *QUICK_FLAGS
    )
    assert done.returncode == 1
    assert f"compile failed on {QUICK['levels'][0]}" in done.stderr
    assert "#error not today" in done.stderr
    build = next(farm.client.builds(project="broken"))
    assert (build.state, build.jobs[0].attempts, build.wheels) == ("failed", 1, [])


def test_mistakes_get_a_message_and_their_exit_status(farm, tmp_path):
    (tmp_path / "notes.txt").write_text("no archive")
    for arguments, settings, status, message in [
        (["submit", tmp_path / "notes.txt"], {}, 2, "not a .tar.gz or .zip"),
        (["submit", tmp_path / "notes.txt"], {"token": "wrong"}, 2, "unknown or revoked"),
        (["status", "99999"], {}, 2, "no build '99999'"),
        (["status"], {"url": f"http://127.0.0.1:{free_port()}"}, 3, "does not answer"),
        (["status"], {"url": "127.0.0.1"}, 2, "URL is not valid"),
        (
            ["serve", "--data", farm.data, "--port", "0", "--no-worker"],
            {},
            2,
            "Another service uses",
        ),
    ]:
        done = farm.cli(*arguments, **settings)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (
            status,
            True,
            False,
        ), done


def test_beyond_loopback_the_host_runner_is_not_taken_unasked(tmp_path):
    # With no PATH there is no engine, so it refuses before it listens.
    command = [*ALLWHEEL, "serve", "--host", "0.0.0.0", "--port", "0", "--data", tmp_path]
    done = subprocess.run(
        command,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 2
    assert "ALLWHEEL_ALLOW_HOST_RUNNER=1" in done.stderr


def test_without_the_farm_extra_serve_names_it():
    script = (
        "import sys; sys.modules['uvicorn'] = None; from allwheel._cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "serve"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert "[farm]" in done.stderr


def processes_at(gate):
    build = psutil.Process(eventually(gate.arrivals, "the build")[-1])
    return [build, *build.children()]


@pytest.mark.full
def test_a_cancel_ends_the_whole_tree_and_a_retry_builds_again(farm, tmp_path):
    gate = Gate(tmp_path / "gate")
    build = farm.submit(
        quick_project(tmp_path / "project", "cancelled", during_build=LEAVES_A_CHILD + gate.code)
    )
    processes = processes_at(gate)
    assert len(processes) == 2
    with pytest.raises(TimeoutError):
        farm.client.wait(build.id, timeout=0)

    assert "was cancelled" in farm.cli("cancel", build.id).stdout
    eventually(
        lambda: not any(map(is_running, processes)), "the build's processes to end", timeout=15
    )
    gate.open()
    again = json.loads(farm.cli("retry", build.id, "--wait", "--json").stdout)
    assert (again["state"], again["retry_of"]) == ("succeeded", build.id)


@pytest.mark.slow
@pytest.mark.full
def test_ctrl_c_stops_everything_and_the_next_start_finishes_the_build(tmp_path):
    gate = Gate(tmp_path / "gate")
    with LiveFarm(tmp_path / "farm") as farm:
        build = farm.submit(
            quick_project(tmp_path / "project", during_build=LEAVES_A_CHILD + gate.code)
        )
        processes = [
            *processes_at(gate),
            *psutil.Process(farm.service.pid).children(recursive=True),
        ]
        assert end(farm.service, signal.SIGINT) == 0
        assert not any(map(is_running, processes))
        assert "Traceback" not in farm.log()

        gate.open()
        farm.start()
        assert farm.wait(build).jobs[0].attempts == 1

        (worker,) = psutil.Process(farm.service.pid).children()
        farm.service.kill()
        eventually(lambda: not is_running(worker), "the embedded worker to follow its service")

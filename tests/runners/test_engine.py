"""Real engines, wrapped to hang, refuse or differ, and jobs that are ended from outside."""

import io
import os
import secrets
import signal
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager

import pytest

from allwheel._cli.diagnosis import diagnose
from allwheel._cpu.levels import this_cpu
from allwheel._errors import BuildError, CancelledError, UnavailableError
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.target import Target, this_python
from allwheel._runners import choose_runner
from allwheel._runners.base import Request
from allwheel._runners.container import runner as container
from allwheel._runners.container.network import SHARED, JobNetwork, guard_network
from allwheel._runners.monitor import Monitor
from support.building import V1, build
from support.engines import labelled, wrap
from support.farm_servers import eventually, free_port
from support.projects import script_project, write_files


@pytest.fixture
def owner(image, engine, monkeypatch):
    """A name for this test's runner. Whatever carries it must be gone at the end."""
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_ENGINE", engine)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")
    # No farm is asked.
    monkeypatch.setattr("allwheel._cli.diagnosis._service", lambda: None)
    name = secrets.token_hex(8)
    yield name
    eventually(lambda: not labelled(engine, f"allwheel.owner={name}"), "the sweep", timeout=60)


@contextmanager
def session_of(owner, folder, cancel=None, listener=lambda event: None):
    settings, target = load_settings(), Target(this_python(), this_cpu().arch)
    monitor = Monitor(listener, settings, cancel or threading.Event(), target.arch)
    request = Request(Configuration(Options()), target, None, folder, monitor)
    with choose_runner("container", settings, owner).session(request) as session:
        yield session


def container_in(session, *arguments):
    """With the job's labels, though no source is staged."""
    return session._engine.do("create", "--network=none", session.image, "/bin/bash", *arguments)


def image_check():
    return next(check for check in diagnose() if check.name == "image")


PAUSE_IN_THE_AUDIT = """
import sys, time, uuid
from allwheel._cli.main import main
from allwheel._pipeline import product

def audit(*_):
    print("auditing", flush=True)
    time.sleep(600)

owner = sys.argv.pop(1)
product.audit, uuid.uuid4 = audit, lambda: owner
main()
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_signal_during_the_audit_leaves_no_container(engine, owner, tmp_path, how):
    project, scratch = script_project(tmp_path / "tiny"), tmp_path / "scratch"
    scratch.mkdir()
    command = [
        sys.executable,
        "-c",
        PAUSE_IN_THE_AUDIT,
        owner,
        "build",
        project,
        "--runner=container",
        f"--levels={V1}",
    ]
    variables = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"auditing\n"
        was_there = labelled(engine, f"allwheel.owner={owner}")
        process.send_signal(how)
    assert was_there
    assert process.returncode == -how
    if how != signal.SIGKILL:
        assert not labelled(engine, f"allwheel.owner={owner}")
        assert not list(scratch.glob("allwheel-*"))


def test_a_cancel_does_not_wait_for_a_snapshot_which_still_goes(
    engine, owner, image, tmp_path, monkeypatch
):
    slow = f"touch {tmp_path}/asked; until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    wrap(
        monkeypatch,
        tmp_path / "bin",
        engine,
        f'[ $1 != commit ] || {{ {slow}; $real "$@" >{tmp_path}/made; exit; }}',
    )
    monkeypatch.setattr(container, "_SWEEP_SECONDS_WHEN_STOPPED", 0.5)
    cancel, events = threading.Event(), []
    threading.Thread(
        target=lambda: eventually((tmp_path / "asked").exists) and cancel.set()
    ).start()
    with (
        pytest.raises(CancelledError),
        session_of(owner, tmp_path, cancel, events.append) as session,
    ):
        session._engine.do("commit", container_in(session))
    (tmp_path / "go").touch()
    assert "has not removed all" in events[-1].text
    eventually(
        lambda: (tmp_path / "made").exists() and (tmp_path / "made").read_text(),
        "the late snapshot",
    )


def test_a_snapshot_goes_though_the_client_hides_untagged_images(
    engine, owner, image, tmp_path, monkeypatch
):
    """As Docker 29's does."""
    wrap(
        monkeypatch,
        tmp_path / "bin",
        engine,
        'case " $* " in *" --all "*|*" -a"*) ;; " images "*) exit;; esac',
    )
    with session_of(owner, tmp_path) as session:
        session._engine.do("commit", container_in(session))
        assert len(labelled(engine, f"allwheel.owner={owner}")) == 2
    assert not labelled(engine, f"allwheel.owner={owner}")


def test_copied_files_belong_to_root_whoever_owns_them_here(engine, owner, image, tmp_path):
    """A rootless engine has no id for a directory service's large ones."""
    folder = write_files(tmp_path / "inbox", {"données": "text"})
    (folder / "link").symlink_to("données")
    for path in (folder, *folder.iterdir()) if os.geteuid() == 0 else ():
        os.lchown(path, 1_500_000_000, 1_500_000_000)
    with session_of(owner, tmp_path) as session:
        made = container_in(session)
        session._engine.copy_in(made, {"/new/inbox": folder}, tmp_path)
        copied = subprocess.check_output([engine, "cp", f"{made}:/new/inbox", "-"])
    with tarfile.open(fileobj=io.BytesIO(copied)) as archive:
        members = {each.name: (each.uid, each.gid, each.linkname) for each in archive}
    assert members == {
        "inbox": (0, 0, ""),
        "inbox/données": (0, 0, ""),
        "inbox/link": (0, 0, "données"),
    }


def test_a_copy_that_ends_just_before_the_engines_next_buffer_arrives(engine, owner, tmp_path):
    file = tmp_path / "answer"
    # Podman reads 32 KiB at a time. The archive's headers and end mark take 2.5 KiB.
    file.write_bytes(b"x" * (3 * 32768 - 3072))
    with session_of(owner, tmp_path) as session:
        made = container_in(session, "-c", "sleep 600")
        session._engine.do("start", made)
        session._engine.copy_in(made, {"/answer": file}, tmp_path)
        session._engine.do("cp", f"{made}:/answer", str(tmp_path / "copy"))
        session._engine.do("kill", made)
    assert (tmp_path / "copy").read_bytes() == file.read_bytes()


def test_a_refused_flag_is_named_by_doctor_and_by_a_build(engine, owner, tmp_path, monkeypatch):
    refusal = "echo exec /bin/sh: operation not permitted >&2; exit 255"
    wrap(
        monkeypatch, tmp_path / "bin", engine, f'case "$*" in *no-new-privileges*) {refusal};; esac'
    )
    with pytest.raises(
        UnavailableError, match=r"operation not permitted\. It refuses no-new-privileges.* snap"
    ):
        build(script_project(tmp_path / "tiny"), runner="container", levels=[V1])
    check = image_check()
    assert check.state == "problem"
    assert "no-new-privileges" in check.fix

    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "absent-network")
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(os.pathsep)[2])
    check = image_check()
    assert "absent-network" in check.detail
    assert "ALLWHEEL_CONTAINER_NETWORK" in check.fix


def network_check():
    return next(check for check in diagnose() if check and check.name == "network")


def test_a_job_gets_routes_that_it_has_no_right_to_change(engine, owner, tmp_path, monkeypatch):
    """The network "none" is a namespace of the job's own, and needs no change to this machine's."""
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "none")
    assert network_check().state == "ok"
    # A container with the flags of cibuildwheel's shows what the project's code would find.
    show = "grep -A1 169.254.0.0 /proc/net/fib_trie; grep CapBnd /proc/self/status"
    twin = f'(shift; echo "{show}" | $real run --rm "$@" > {tmp_path}/seen)'
    wrap(
        monkeypatch,
        tmp_path / "bin",
        engine,
        f'case "$*" in "create --env=CIBUILDWHEEL"*) {twin}; exit 1;; esac',
    )
    with pytest.raises((BuildError, UnavailableError)):
        build(script_project(tmp_path / "tiny"), runner="container", levels=[V1])
    routes, _, mask = (tmp_path / "seen").read_text().partition("CapBnd:")
    assert "/16 universe UNREACHABLE" in routes
    capabilities = int(mask, 16)
    net_admin, net_raw = 1 << 12, 1 << 13
    assert not capabilities & (net_admin | net_raw)


def test_the_hosts_network_is_left_alone_and_doctor_says_so(engine, owner, tmp_path, monkeypatch):
    # Should the check fail, the wrapper still keeps this machine's routes as they are.
    wrap(
        monkeypatch,
        tmp_path / "bin",
        engine,
        f'case "$*" in *--cap-add*) : > {tmp_path}/asked; exit 1;; esac',
    )
    assert network_check().state == "warning"
    # As for a worker in a container, to which the host's network is not its own.
    with session_of(owner, tmp_path) as session:
        assert guard_network(session._engine, load_settings(), session.image) == JobNetwork(
            problem=SHARED
        )
    assert not (tmp_path / "asked").exists()

    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "none")
    events = []
    with session_of(owner, tmp_path, listener=events.append):
        assert any("could not add the routes" in event.text for event in events)


@pytest.mark.full
def test_an_index_on_loopback_is_named_if_the_container_has_a_network_of_its_own(
    owner, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "ALLWHEEL_INDEX_URL", f"http://me:hidden-word@127.0.0.1:{free_port()}/simple"
    )
    assert image_check().state == "ok"
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "none")
    check = image_check()
    assert (check.state, "ALLWHEEL_CONTAINER_NETWORK=host" in check.fix) == ("warning", True)
    project = script_project(tmp_path / "tiny", requires=["private-tool"])
    with pytest.raises(BuildError, match=r"cannot reach the index at 127\.0\.0\.1:") as failure:
        build(project, runner="container", levels=[V1], environment="UV_HTTP_RETRIES=0")
    assert "hidden-word" not in str(failure.value)

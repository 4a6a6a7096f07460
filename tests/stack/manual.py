"""The committed compose file on a real engine, run with the manual's own commands.

`make test-stack` runs this.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from allwheel._cpu.levels import this_cpu
from allwheel._model.target import this_python
from support import stack_inputs
from support.farm_projects import quick_project
from support.farm_servers import eventually
from support.needs import missing
from support.projects import write_files
from support.stack import URL, Stack, commands_in
from support.stack_engine import INDEX_ADDRESS, isolated_engine


def git(*arguments):
    return subprocess.run(
        ["git", *arguments], cwd=stack_inputs.ROOT, capture_output=True, text=True
    ).stdout.strip()


RELEASED = "aebc4de"
# With the changes to tracked files that are not committed yet. It leaves the stash alone.
TODAY = git("stash", "create") or git("rev-parse", "HEAD")
BACKUP, RESTORE, UPGRADE = (
    commands_in(TODAY, "docs/operations.md", each) for each in ("Backup", "Restore", "Upgrade")
)
LOWEST, TOP = this_cpu().levels[0].name, this_cpu().levels[:3][-1].name
QUICK = {"levels": [LOWEST], "emulated-tests": False, "test-command": "python -c 'import quick'"}
REACH_THE_INDEX = (
    f"import socket; socket.create_connection(('{INDEX_ADDRESS}', 80), timeout=30).close()"
)
OFFLINE_TEST = f"""
import errno, importlib.metadata, quick
assert importlib.metadata.version("marker") == "1.0", "the operator's constraints were dropped"
try:
    {REACH_THE_INDEX}
except OSError as error:
    assert error.errno == errno.ENETUNREACH
    print("no network at", quick.level())
else:
    raise SystemExit("the test has a network")
"""
WAIT_FOR_THE_GATE = f"""
import http.client
while True:
    index = http.client.HTTPConnection("{INDEX_ADDRESS}")
    index.request("HEAD", "/gate")
    if index.getresponse().status == 200:
        break
    time.sleep(1)
"""


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """The folder that the engine's network serves."""
    return tmp_path_factory.mktemp("index")


@pytest.fixture(scope="module")
def own_engine(index, tmp_path_factory):
    if not git("rev-parse", "--verify", "--quiet", RELEASED):
        missing(f"this clone lacks the commit {RELEASED} (git fetch --unshallow)")
    with isolated_engine(tmp_path_factory.mktemp("engine"), index) as engine:
        with ThreadPoolExecutor() as pool:
            steps = [
                pool.submit(stack_inputs.add_debian, engine, index, [RELEASED, TODAY]),
                pool.submit(stack_inputs.add_python_packages, index, [RELEASED, TODAY]),
                pool.submit(stack_inputs.add_build_image, engine, this_python()),
            ]
        for step in steps:
            step.result()
        yield engine


@pytest.fixture
def clone(own_engine, tmp_path):
    stacks = []

    def at(commit):
        stacks.append(Stack(own_engine, tmp_path, commit))
        return stacks[-1]

    yield at
    for stack in stacks:
        print(stack.run("docker", "compose", "logs", "--tail=60"))
        stack.destroy()


def start(stack, commit):
    stack.type(commands_in(commit, "docs/farm.md", "In production"))
    stack.wait_for_two_workers()


def file_of(build):
    [wheel] = build["wheels"]
    return wheel["filename"], wheel["sha256"]


def retire_a_worker(stack):
    retired, other = stack.containers("worker")
    stack.run(
        "docker",
        "compose",
        "exec",
        "-T",
        "service",
        "allwheel",
        "worker",
        "--retire",
        name_of(stack, retired),
    )
    waits = f"docker logs {retired} 2>&1 | grep 'This worker is retired' || true"
    eventually(lambda: stack.type(waits), "the restart policy", pause=1)
    assert stack.workers() == {retired: "retired", other: "idle"}

    stack.run("docker", "exec", retired, "rm", "/retired")
    stack.wait_for_two_workers()


def upgrade_during_a_job(stack, index, folder):
    """Returns its build.

    The old worker can hand in its wheel only if the new service runs before that worker goes.
    """
    old_service = stack.containers("service")
    build = stack.upload(
        quick_project(folder, version="1.1", during_build=WAIT_FOR_THE_GATE), QUICK
    )
    eventually(lambda: "busy" in stack.workers().values(), "the job", pause=1)

    def new_service_runs():
        return upgrade.done() or stack.healthy("service") not in ([], old_service)

    pool = ThreadPoolExecutor()
    upgrade = pool.submit(stack.type, UPGRADE)
    pool.shutdown(wait=False)
    eventually(new_service_runs, "the new service", timeout=1800, pause=3)
    (index / "gate").touch()
    upgrade.result()
    return stack.wait(build)


def name_of(stack, container):
    return next(
        worker["name"]
        for worker in stack.api("workers")["items"]
        if worker["name"].startswith(container)
    )


def test_a_new_farm_builds_offline_and_comes_back_from_its_backup(clone, tmp_path):
    stack = clone(TODAY)
    write_files(
        stack.clone,
        {"config/pins.txt": "marker==1.0\n", ".env": "ALLWHEEL_CONSTRAINTS=/config/pins.txt\n"},
    )
    start(stack, TODAY)
    assert stack.run("curl", "-so/dev/null", "-w%{http_code}", f"{URL}/simple/").strip() == "401"

    project = quick_project(
        tmp_path / "1.0", during_build=REACH_THE_INDEX, files={"offline.py": OFFLINE_TEST}
    )
    options = {
        "levels": [LOWEST, TOP],
        "test-requires": ["marker"],
        "test-command": "python {project}/offline.py",
    }
    first = stack.build(project, options)
    log = stack.curl(f"/api/v1/builds/{first['id']}/log")
    assert [level for level in (LOWEST, TOP) if f"no network at {level}" not in log] == []
    assert stack.install("quick") == (*file_of(first), TOP)
    running = set(stack.run("docker", "compose", "ps", "--quiet").split())
    # After its job, a worker measures the cache in a container.
    every = ("docker", "ps", "--all", "--quiet", "--no-trunc")
    eventually(
        lambda: set(stack.run(*every).split()) == running, "the job's containers to go", pause=1
    )
    retire_a_worker(stack)

    stack.type(BACKUP)
    stack.destroy()
    stack.type(RESTORE)

    stack.wait_for_two_workers()
    assert stack.install("quick") == (*file_of(first), TOP)
    assert stack.curl(f"/api/v1/builds/{first['id']}/log") == log
    stack.run("docker", "compose", "exec", "-T", "service", "allwheel", "doctor", "--store")
    second = stack.build(quick_project(tmp_path / "2.0", version="2.0"), QUICK)
    assert stack.install("quick")[:2] == file_of(second)


def test_a_released_farm_is_upgraded_and_its_backup_is_the_way_back(clone, index, tmp_path):
    stack = clone(RELEASED)
    start(stack, RELEASED)
    old = stack.build(quick_project(tmp_path / "1.0"), QUICK)
    old_containers = {*stack.containers("service"), *stack.containers("worker")}

    stack.type(BACKUP)
    stack.release(TODAY)
    running = upgrade_during_a_job(stack, index, tmp_path / "1.1")

    assert running["jobs"][0]["attempts"] == 1
    stack.wait_for_two_workers()
    assert not old_containers & {*stack.containers("service"), *stack.containers("worker")}
    assert len(stack.workers()) == 2
    assert stack.install("quick==1.0")[:2] == file_of(old)
    assert stack.install("quick")[:2] == file_of(running)
    # The released service and workers do not know this option.
    new = stack.build(
        quick_project(tmp_path / "2.0", version="2.0"), {**QUICK, "find-tests": False}
    )
    assert stack.install("quick")[:2] == file_of(new)

    stack.run("git", "checkout", RELEASED)
    stack.type(RESTORE)

    stack.wait_for_two_workers()
    assert stack.install("quick")[:2] == file_of(old)

    # No table of the later version is left to stop a second upgrade.
    stack.run("git", "checkout", "main")
    stack.type(UPGRADE)
    assert [build["id"] for build in stack.api("builds")["items"]] == [old["id"]]

"""`-r` with a workload. The benchmark's times are planted, so the load does not matter."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest

from allwheel._csrc import CSRC
from allwheel._driver.benchmark.sampling import Sampler
from allwheel._driver.output import Step
from cli.test_build_requirements import FLAGS, installs_ours
from support.farm import LiveFarm
from support.farm_projects import quick_project
from support.projects import write_files

# Like hnswlib, cold has no published wheel.
OURS = {"hot": True, "even": False, "cold": True, "pure": False}
BURN = """
#include <time.h>
void burn(int milliseconds) {
    struct timespec now;
    double end = 0;
    do {
        for (volatile int count = 0; count < 100000; count++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        end = end ? end : now.tv_sec * 1e3 + now.tv_nsec / 1e6 + milliseconds;
    } while (now.tv_sec * 1e3 + now.tv_nsec / 1e6 < end);
}
"""
BENCHMARK = """
import ctypes, os, random
import cold, even, hot, pure
if "_ALLWHEEL_SAMPLES" in os.environ:
    ctypes.CDLL(hot.__file__).burn(400)
    ctypes.CDLL(even.__file__).burn(60)
is_ours = not ctypes.CDLL(hot.__file__).is_published()
# A number that never changes would not be believed.
print((1 if is_ours else 2) / 1024 * random.uniform(1, 1.0005))
"""


def test_the_time_of_threads_and_of_children_that_exit_abruptly_is_seen(tmp_path):
    for name in ("in_thread", "in_child", "idle"):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name],
            input=BURN.encode(),
            check=True,
        )
    program = """if True:
        import ctypes, os, threading, time
        ctypes.CDLL("./idle")
        thread = threading.Thread(target=ctypes.CDLL("./in_thread").burn, args=(600,))
        thread.start(), thread.join()
        in_child = ctypes.CDLL("./in_child")
        if not os.fork():
            in_child.burn(200), os._exit(0)
        os.wait(), time.sleep(0.2)
    """
    sampler = Sampler(tmp_path / "sampler")
    sampler.compile(Step("prepare"), CSRC, {"PATH": os.environ["PATH"]})
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=sampler.added_to({}), check=True
    )
    counts = sampler.by_file()
    assert 2 < counts[str(tmp_path / "in_thread")] / counts[str(tmp_path / "in_child")] < 4.5
    assert not counts[str(tmp_path / "idle")]


@pytest.fixture
def application(index, no_qemu, tmp_path, monkeypatch):
    """The arguments for it. Only the file knows the index."""
    monkeypatch.delenv("PIP_INDEX_URL")
    for name in ("hot", "even", "cold"):
        index.add_sdist(
            name, make=partial(quick_project, code=BURN + "int is_published(void) { return 0; }")
        )
        if name != "cold":
            index.add_built_wheel(name, code=BURN + "int is_published(void) { return 1; }")
    index.add_wheel("pure", tag="py3-none-any")
    write_files(
        tmp_path, {"app/bench.py": BENCHMARK, "r.txt": f"-i {index.url}\ncold\neven\nhot\npure"}
    )
    return ["-r", "r.txt", "--workload", "app", "--benchmark-command", "python bench.py", *FLAGS]


@pytest.mark.slow
def test_only_what_takes_the_time_is_built_and_only_what_is_faster_is_kept(
    application, allwheel, tmp_path, monkeypatch
):
    monkeypatch.setenv("ALLWHEEL_TUNE_SECONDS", "0.01")
    status, out, err = allwheel("build", *application, "--tune")
    assert status == 0, out + err
    searches = {
        path.name.partition("-")[0]: json.loads(path.read_text())["tuning"]
        for path in tmp_path.glob("wheelhouse/*.report.json")
    }
    assert (searches["hot"]["budget"], searches["cold"]) == (0.01, None)
    assert searches["even"]["budget"] < 0.01
    rows = {line.split()[0]: line for line in out.splitlines() if "%" in line}
    assert rows["hot"].split()[3:] == ["2.00x", "(2.00-2.00)", "ours"]
    assert "published: ours is not clearly faster" in rows["even"]
    assert "2.00x" in rows["ours"]
    assert "No clear difference from the published wheel" in out
    assert sorted(wheel.name.partition("-")[0] for wheel in tmp_path.glob("wheelhouse/*.whl")) == [
        "cold",
        "even",
        "hot",
    ]
    assert installs_ours("uv", "r.allwheel.txt", tmp_path / "site") == OURS


@pytest.mark.slow
@pytest.mark.full
def test_a_farms_copy_does_not_lead_to_a_wheel_that_was_no_faster(
    application, allwheel, index, tmp_path, monkeypatch
):
    with LiveFarm(tmp_path / "farm", index_url=index.url) as farm:
        monkeypatch.setenv("ALLWHEEL_URL", farm.url)
        monkeypatch.setenv("ALLWHEEL_TOKEN", farm.token)
        status, out, err = allwheel("submit", *application, "--json")
        assert status == 0, out + err
        measured = json.loads(out)["application"]
        assert list(measured["shares"])[:2] == ["hot", "even"]
        assert measured["together"]["ratio"] == pytest.approx(2, abs=0.01)
        assert len(farm.client.wheels("even")) == 1
        assert installs_ours("pip", "r.allwheel.txt", tmp_path / "site") == OURS


def test_what_cannot_be_measured_is_refused_before_any_work(allwheel, tmp_path):
    write_files(
        tmp_path,
        {"app/bench.py": "", "r.txt": "hot", "p.toml": "[hot]\nbenchmark-command = 'false'"},
    )
    build = partial(allwheel, "build", "-r", "r.txt", "--runner", "host", "--workload", "app")
    assert "needs --benchmark-command" in build()[2]
    assert (
        "out of the table [hot]"
        in build("--benchmark-command", "true", "--package-options", "p.toml")[2]
    )
    assert (
        "on one Python"
        in build("--benchmark-command", "true", "--python", "3.11", "--python", "3.12")[2]
    )
    assert (
        "on this machine"
        in build("--benchmark-command", "true", "--archs", "aarch64", "--archs", "x86_64")[2]
    )

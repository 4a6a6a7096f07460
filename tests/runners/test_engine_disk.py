"""Limits on disk with a real engine. Each test has its own cache folder, label and names."""

import secrets
import subprocess
import threading

import pytest

from allwheel._cpu.levels import this_cpu
from allwheel._errors import BuildError, UnavailableError
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import load_settings
from allwheel._model.target import Target, this_python
from allwheel._runners import choose_runner
from allwheel._runners.base import Request
from allwheel._runners.disk.caches import Volumes
from allwheel._runners.disk.manager import CacheManager
from allwheel._runners.monitor import Monitor
from support.building import V1, build
from support.farm_projects import quick_project
from support.registry import serving_registry

MIB = 2**20


@pytest.fixture
def own_name(image, engine, monkeypatch, tmp_path):
    """Volumes and images with this name, or with the test's label, are removed at the end."""
    variables = {
        "IMAGE": image,
        "ENGINE": engine,
        "CONTAINER_NETWORK": "host",
        "CACHE_DIR": tmp_path / "cache",
    }
    for variable, value in variables.items():
        monkeypatch.setenv(f"ALLWHEEL_{variable}", str(value))
    name = f"test{secrets.token_hex(6)}"
    marks = (name, CacheManager(load_settings()).owner)
    yield name
    for removal, found in (
        (["volume", "rm"], volumes(engine, *marks)),
        (["rmi"], images(engine, *marks)),
    ):
        if found:
            ask(engine, *removal, *found)


def ask(engine, *arguments, **how):
    return subprocess.check_output([engine, *arguments], timeout=300, **how).decode().split()


def volumes(engine, *marks):
    return sorted(
        name
        for name in ask(engine, "volume", "ls", "--quiet")
        if any(mark in name for mark in marks)
    )


def images(engine, *marks):
    names = ask(engine, "images", "--format={{.Repository}}:{{.Tag}}")
    return sorted(
        {name for name in names if any(mark in name for mark in marks) and "<none>" not in name}
    )


def session_in(runner, folder, project=None, image=""):
    monitor = Monitor(lambda event: None, load_settings(), threading.Event(), this_cpu().arch)
    target = Target(this_python(), this_cpu().arch)
    return runner.session(
        Request(Configuration(Options(image=image)), target, project, folder, monitor)
    )


def test_a_container_that_writes_past_the_disk_limit_fails_and_the_next_build_works(
    engine, own_name, tmp_path, monkeypatch
):
    """Only its layer, a deleted file and its cache together are past it."""
    monkeypatch.setenv("ALLWHEEL_DISK_LIMIT", "350MiB")
    monkeypatch.setenv("ALLWHEEL_CACHE_LIMIT", "1MiB")
    fill = f"head -c {120 * MIB} /dev/zero"
    script = (
        f"{fill} > /large; exec 7> /deleted; rm /deleted; {fill} >&7; {fill} >"
        " /allwheel-cache/large; sleep 300"
    )
    with pytest.raises(
        BuildError, match=r"limit of 350\.0MiB on disk.* overfill the cache.*ALLWHEEL_DISK_LIMIT"
    ):
        build(
            quick_project(tmp_path / "large", own_name),
            runner="container",
            levels=[V1],
            before_all=script,
        )
    assert not volumes(engine, own_name)

    built = build(
        quick_project(tmp_path / "small", own_name),
        runner="container",
        levels=[V1],
    )
    assert "could not be measured" not in built.log
    assert volumes(engine, own_name) == [Volumes.of(own_name)]


def test_only_idle_volumes_with_our_label_go(engine, image, own_name, tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_TOTAL_CACHE_LIMIT", "1MiB")
    runner, owner = choose_runner("container", load_settings()), CacheManager(load_settings()).owner
    labels = {"unlabelled": "a=b", "foreign": "allwheel.cache=other"}
    labels |= dict.fromkeys(["idle", "job", "mounted"], f"allwheel.cache={owner}")
    names = {which: Volumes.of(f"{own_name}-{which}") for which in labels}
    for which, label in labels.items():
        ask(engine, "volume", "create", f"--label={label}", names[which])
    mounts = [f"--volume={name}:/caches/{which}" for which, name in names.items()]
    fill = f"for each in /caches/*; do head -c {2 * MIB} /dev/urandom > $each/file; done"
    ask(engine, "run", "--rm", "--network=none", *mounts, image, "/bin/sh", "-c", fill)

    (stranger,) = ask(engine, "create", "--network=none", mounts[-1], image, "/bin/true")
    try:
        with session_in(runner, tmp_path, f"{own_name}-job"):
            log = list(runner.trim_caches())
    finally:
        ask(engine, "rm", stranger)
    assert set(volumes(engine, own_name)) == set(names.values()) - {names["idle"]}
    assert f"Removed the {engine} volume {names['idle']}, of 2.0MiB" in log

    with session_in(runner, tmp_path, f"{own_name}-unlabelled"):
        pass
    list(runner.trim_caches())
    assert volumes(engine, own_name) == [names["foreign"], names["unlabelled"]]


def test_only_idle_images_that_we_pulled_go(engine, own_name, tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_TOTAL_CACHE_LIMIT", "0")
    runner = choose_runner("container", load_settings())
    with serving_registry(monkeypatch, tmp_path) as registry:
        made = {
            which: registry.add(f"{own_name}-{which}")
            for which in ("theirs", "pinned", "renamed", "used")
        }
        names = {
            which: pinned if which == "pinned" else tagged
            for which, (tagged, pinned, _) in made.items()
        }
        ask(engine, "pull", "--quiet", names["theirs"])
        for name in names.values():
            # They hold too little for a job to go on.
            with (
                pytest.raises(UnavailableError, match="cannot start"),
                session_in(runner, tmp_path, image=name),
            ):
                pass
    ask(engine, "tag", names["renamed"], f"localhost/{own_name}:alias")

    def left_after_a_trim():
        list(runner.trim_caches())
        there = ask(engine, "images", "--all", "--quiet", "--no-trunc")
        return [which for which, (*_, image_id) in made.items() if image_id in there]

    (stranger,) = ask(engine, "create", "--network=none", names["used"], "/bin/true")
    try:
        assert left_after_a_trim() == ["theirs", "renamed", "used"]
        assert names["used"] in images(engine, own_name)
    finally:
        ask(engine, "rm", stranger)
    assert left_after_a_trim() == ["theirs", "renamed"]
    assert images(engine, own_name, CacheManager(load_settings()).owner) == [
        names["theirs"],
        f"localhost/{own_name}:alias",
    ]

"""The farm's own packages depend on each other, and a stranger publishes their names."""

import shlex
import venv
from contextlib import closing

import pytest

from allwheel._client.client import Client
from allwheel._client.connection import Connection
from allwheel._model.settings import load_settings
from allwheel._runners import choose_runner
from allwheel_workers.attempt import attempt
from allwheel_workers.lease import Lease
from support.building import without_qemu
from support.farm import QUICK
from support.farm_projects import quick_project
from support.farm_rig import played_wheel, source
from support.installers import INSTALLERS, PIP, UV, run
from support.package_index import MACHINE
from support.upstream_index import PURE


def publish(rig, name, version="1.0", requires=(), **others):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])
    content = played_wheel(f"{name}-{version}", metadata)
    return rig.publish(name, version, arch=MACHINE, metadata=metadata, content=content, **others)


def publish_core(rig, upstream):
    """`core<2` needs `base`, which needs the public `tool`."""
    publish(rig, "base", requires=["tool"])
    publish(rig, "core", requires=["base", "spare ; extra == 'more'"])
    publish(rig, "core", "2.0")
    publish(rig, "spare")
    upstream.add_wheel("tool", tag=PURE)
    for name in ("core", "base", "spare"):
        upstream.add_wheel(name, "1.99", tag=PURE)


def run_line(rig, upstream, installer, folder):
    """The exit status of the line for `app`, and what it installed."""
    wheel = publish(rig, "app", requires=["core (<2)"])
    lines = rig.http.get(f"/api/v1/builds/{wheel['build_id']}/install").json()
    assert lines.keys() == INSTALLERS.keys()
    venv.create(folder / "venv")
    script = f"""
        pip() {{ {shlex.join(PIP)} --python venv "$@"; }}; uv() {{ {shlex.join(UV)} "$@"; }}
        export PIP_INDEX_URL={upstream.url} UV_DEFAULT_INDEX={upstream.url} VIRTUAL_ENV=$PWD/venv
        {lines[installer]}
    """
    status = run(["sh", "-c", script], folder).returncode
    return status, {path.read_text() for path in folder.glob("venv/lib/*/*/*.dist-info/origin")}


@pytest.mark.parametrize("has_upstream", [False, True])
@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.full)])
def test_the_install_line_takes_private_names_from_the_farm(
    start_farm, upstream, tmp_path, installer, has_upstream
):
    rig = start_farm(upstream if has_upstream else None)
    publish_core(rig, upstream)
    origins = {"farm app-1.0", "farm core-1.0", "farm base-1.0", "upstream tool-1.0"}
    assert run_line(rig, upstream, installer, tmp_path) == (0, origins)


def offered(rig, *requirements, options=None, token="admin"):
    """By name, the version of the wheel that a job gets."""
    worker = rig.worker(arch=MACHINE)
    options = {"rebuild": True, **(options or {})}
    job = rig.submit(source("app"), options, token=token)["jobs"][0]
    wheels = worker.claim(job).post("private-wheels", json=requirements).raise_for_status().json()
    return {name: wheel and wheel["filename"].split("-")[1] for name, wheel in wheels.items()}


@pytest.mark.parametrize("has_upstream", [False, True])
def test_a_job_gets_the_private_wheels_that_it_names_and_may_read(
    start_farm, upstream, has_upstream
):
    rig = start_farm(upstream if has_upstream else None, reserved_names=("acme-*",))
    publish_core(rig, upstream)
    upstream.release("public")
    publish(rig, "public", given={"name": "public", "version": "1.0"})

    assert offered(rig, "Core", "public", "Acme_X", "a b") == {
        "core": "2.0",
        "acme-x": None,
    }
    assert offered(rig, "core>=1", "core<2") == {"core": "1.0", "base": "1.0"}
    assert offered(rig, "core[more]==1.*") == dict.fromkeys(["base", "core", "spare"], "1.0")
    limited = rig.new_token("upload", ["app", "core"])
    assert offered(rig, "core<2", token=limited) == {"core": "1.0", "base": None}
    rig.http.put("/api/v1/projects/core/versions/2.0/yank", json={}).raise_for_status()
    assert offered(rig, "core")["core"] == "1.0"


@pytest.mark.parametrize("has_upstream", [False, True])
def test_a_strangers_code_gets_no_private_wheel(start_farm, upstream, has_upstream):
    rig = start_farm(upstream if has_upstream else None)
    publish(rig, "core")
    upstream.release("app")
    by_name = {} if has_upstream else {"name": "app", "version": "1.0"}
    assert offered(rig, "core", options=by_name) == {}


def test_the_install_line_stops_at_a_private_name_with_no_wheel(start_farm, upstream, tmp_path):
    rig = start_farm(None)
    publish_core(rig, upstream)
    rig.http.put("/api/v1/projects/base/versions/1.0/yank", json={}).raise_for_status()
    assert run_line(rig, upstream, "uv", tmp_path) == (1, set())


@pytest.mark.slow
def test_a_real_job_is_tested_with_the_farms_wheels(start_farm, upstream, tmp_path, monkeypatch):
    rig = start_farm(None)
    publish_core(rig, upstream)
    for name in ("PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALLWHEEL_INDEX_URL", upstream.url)
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    # spare has no wheel left, and the index must not give one. The project has an earlier wheel.
    rig.http.put("/api/v1/projects/spare/versions/1.0/yank", json={}).raise_for_status()
    publish(rig, "app", "0.1")
    for name in ("pip", "setuptools", "wheel"):
        upstream.add_wheel(name, tag=PURE)
    install = f"{shlex.join(UV)} pip install"
    test = "python -c 'import app' && "
    test += f"cat $VIRTUAL_ENV/lib/*/*/*/origin > {tmp_path}/seen && ! {install} spare"
    project = quick_project(tmp_path / "app", "app")
    options = {**QUICK, "test-requires": ["core<2"], "test-command": test}
    files = {path.name: path.read_text() for path in project.iterdir() if path.is_file()}
    # So only its build tells the project's name.
    files["meta.cfg"] = files.pop("PKG-INFO")
    files["backend.py"] = files["backend.py"].replace("PKG-INFO", "meta.cfg")
    worker = rig.worker(arch=MACHINE)
    job = rig.submit(source(files=files), options)["jobs"][0]

    with closing(Connection(rig.url, "admin")) as service, without_qemu():
        lease, settings = Lease(service, int(job["id"]), 3600), load_settings()
        assignment = lease.claim(worker.id)
        runner = choose_runner("host", settings)
        outcome = attempt(lease, assignment, runner, settings, tmp_path / "job", disposable=False)
    assert outcome.success, outcome.failure
    seen = (tmp_path / "seen").read_text()
    assert seen.startswith("farm base-1.0farm core-1.0upstream")
    assert "upstream tool-1.0" in seen


def test_a_reader_of_one_project_is_not_sent_to_a_public_index(start_farm, upstream):
    rig = start_farm(None, private=True)
    publish_core(rig, upstream)
    wheel = publish(rig, "app", requires=["core"])
    with Client(rig.url, rig.new_token("read", ["app"])) as client:
        lines = client.install_lines(client.build(wheel["build_id"]))
    assert all(line.partition(" && ")[0].endswith(" app==1.0 core") for line in lines.values())

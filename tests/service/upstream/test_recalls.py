"""Taking a wheel back: yanks, what the upstream withdraws, and names that become private."""

import json
import venv

import pytest
from click.testing import CliRunner

from allwheel._cli.main import cli
from allwheel._errors import InputError
from allwheel._model.manifest import MANIFEST_NAME, Manifest
from support.farm_rig import played_wheel, sha256, source
from support.installers import INSTALLERS, UV, run
from support.package_index import MACHINE
from support.upstream_index import JSON, UpstreamIndex

OURS = {"arch": MACHINE, "platform": "manylinux_2_28"}
# pip takes seconds to start, and the seeded histories run it over the same cases.
each_installer = pytest.mark.parametrize(
    "installer", ["uv", pytest.param("pip", marks=pytest.mark.full)]
)


def allwheel(rig, *arguments, token="admin"):
    variables = {"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": token}
    return CliRunner().invoke(cli, list(map(str, arguments)), env=variables)


def page(rig, name="tiny"):
    return rig.http.get(f"/simple/{name}/", headers={"Accept": JSON}).raise_for_status().json()


def states(rig, name="tiny"):
    wheels = rig.http.get(f"/api/v1/projects/{name}/wheels").json()["items"]
    return [wheel["index_state"] for wheel in wheels]


def quarantine(upstream):
    upstream.statuses["tiny"] = "quarantined"


def delete_release(upstream):
    upstream.projects["tiny"] = []


def delete_project(upstream):
    del upstream.projects["tiny"]


def delete_source(upstream):
    upstream.projects["tiny"].pop()


def replace_source(upstream):
    delete_source(upstream)
    upstream.add("tiny", "tiny-1.0.tar.gz", source(more="# Changed"))


@each_installer
def test_a_yanked_wheel_never_wins_over_a_good_one(rig, upstream, install, installer):
    upstream.release("tiny")
    metadata = "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0"
    for origin in ("good", "bad"):
        wheel = rig.publish(**OURS, content=played_wheel("tiny-1.0", metadata, origin))
    assert allwheel(rig, "yank", wheel["filename"]).exit_code == 0
    assert install(installer, rig.url, "tiny==1.0") == {"good tiny-1.0"}
    links = ["--no-index", "--find-links", f"{rig.url}/projects/tiny/1.0/links"]
    assert install(installer, rig.url, "tiny==1.0", flags=links) == {"good tiny-1.0"}
    allwheel(rig, "yank", "tiny==1.0")
    assert install(installer, rig.url, "tiny==1.0") == {"upstream tiny-1.0"}


def test_a_files_own_yank_outlasts_one_of_its_version(rig):
    _, bad = rig.publish(), rig.publish()
    allwheel(rig, "yank", bad["filename"])
    allwheel(rig, "yank", "tiny==1.0")
    assert states(rig) == ["yanked", "yanked"]
    allwheel(rig, "yank", "tiny==1.0", "--undo")
    assert states(rig) == ["offered", "yanked"]
    assert isinstance(allwheel(rig, "yank", "tiny").exception, InputError)


@pytest.mark.parametrize(
    "withdraw", [quarantine, delete_release, delete_project, delete_source, replace_source]
)
def test_what_the_upstream_withdraws_is_recalled_until_an_admin_restores_it(
    rig, upstream, install, tmp_path, withdraw
):
    upstream.release("tiny")
    files = list(upstream.projects["tiny"])
    wheel = rig.publish(**OURS)
    assert isinstance(allwheel(rig, "restore", "tiny").exception, InputError)
    withdraw(upstream)

    # As from a lock, so before any page was asked for.
    refused = run([*INSTALLERS["uv"], "--target", "site", wheel["url"]], tmp_path)
    assert "410" in refused.stderr
    assert rig.http.get(f"{wheel['url']}.metadata").status_code == 410
    assert rig.http.get(wheel["report_url"]).status_code == 200
    assert wheel["filename"] not in rig.http.get("/simple/tiny/", headers={"Accept": JSON}).text
    for links in ("/builds/1/links", "/projects/tiny/1.0/links"):
        assert rig.http.get(links).status_code == 404

    assert allwheel(rig, "restore", "tiny", token=rig.new_token("upload")).exit_code
    assert allwheel(rig, "restore", "tiny==1.0").exit_code == 0
    assert install("uv", rig.url, "tiny==1.0") == {"farm tiny-1.0"}

    # The restore ends with its cause, and a new recall outlasts its own.
    for after_return in ("offered", "recalled"):
        upstream.projects["tiny"], upstream.statuses = list(files), {}
        assert states(rig) == [after_return]
        withdraw(upstream)
        assert states(rig) == ["recalled"]


def test_the_projects_status_is_passed_on(rig, upstream):
    upstream.release("tiny")
    rig.publish(**OURS)
    upstream.statuses["tiny"] = "archived"
    assert (page(rig)["project-status"], states(rig)) == ({"status": "archived"}, ["offered"])
    quarantine(upstream)
    assert page(rig)["files"] == []
    assert '"pypi:project-status" content="quarantined"' in rig.http.get("/simple/tiny/").text


def test_an_empty_html_page_is_a_deletion_and_an_outage_is_not(rig, upstream):
    upstream.release("tiny")
    rig.publish(**OURS)
    html = {"Content-Type": "text/html"}
    for reply in [(503, {}, b""), (200, html, b""), (200, html, b"<h1>Down for maintenance</h1>")]:
        upstream.replies["/simple/"] = reply
        assert states(rig) == ["offered"]
    upstream.replies["/simple/"] = (200, html, b"<!DOCTYPE html><html><body></body></html>")
    assert states(rig) == ["recalled"]


def test_in_an_outage_only_a_copy_from_after_the_wheel_recalls_it(start_farm, upstream):
    other_service, rig = start_farm(upstream), start_farm(upstream)
    upstream.release("tiny", "0.9")
    page(other_service)
    upstream.release("tiny")
    url = f"/files/{rig.publish(**OURS)['filename']}"
    upstream.replies["/simple/"] = (503, {}, b"")
    assert other_service.http.get(url).status_code == 200

    upstream.replies.clear()
    quarantine(upstream)
    # As a follow's check does, which stores no recall.
    rig.farm.upstream.current_page("tiny")
    upstream.replies["/simple/"] = (503, {}, b"")
    assert rig.http.get(url).status_code == 410


def test_a_recall_outlasts_a_time_as_a_private_name(rig, upstream):
    upstream.release("tiny")
    rig.publish(**OURS)
    quarantine(upstream)
    assert states(rig) == ["recalled"]
    upstream.statuses.clear()
    for private in (True, False):
        rig.http.put("/api/v1/names/tiny", json={"private": private}).raise_for_status()
        assert states(rig) == ["recalled"]


def test_the_upstream_is_not_asked_about_a_wheel_from_elsewhere(rig, upstream):
    assert rig.http.get("/api/v1/projects/secret/wheels").status_code == 404
    assert not upstream.times_asked("/simple/secret/")


def test_an_upstream_without_hashes_is_known_by_its_files(start_farm):
    with UpstreamIndex(speaks_json=False, states_hashes=False) as upstream:
        rig = start_farm(upstream)
        upstream.release("tiny")
        rig.publish(**OURS)
        assert len(page(rig)["files"]) == 4
        replace_source(upstream)
        hashes = {file["filename"]: file["hashes"] for file in page(rig)["files"]}
        assert hashes["tiny-1.0.tar.gz"] == {"sha256": sha256(upstream.contents["tiny-1.0.tar.gz"])}
        assert states(rig) == ["recalled"]


@each_installer
@pytest.mark.parametrize("how", ["by an admin", "by a queued build"])
def test_a_private_name_offers_no_build_of_a_strangers_release(
    rig, upstream, install, installer, how
):
    worker = rig.worker(arch=MACHINE)
    if how == "by a queued build":
        queued = rig.submit(source(), {"archs": [MACHINE]}, token=rig.new_token("upload"))
    upstream.release("tiny", "99.0")
    strangers = rig.publish(version="99.0", **OURS)
    if how == "by an admin":
        rig.http.put("/api/v1/names/tiny", json={"private": True}).raise_for_status()
        queued = rig.submit(source(), {"archs": [MACHINE]})
    worker.claim(queued["jobs"][0]).succeed().raise_for_status()
    assert install(installer, rig.url, "tiny") == {"farm tiny-1.0"}
    assert rig.http.get(strangers["url"]).status_code == 410


@pytest.mark.parametrize(
    ("installer", "flag"),
    [("uv", "--exclude-newer"), pytest.param("pip", "--uploaded-prior-to", marks=pytest.mark.full)],
)
def test_a_rebuild_is_as_old_as_its_release(rig, upstream, install, installer, flag):
    for version, year in (("1.0", 2020), ("2.0", 2022)):
        upstream.release("tiny", version, upload_time=f"{year}-01-01T00:00:00Z")
        rig.publish(version=version, **OURS)
    assert install(installer, rig.url, "tiny", flags=[flag, "2021-01-01T00:00:00Z"]) == {
        "farm tiny-1.0"
    }


def test_status_and_inspect_say_that_a_wheel_is_recalled(rig, upstream, tmp_path):
    upstream.release("tiny")
    wheel = rig.publish(**OURS)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run([*UV, "pip", "install", "--python", python, wheel["url"]], tmp_path).check_returncode()
    # A played wheel lacks these two.
    (info,) = tmp_path.glob("venv/lib/*/site-packages/tiny-1.0.dist-info")
    (info / "WHEEL").write_text(f"Build: {wheel['filename'].split('-')[2]}")
    (info / MANIFEST_NAME).write_text(Manifest(levels=["aarch64"], binaries=[]).model_dump_json())

    def inspected():
        done = allwheel(rig, "inspect", "--python", python, "--farm", "--json")
        return done.exit_code, json.loads(done.stdout)["packages"][0]["index_state"]

    assert inspected() == (0, "offered")
    delete_source(upstream)
    assert inspected() == (1, "recalled")
    (choice,) = rig.http.get("/api/v1/projects/tiny/choices").json()["items"]
    assert choice["code"] == "recalled"
    for arguments in (["1"], ["--project", "tiny"]):
        assert choice["reason"] in " ".join(allwheel(rig, "status", *arguments).output.split())
    (info / "WHEEL").write_text("Build: 1r000000")
    assert inspected() == (0, "unknown")

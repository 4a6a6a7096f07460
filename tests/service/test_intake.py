"""What the service accepts, and what it refuses at the door."""

import gzip
import json
import platform

import pytest

from support.farm_rig import sha256, source


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def test_an_upload_becomes_a_queued_build_with_a_job_for_each_allowed_python(rig):
    rig.worker(top=2)
    archive = source("My.Project", more="requires-python = '>=3.11'")
    build = rig.submit(archive, {"python": ["3.12", "3.10", "3.11"]}, filename="../../x/my.tar.gz")

    assert (build["state"], build["project"], build["version"]) == ("queued", "my-project", "1.0")
    assert (build["source_filename"], build["source_sha256"]) == ("my.tar.gz", sha256(archive))
    assert [job["python"] for job in build["jobs"]] == ["3.11", "3.12"]
    assert build["jobs"][0]["levels"] == ["x86_64_v1", "x86_64_v2", "x86_64_v3"]
    assert build["wheels"] == []


def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(rig):
    rig.worker(top=2)
    for archive, options, cause in [
        (b"just text", {}, "not a .tar.gz or .zip"),
        (source(files={"README": ""}), {}, "no Python project"),
        (source(files={"setup.py": "", "../../out": ""}), {}, "leaves the archive"),
        (source(files={"pyproject.toml": "["}), {}, "not valid TOML"),
        (source(), {"test-comand": "x"}, "Did you mean 'test-command'"),
        (source(), {"\ud800\0": "x"}, "Unknown option"),
        (source(), {"levels": ["x86_64_v9"]}, "no level 'x86_64_v9'"),
        (source(), {"levels": ["x86_64_v1", "x86_64_v4"]}, "No machine here can run x86_64_v4"),
        (source(), {"archs": ["aarch64"]}, "No machine here can run aarch64"),
        (source(), {"image": "example.org/mine"}, "ALLWHEEL_ALLOWED_IMAGES"),
        (source(), {"name": "other"}, "the project says 'tiny'"),
        (source(more="requires-python = '>=3.13'"), {}, "requires Python >=3.13"),
    ]:
        status, message = refusal(rig.upload(archive, options))
        assert status == 400
        assert cause in message
    assert rig.http.get("/api/v1/builds").json() == {"items": [], "next": None}
    assert not list(rig.farm.store.scratch.iterdir())
    assert not list((rig.farm.settings.data_dir / "store").iterdir())


def test_a_malformed_form_says_how_to_send_one(rig):
    file = {"source": ("a.tar.gz", source())}
    for request, cause in [
        ({"json": {}}, "multipart form"),
        ({"files": {"other": ("a", b"")}}, "-F source=@FILE"),
        ({"files": {"source": (None, "a.tar.gz")}}, "-F source=@FILE"),
        ({"files": file, "data": {"options": "{"}}, "not valid JSON"),
        ({"files": file, "data": {"options": "[]"}}, "not a JSON object"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, "cannot be read"),
    ]:
        status, message = refusal(rig.http.post("/api/v1/builds", **request))
        assert status == 400
        assert cause in message


@pytest.mark.parametrize("name", [None, "options.json"])
def test_options_may_come_from_a_file_with_a_bom(rig, name):
    options = json.dumps({"python": ["3.13"]}).encode("utf-8-sig") + b"\r\n"
    build = rig.http.post(
        "/api/v1/builds", files={"source": ("a.tar.gz", source()), "options": (name, options)}
    )
    assert [job["python"] for job in build.json()["jobs"]] == ["3.13"]


def test_the_same_upload_gives_the_same_build_unless_that_failed(rig):
    worker = rig.worker()
    first = rig.submit()
    assert rig.submit(options={"python": ["3.11"], "rebuild": False})["id"] == first["id"]
    assert rig.submit(options={"fp-contract": True})["id"] != first["id"]

    worker.claim(first["jobs"][0]).fail()
    second = rig.submit()
    worker.claim(second["jobs"][0]).succeed()
    assert second["id"] != first["id"]
    assert rig.submit()["id"] == second["id"]
    rebuilt = rig.submit(options={"rebuild": True})
    assert int(rebuilt["id"]) > int(second["id"])

    rig.configure(image="example.org/newer")
    assert int(rig.submit()["id"]) > int(rebuilt["id"])


def test_only_the_operators_images_are_used(rig):
    rig.configure(image="example.org/default_{arch}", allowed_images=("example.org/listed",))
    worker = rig.worker()

    def image(more="", **options):
        job = rig.submit(source(more=more), {"rebuild": True, **options})["jobs"][0]
        assigned = worker.claim(job).assignment["options"]
        assert not assigned.get("cibuildwheel-image")
        return assigned.get("image", "")

    assert image() == "example.org/default_{arch}"
    assert image(image="example.org/listed") == "example.org/listed"
    assert (
        image("[tool.cibuildwheel]\nmanylinux-x86_64-image = 'example.org/listed'")
        == "example.org/listed"
    )
    assert (
        image("[tool.cibuildwheel]\nmanylinux-x86_64-image = 'example.org/other'")
        == "example.org/default_{arch}"
    )
    assert (
        rig.upload(source(more="[tool.allwheel]\nimage = 'example.org/other'")).status_code == 400
    )


def test_a_build_from_before_the_first_worker_gets_that_workers_levels(rig):
    arch = platform.machine()
    build = rig.submit()
    impossible = rig.submit(options={"levels": ["x86_64_v4"]})
    assert "first worker" in build["jobs"][0]["waiting_for"]
    assert rig.dispatch() == []

    rig.worker(top=1, arch=arch)
    assert len(rig.dispatch()) == 1
    assert len(rig.get(build)["jobs"][0]["levels"]) == 2
    assert "No machine here can run x86_64_v4" in rig.get(impossible)["failure"]["cause"]


def test_a_damaged_upload_is_refused_as_such(rig):
    whole = gzip.compress(source())
    status, message = refusal(rig.upload(whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]))
    assert status // 100 == 4
    assert "damaged or cut short" in message


def test_each_limit_names_its_setting(rig):
    rig.configure(
        max_upload_bytes=30_000, max_unpacked_bytes=1000, max_unpacked_files=3, max_queued_builds=2
    )
    for archive, variable in [
        (bytes(30_001), "MAX_UPLOAD_BYTES"),
        (source(files={"setup.py": " " * 1001}), "MAX_UNPACKED_BYTES"),
        (source(files=dict.fromkeys("abcd", "")), "MAX_UNPACKED_FILES"),
    ]:
        status, message = refusal(rig.upload(archive))
        assert status == 413
        assert variable in message

    first, _ = rig.submit(source("a")), rig.submit(source("b"))
    status, message = refusal(rig.upload(source("c")))
    assert status == 429
    assert "MAX_QUEUED_BUILDS" in message
    assert rig.http.get("/api/v1/upload-check?size=1").status_code == 429
    rig.submit(source("c"), token=rig.new_token("upload"))
    rig.http.post(f"/api/v1/builds/{first['id']}/cancel")
    rig.submit(source("d"))


def test_builds_are_listed_newest_first_in_pages_and_by_filter(rig):
    ids = [
        rig.submit(source(name, version))["id"] for name in ("a-b", "c") for version in ("1", "2")
    ]
    rig.http.post(f"/api/v1/builds/{ids[0]}/cancel")

    def listed(**query):
        page = rig.http.get("/api/v1/builds", params=query).json()
        return [build["id"] for build in page["items"]], page["next"]

    assert listed(limit=3) == (ids[:0:-1], ids[1])
    assert listed(limit=3, after=ids[1]) == ([ids[0]], None)
    assert listed(project="A_B") == (ids[1::-1], None)
    assert listed(project="a.b", state="cancelled") == ([ids[0]], None)
    assert listed(project="' OR 1=1 --\0") == ([], None)
    assert refusal(rig.http.get("/api/v1/builds?state=done"))[0] == 400
    for unknown in ("99", "x", "9" * 30, "%00", "²"):
        assert refusal(rig.http.get(f"/api/v1/builds/{unknown}"))[0] == 404


def test_where_a_command_came_from_does_not_make_another_build(rig):
    archive = source(more="[tool.cibuildwheel]\nbefore-build = 'true'")
    assert rig.submit(archive)["id"] == rig.submit(archive, {"before-build": "true"})["id"]

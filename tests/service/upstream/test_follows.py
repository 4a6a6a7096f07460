"""Following a project, with workers that the test plays."""

import io
import json
import time
import zipfile
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from allwheel._cli.main import cli
from allwheel._errors import AllwheelError
from allwheel_service.follows.checking import HOUR, MOST_ATTEMPTS, check_due
from allwheel_service.follows.wanted import record_requests
from allwheel_service.store import DAY
from support.farm_rig import bearer, played_wheel, sha256
from support.installers import INSTALLERS
from support.machine_code import GUARDED, compiled
from support.package_index import MACHINE
from support.upstream_index import LINUX, PURE


@pytest.fixture
def rig(start_farm, upstream, database_url):
    rig = start_farm(upstream, database_url=database_url)
    rig.played = rig.worker(arch=MACHINE)
    return rig


def follow(rig, *arguments, token="admin"):
    variables = {"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": token}
    done = CliRunner().invoke(
        cli, ["follow", *map(str, arguments)], env=variables, catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def check(rig, hours_later=0.1):
    check_due(rig.farm, time.time() + hours_later * HOUR)
    return rig.http.get("/api/v1/follows").json()["items"][0]


def states(followed):
    return {release["version"]: release["state"] for release in followed["releases"]}


def builds(rig):
    return rig.http.get("/api/v1/builds").json()["items"][::-1]


def claim_last(rig):
    return rig.played.claim(builds(rig)[-1]["jobs"][0])


def uploaded(hours_ago):
    return {"upload_time": datetime.fromtimestamp(time.time() - hours_ago * HOUR, UTC).isoformat()}


on_sqlite = pytest.mark.parametrize("database_url", [""], ids=["sqlite"])


@on_sqlite
@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_new_release_is_served_as_published_and_then_as_ours(rig, upstream, install, installer):
    upstream.release("tiny")
    assert "1.0: build 1 queued" in follow(rig, "tiny")
    claim_last(rig).succeed(platform="manylinux_2_28")
    assert install(installer, rig.url, "tiny") == {"farm tiny-1.0"}
    upstream.release("tiny", "2.0")
    assert install(installer, rig.url, "tiny") == {"upstream tiny-2.0"}

    # The installer's request brings the check forward.
    record_requests(rig.farm, time.time())
    check(rig, hours_later=0)
    claim_last(rig).succeed(platform="manylinux_2_28")
    assert install(installer, rig.url, "tiny") == {"farm tiny-2.0"}


def test_each_new_release_is_built_once_with_the_stored_options_and_workload(
    rig, upstream, tmp_path
):
    upstream.release("tiny", "0.9")
    upstream.release("tiny", "1.0")
    (tmp_path / "load").mkdir()
    (tmp_path / "load/speed.py").write_text("print(1)")
    follow(rig, "Tiny", "--workload", tmp_path / "load", "--benchmark-command", "python speed.py")
    first = claim_last(rig)
    first.succeed()
    rig.scheduler.tidy(time.time() + 100 * DAY)
    for version in ("0.9.1", "1.1", "1.2", "2.0rc1"):
        upstream.release("tiny", version)
    upstream.release("tiny", "0.1", **uploaded(9000))
    upstream.release("tiny", "1.3", yanked=True)
    upstream.release("tiny", "1.4", requires_python=">=3.99")

    assert len(check(rig, hours_later=0)["releases"]) == 1
    check(rig)
    follow(rig, "tiny")
    assert states(check(rig, 1)) == {
        "1.0": "succeeded",
        "1.3": "skipped",
        "1.4": "skipped",
    } | dict.fromkeys(("0.9.1", "1.1", "1.2"), "queued")
    assert [build["version"] for build in builds(rig)] == ["1.0", "1.2", "1.1", "0.9.1"]
    assert {build["options"]["benchmark-command"] for build in builds(rig)} == {"python speed.py"}
    last = claim_last(rig)
    workload = last.assignment["workload_sha256"]
    assert workload == first.assignment["workload_sha256"]
    assert last.assignment["reference"]["filename"].startswith("tiny-0.9.1-")

    last.fail()
    for build in builds(rig):
        rig.http.post(f"/api/v1/builds/{build['id']}/cancel")
    follow(rig, "--stop", "tiny")
    upstream.release("tiny", "3.0")
    check_due(rig.farm, time.time() + DAY)
    rig.scheduler.tidy(time.time() + 1000 * DAY)
    assert (len(builds(rig)), rig.farm.store.has(workload)) == (4, False)


@on_sqlite
def test_a_failed_build_stays_visible_until_it_is_retried_or_its_options_change(rig, upstream):
    upstream.release("tiny")
    follow(rig, "tiny", "--test-command", "false")
    claim_last(rig).fail("it broke")
    follow(rig, "tiny", "--test-command", "false")
    assert check(rig, 100)["releases"] == [
        {"version": "1.0", "state": "failed", "reason": "it broke", "build_id": "1"}
    ]
    assert "it broke" in follow(rig, "--list")
    rig.http.post("/api/v1/builds/1/retry")
    assert "1.0: build 2 queued" in follow(rig, "tiny")
    claim_last(rig).fail()
    assert "1.0: build 3 queued" in follow(rig, "tiny", "--test-command", "true")


@on_sqlite
def test_a_download_that_keeps_failing_is_given_up(rig, upstream):
    upstream.release("tiny")
    upstream.replies["/files/"] = (500, {}, b"")
    assert "Attempt 1 of" in follow(rig, "tiny")
    for day in range(1, MOST_ATTEMPTS + 3):
        followed = check(rig, day * 24)
    assert states(followed) == {"1.0": "failed"}
    assert upstream.times_asked("/files/tiny-1.0.tar.gz") == MOST_ATTEMPTS
    upstream.replies.clear()
    assert "build 1 queued" in follow(rig, "tiny")


@on_sqlite
def test_an_option_that_the_farm_refuses_fails_the_command(rig, upstream):
    upstream.release("tiny")
    with pytest.raises(AllwheelError, match="No build could be started for tiny"):
        follow(rig, "tiny", "--image", "unlisted")
    assert "ALLWHEEL_ALLOWED_IMAGES" in check(rig)["releases"][0]["reason"]


@on_sqlite
def test_a_delay_counts_from_the_upload_or_else_from_first_sight(rig, upstream):
    upstream.release("tiny", **uploaded(5))
    assert "held back until" in follow(rig, "tiny", "--delay", "6")
    withdrawn = upstream.release("tiny", "1.1")
    upstream.release("tiny", "1.2")
    assert states(check(rig, 1.5)) == {"1.0": "queued", "1.1": "waiting", "1.2": "waiting"}
    assert "tiny-1.2.tar.gz" in rig.http.get("/simple/tiny/").text
    for file in withdrawn:
        file["yanked"] = True
    assert states(check(rig, 7))["1.2"] == "waiting"
    assert states(check(rig, 8)) == {"1.0": "queued", "1.1": "skipped", "1.2": "queued"}


@on_sqlite
def test_a_release_whose_files_are_still_arriving_is_waited_for(rig, upstream):
    upstream.release("tiny")
    follow(rig, "tiny")
    upstream.add_wheel("tiny", "2.0")
    upstream.add_sdist("tiny", "3.0")
    assert states(check(rig)) == {"1.0": "queued", "2.0": "skipped", "3.0": "waiting"}
    upstream.add_sdist("tiny", "2.0")
    assert states(check(rig, 0.5)) == {"1.0": "queued", "2.0": "queued", "3.0": "waiting"}
    assert states(check(rig, 2))["3.0"] == "queued"


@on_sqlite
def test_a_follow_says_why_it_cannot_go_on(rig, upstream):
    upstream.release("tiny")
    token = rig.new_token("upload", ["tiny"])
    follow(rig, "tiny", "--test-command", "true", token=token)
    for method in ("PUT", "DELETE"):
        assert (
            rig.http.request(method, "/api/v1/follows/other", headers=bearer(token)).status_code
            == 403
        )
    upstream.release("tiny", "2.0")
    upstream.replies["/"] = (403, {}, b"")
    assert "answered 403" in check(rig)["problem"]
    upstream.replies.clear()
    rig.http.delete("/api/v1/tokens/2")
    assert ("revoked" in check(rig, 1)["problem"], len(builds(rig))) == (True, 1)
    assert "2.0: build 2 queued" in follow(rig, "tiny")
    assert (check(rig, 2)["problem"], builds(rig)[1]["options"]["test-command"]) == (None, "true")


@on_sqlite
def test_a_file_has_its_compiled_packages_followed_and_its_pins_built(rig, upstream, tmp_path):
    for name, version in [
        ("tiny", "1.0"),
        ("tiny", "2.0"),
        ("other", "1.0"),
        ("windows", "1.0"),
        ("unwanted", "1.0"),
    ]:
        upstream.release(name, version)
    upstream.add_wheel("pure", tag=PURE)
    lines = [
        f"tiny==1.0 --hash=sha256:{sha256(b'')}",
        "other",
        "pure",
        "absent",
        "unwanted",
        "windows; os_name == 'nt'",
    ]
    (tmp_path / "requirements.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    (tmp_path / "options.toml").write_text("other.test-command = 'own'\nunwanted.skip = true")
    arguments = [
        "-r",
        tmp_path / "requirements.txt",
        "--package-options",
        tmp_path / "options.toml",
    ]

    packages = json.loads(follow(rig, *arguments, "--test-command", "common", "--json"))["packages"]
    assert [each["result"] for each in packages] == ["followed"] * 2 + ["skipped"] * 4
    assert "Skipped pure: pure 1.0 is pure Python" in follow(
        rig, *arguments, "--test-command", "common"
    )
    started = [
        (each["project"], each["version"], each["options"]["test-command"]) for each in builds(rig)
    ]
    assert started == [
        ("tiny", "2.0", "common"),
        ("tiny", "1.0", "common"),
        ("other", "1.0", "own"),
    ]


@on_sqlite
def test_a_wrong_request_is_refused_and_stores_nothing(rig, upstream):
    upstream.release("tiny")
    upstream.add_wheel("pure", tag=PURE)
    other = rig.publish("own", arch=MACHINE)["build_id"]
    for path, form, complaint in [
        ("pure", {}, "pure Python"),
        ("own", {}, "is private"),
        ("tiny?also===7", {}, "No usable release"),
        ("tiny?also=seven", {}, "does not name versions"),
        ("tiny?delay_hours=nan", {}, "delay_hours"),
        (f"tiny?like={other}", {}, "is not of tiny"),
        ("tiny", {"options": (None, '{"tset-command": ""}')}, "Did you mean"),
        ("tiny", {"options": (None, '{"version": "1"}')}, "come from the release"),
        ("tiny", {"workload": ("load.tar.gz", b"no archive")}, "workload cannot be used"),
        ("tiny", {"source": ("tiny.tar.gz", b"")}, "no field 'source'"),
    ]:
        refused = rig.http.put(f"/api/v1/follows/{path}", files=form)
        assert (refused.is_client_error, complaint in refused.text) == (True, True), refused.text
    assert "Nothing is followed" in follow(rig, "--list")


def test_the_most_wanted_are_compiled_asked_for_and_not_followed(rig, upstream, monkeypatch):
    for name in ("often", "once", "followed", "hidden", "unasked"):
        upstream.release(name)
    upstream.add_sdist("source")
    upstream.add_sdist("pure")
    upstream.add_wheel("pure", tag=PURE)
    upstream.add_wheel("closed")
    for asked in (
        ["once", "often", "source", "followed", "hidden", "pure", "closed", "absent"],
        ["often", "source"] * 2,
    ):
        for name in [*asked, "often"]:
            rig.http.get(f"/simple/{name}/")
        record_requests(rig.farm, time.time())
    follow(rig, "followed")
    rig.http.put("/api/v1/names/hidden", json={"private": True})
    wanted = [
        (each["name"], each["requests"], each["has_wheels"])
        for each in rig.http.get("/api/v1/wanted").json()["items"]
    ]
    assert wanted == [("often", 5, True), ("source", 3, False), ("once", 1, True)]

    monkeypatch.setattr("allwheel_service.follows.wanted._MOST_ROWS", 2)
    rig.http.get("/simple/unasked/")
    record_requests(rig.farm, time.time())
    assert [each["name"] for each in rig.http.get("/api/v1/wanted").json()["items"]] == [
        "often",
        "source",
    ]


@pytest.mark.skipif(MACHINE != "x86_64", reason="The C is for x86-64.")
def test_a_file_leaves_what_is_to_be_kept_and_the_most_wanted_show_why(rig, upstream, tmp_path):
    binary = compiled(GUARDED)
    upstream.release("pinned", "0.9")
    for name in ("kept", "own", "pinned", "unreachable"):
        upstream.add_sdist(name)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        packed = io.BytesIO(played_wheel(f"{name}-1.0", metadata))
        with zipfile.ZipFile(packed, "a") as wheel:
            wheel.writestr("fast.so", binary)
        upstream.add(name, f"{name}-1.0-{LINUX}.whl", packed.getvalue())
    upstream.replies["/files/unreachable"] = (503, {}, b"")
    (tmp_path / "r.txt").write_text("kept\nown\npinned==0.9\nunreachable")
    (tmp_path / "p.toml").write_text("[own]")

    def results(*flags):
        packages = json.loads(follow(rig, "-r", tmp_path / "r.txt", "--json", *flags))["packages"]
        return [each["result"] for each in packages]

    def advice_when_asked_for():
        rig.http.get("/simple/kept/")
        record_requests(rig.farm, time.time())
        return [each["advice"] for each in rig.http.get("/api/v1/wanted").json()["items"]]

    assert results("--package-options", tmp_path / "p.toml") == ["skipped", *["followed"] * 3]
    # What is followed already goes on.
    assert results() == ["skipped", *["followed"] * 3]
    assert rig.http.get("/api/v1/wanted").json()["items"] == []
    assert advice_when_asked_for() == ["keep"]
    assert "<b>keep</b>" in rig.http.get("/follows").text
    upstream.release("kept", "2.0")
    assert advice_when_asked_for() == [None]


def test_each_release_is_built_with_its_own_date_and_no_locks_pins(rig, upstream):
    rig.worker(arch=MACHINE)
    upstream.release("tiny", upload_time="2020-01-02T04:00:00+01:00")
    first = rig.http.post(
        "/api/v1/builds/by-name", json={"requirement": "tiny", "options": {"pins": ["a==1"]}}
    )
    assert first.raise_for_status().json()["options"]["tools-date"] == "2020-01-02T03:00:00.000000Z"
    upstream.release("tiny", "2.0", upload_time="2021-01-01T00:00:00Z")
    follow = rig.http.put("/api/v1/follows/tiny", params={"like": 1}).raise_for_status().json()
    assert not follow["options"].keys() & {"tools-date", "pins"}
    assert rig.get({"id": 2})["options"]["tools-date"] == "2021-01-01T00:00:00.000000Z"

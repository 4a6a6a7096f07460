"""Following from the dashboard, and what its pages say that installers get."""

import re
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from allwheel._driver.protocol import Gain
from allwheel_service.follows.checking import check_due
from allwheel_service.follows.wanted import record_requests
from support.dashboard_looks import inspect, inspect_buttons
from support.dashboard_scenes import MARKUP, sign_in, text_of
from support.farm_rig import Rig, bearer, source
from support.farm_servers import eventually
from support.upstream_index import UpstreamIndex


@pytest.fixture
def upstream():
    with UpstreamIndex() as index:
        yield index


@pytest.fixture
def rig(tmp_path, upstream):
    settings = {"lease_seconds": 3600, "upstream_cache_seconds": 0, "upstream_timeout_seconds": 400}
    with closing(Rig(tmp_path / "data", upstream_url=upstream.url, **settings)) as rig:
        rig.worker()
        yield rig


def finish(rig, number, **report):
    lease = rig.worker().claim(rig.get({"id": number})["jobs"][0])
    lease.succeed(**{"platform": "manylinux_2_28", **report}).raise_for_status()


def codes(rig):
    """Why installers get what they do, on which the two pages and the API must agree."""
    # Follows waits for no upstream, so it comes after a page that does.
    pages = [rig.http.get(path).text for path in ("/projects/tiny", "/follows")]
    choices = rig.http.get("/api/v1/projects/tiny/choices").json()["items"]
    expected = [each["code"] for each in choices]
    assert [re.findall('data-code="(.*?)"', page) for page in pages] == [expected, expected]
    assert ("Installed by default" in pages[0]) == (expected == ["ours"])
    return expected


def test_the_pages_keep_up_with_yanks_a_cancelled_build_and_the_upstream(rig, upstream):
    files = upstream.release("tiny")
    rig.http.put("/api/v1/follows/tiny").raise_for_status()
    finish(rig, 1)
    rig.http.post("/api/v1/builds/1/retry").raise_for_status()
    rig.http.post("/api/v1/builds/2/cancel").raise_for_status()
    assert codes(rig) == ["ours"]
    assert 'href="./projects/tiny"' in rig.http.get("/follows").text

    rig.http.put("/api/v1/projects/tiny/versions/1.0/yank").raise_for_status()
    assert codes(rig) == ["yanked"]
    rig.http.delete("/api/v1/projects/tiny/versions/1.0/yank").raise_for_status()
    upstream.add_wheel("tiny", tag="cp311-cp311-manylinux_2_34_x86_64")
    assert codes(rig) == ["outranked"]
    upstream.release("tiny", "2.0")
    assert "newest release is 2.0" in text_of(rig, "/projects/tiny")
    assert codes(rig) == ["not_built"]

    upstream.projects["tiny"] = files
    for file in files:
        file["yanked"] = "broken"
    assert codes(rig) == ["upstream_yanked"]
    del upstream.projects["tiny"]
    assert codes(rig) == ["recalled"]
    for path in ("/", "/builds/1", "/projects/tiny"):
        assert "Recalled" in text_of(rig, path)
    assert "pip install --" not in text_of(rig, "/builds/1")
    uploader = bearer(rig.new_token("upload"))
    assert "/recall" in rig.http.get("/projects/tiny").text
    assert "/recall" not in rig.http.get("/projects/tiny", headers=uploader).text


def test_a_slower_wheel_is_not_called_what_installers_get_and_an_outage_ends(rig, upstream):
    upstream.release("tiny")
    rig.http.put("/api/v1/follows/tiny").raise_for_status()
    finish(rig, 1, gain_over_published=Gain(0.5, 0.4, 0.6, 9))
    assert codes(rig) == ["held"]

    upstream.replies["/simple/"] = (500, {}, b"")
    rig.http.get("/simple/tiny/")
    assert 'id="upstream-fails"' in rig.http.get("/follows").text
    upstream.replies.clear()
    eventually(lambda: 'id="upstream-fails"' not in rig.http.get("/follows").text, "its end")


def test_following_mending_and_restoring_in_a_browser(rig, upstream, page, console):
    def follow(name):
        page.get_by_label("Package to follow").fill(name)
        page.keyboard.press("Enter")

    def confirm(action):
        page.get_by_role("button", name=action, exact=True).first.click()
        page.locator("#question").get_by_role("button", name=action).click()

    for name in ("often", "seldom", "tiny"):
        upstream.release(name)
    upstream.add_sdist("source-only")
    rig.submit(source(), {"test-command": "pytest", "accept": ["reference-unusable"]})
    finish(rig, 1)
    for name in ("seldom", "often", "often", "source-only"):
        rig.http.get(f"/simple/{name}/")
    record_requests(rig.farm, time.time())

    page.goto(f"{rig.url}/follows")
    expect(page.locator("#wanted strong")).to_have_text(["often", "seldom", "source-only"])
    expect(page.locator("main button")).to_have_count(0)
    sign_in(page, rig.url)
    page.get_by_role("link", name="Follows").click()
    page.get_by_role("button", name="Follow often").click()
    often = page.locator("#follow-often")
    expect(often).to_contain_text("Queued")
    expect(page.locator("#wanted-often")).to_have_count(0)
    expect(often.get_by_role("link", name="often")).to_have_attribute("href", re.compile("exact=1"))
    rig.worker().claim(rig.get({"id": 2})["jobs"][0]).fail(f"It exited with status 1. {MARKUP}")
    expect(often).to_contain_text(MARKUP)

    for name, complaint in (("absent", "no project 'absent'"), ("a/b", "not a package's name")):
        follow(name)
        expect(page.locator("#problem")).to_contain_text(complaint)
    assert "404" in console.pop()
    upstream.release("tiny", "2.0")
    follow(" Tiny == 2.0")
    expect(page.locator("#follow-tiny")).to_contain_text("Build 3")
    expect(page.locator("#follow-tiny .given li")).to_have_text(["test-command: pytest"])
    assert rig.get({"id": 3})["options"]["test-command"] == "pytest"
    upstream.replies["/simple/tiny/"] = (500, {}, b"")
    check_due(rig.farm, time.time() + 600)
    expect(page.locator("#follow-tiny")).to_contain_text("answered 500")
    inspect(page, "follows")
    inspect_buttons(page)
    upstream.replies.clear()

    often.get_by_role("link", name="Build 2").click()
    page.get_by_role("button", name="Change options").click()
    page.locator("[name=test-command]").fill("mended")
    page.locator("[name=accept]").fill("no-tests")
    inspect(page, "resubmit-followed")
    page.get_by_role("button", name="Start build").click()
    page.wait_for_url("**/builds/4")
    rig.http.post("/api/v1/builds/4/cancel").raise_for_status()
    page.goto(f"{rig.url}/follows")
    expect(often.locator(".given li")).to_have_text(["test-command: mended"])
    often.get_by_role("button", name="Dismiss").click()
    expect(often).to_contain_text("Dismissed by first admin")
    often.get_by_role("link", name="Change options").click()
    expect(page.locator("[name=test-command]")).to_have_value("mended")
    inspect(page, "follow-options")
    page.locator("[name=test-command]").fill("")
    page.locator("[name=benchmark-command]").fill("true")
    page.get_by_role("button", name="Save").click()
    expect(often.locator(".given li")).to_have_text(["benchmark-command: true"])
    upstream.release("often", "2.0")
    check_due(rig.farm, time.time() + 6000)
    assert rig.get({"id": 5})["options"]["benchmark-command"] == "true"

    finish(rig, 3)
    del upstream.projects["tiny"][3:]
    page.goto(f"{rig.url}/projects/tiny")
    newest = page.locator("[id='version-2.0']")
    expect(newest).to_contain_text("Recalled The upstream no longer has this release")
    inspect(page, "followed-project")
    confirm("Restore")
    expect(newest).to_contain_text("Installed by default")
    assert rig.http.get(rig.get({"id": 3})["wheels"][0]["url"]).status_code == 200
    confirm("Stop")
    expect(page.locator("#upstream").get_by_role("button")).to_have_text("Follow")
    page.goto("about:blank")

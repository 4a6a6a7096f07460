"""A private farm in a browser, also behind a real proxy."""

import itertools
import platform

import pytest
from playwright.sync_api import expect

from allwheel._model.target import this_python
from support.dashboard_scenes import PATIENCE_MILLISECONDS, running_job
from support.farm_rig import source
from support.installers import INSTALLERS, run
from support.nginx import nginx_before

BROWSER = {"Accept": "text/html,*/*", "Accept-Language": "en", "User-Agent": "Mozilla/5.0"}
JAVA = {"Accept": "text/html, image/gif, image/jpeg, */*; q=0.2", "User-Agent": "Java/17"}


def test_a_browser_gets_no_password_box_and_what_it_remembers_does_not_count(rig):
    report = rig.publish()["report_url"]
    rig.configure(private=True)
    remembered = {"auth": ("__token__", "admin"), "headers": {**BROWSER, "Origin": rig.url}}
    for path in ("/simple/", "/simple/tiny/", report, "/"):
        assert rig.anonymous.get(path, **remembered).url.path == "/sign-in"
    refused = rig.anonymous.get(report, headers={"Sec-Fetch-Site": "same-origin"})
    assert (refused.status_code, refused.headers.get("WWW-Authenticate")) == (401, None)

    assert (
        rig.anonymous.post("/sign-in?next=simple/", data={"token": "admin"}, **remembered).url.path
        == "/simple/"
    )
    assert rig.anonymous.post("/api/v1/builds/1/retry", **remembered).status_code == 202
    assert rig.anonymous.get(report, **remembered).headers["Cache-Control"] == "no-store"
    assert rig.anonymous.post("/sign-out", **remembered).url.path == "/sign-in"

    for agent in ("pip/26", "Mozilla/5.0 PowerShell/7"):
        reply = rig.anonymous.get(report, auth=remembered["auth"], headers={"User-Agent": agent})
        assert "immutable" in reply.headers["Cache-Control"]


def test_a_browser_gets_a_page_for_a_missing_file(rig):
    for path in ("/files/absent.whl", "/simple/absent/"):
        reply = rig.anonymous.get(path, headers=BROWSER)
        assert (reply.status_code, "<h1>Not found</h1>" in reply.text) == (404, True)
        for program in ({}, JAVA):
            assert rig.anonymous.get(path, headers=program).json()["error"]["code"] == "not_found"
    rig.configure(private=True)
    assert rig.anonymous.get("/api/v1/builds", headers=JAVA).status_code == 401


@pytest.mark.full
def test_everything_works_behind_nginx_with_tls_and_a_prefix(rig, browser, tmp_path):
    rig.configure(pythons=(this_python(),))
    wheel = rig.publish(arch=platform.machine())
    with (
        nginx_before(rig.url, tmp_path / "nginx") as (url, certificate),
        browser.new_context(ignore_https_errors=True) as tabs,
    ):
        rig.configure(private=True, public_url=url)
        tabs.set_default_timeout(PATIENCE_MILLISECONDS)
        missed = []
        tabs.on(
            "response",
            lambda reply: (
                reply.status >= 400 and "favicon" not in reply.url and missed.append(reply.url)
            ),
        )
        page, other = tabs.new_page(), tabs.new_page()
        page.goto(f"{url}/simple")
        page.get_by_label("Token").fill("admin")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="tiny").click()
        expect(page.get_by_role("link")).to_have_text(wheel["filename"])
        assert [(each["path"], each["secure"]) for each in tabs.cookies()] == [("/wheels/", True)]

        job = running_job(rig, "live")
        other.goto(f"{url}/builds/2")
        job.print(["as it happens"])
        expect(other.locator(".lines")).to_contain_text("as it happens")

        page.goto(f"{url}/")
        page.get_by_role("button", name="New build").click()
        large = source(files={"setup.py": "", "data": "x" * 2**21})
        page.locator("[name=source]").set_input_files(
            {"name": "a.tar", "mimeType": "", "buffer": large}
        )
        page.get_by_role("button", name="Start build").click()
        page.wait_for_url(f"{url}/builds/3")
        page.get_by_role("button", name="Sign out").click()
        for tab in (page, other):
            expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
        assert not tabs.cookies()
        page.goto(wheel["report_url"].replace(rig.url, url))
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

        page.goto(f"{url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill("admin")
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".close-modal").click()
        page.locator("[data-path='/api/v1/queues']").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response("**/api/v1/queues") as reply:
            page.get_by_role("button", name="Execute").click()
        assert (reply.value.url, reply.value.status) == (f"{url}/api/v1/queues", 200)
        assert not missed

        with_token = url.replace("//", "//__token__:admin@")
        trusting = ["env", f"SSL_CERT_FILE={certificate}", f"PIP_CERT={certificate}"]
        places = {
            "index": ["-i", f"{with_token}/simple/"],
            "links": ["--no-index", "-f", f"{with_token}/builds/1/links"],
        }
        for (name, installer), (kind, place) in itertools.product(
            INSTALLERS.items(), places.items()
        ):
            done = run(
                [*trusting, *installer, "--target", f"{name}-{kind}", *place, "Tiny"], tmp_path
            )
            assert done.returncode == 0, done.stderr

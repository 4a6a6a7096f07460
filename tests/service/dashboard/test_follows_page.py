"""Following from the dashboard."""

import time
from contextlib import closing

from playwright.sync_api import expect

from allwheel_service.follows.checking import check_due
from allwheel_service.follows.wanted import record_requests
from support.dashboard_looks import inspect
from support.dashboard_scenes import MARKUP, sign_in
from support.farm_rig import Rig, source
from support.upstream_index import UpstreamIndex


def test_following_from_the_wanted_list_the_form_and_a_projects_page(tmp_path, page, console):
    settings = {"lease_seconds": 3600, "upstream_cache_seconds": 0, "upstream_timeout_seconds": 400}
    with (
        UpstreamIndex() as upstream,
        closing(Rig(tmp_path / "data", upstream_url=upstream.url, **settings)) as rig,
    ):
        for name in ("often", "seldom", "typed", "tiny"):
            upstream.release(name)
        upstream.add_sdist("source-only")
        upstream.add_wheel("tiny", tag="cp311-cp311-manylinux_2_34_x86_64")
        worker = rig.worker()
        options = {"test-command": "pytest", "accept": ["reference-unusable"]}
        worker.claim(rig.submit(source(), options)["jobs"][0]).succeed(platform="manylinux_2_28")
        for name in ("seldom", "often", "often", "source-only"):
            rig.http.get(f"/simple/{name}/")
        record_requests(rig.farm, time.time())

        page.goto(f"{rig.url}/follows")
        expect(page.locator("#wanted strong")).to_have_text(["often", "seldom", "source-only"])
        expect(page.locator("main button")).to_have_count(0)
        sign_in(page, rig.url)
        page.get_by_role("link", name="Follows").click()
        page.get_by_role("button", name="Follow often").click()
        expect(page.locator("#follow-often")).to_contain_text("Queued")
        expect(page.locator("#wanted-often")).to_have_count(0)
        worker.claim(rig.get({"id": 2})["jobs"][0]).fail(
            f"The project's build exited with status 1. {MARKUP}"
        )
        expect(page.locator("#follow-often")).to_contain_text(MARKUP)

        page.get_by_label("Package to follow").fill("absent")
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text("no project 'absent'")
        assert "404" in console.pop()
        page.get_by_label("Package to follow").fill(" Typed == 1.0")
        page.keyboard.press("Enter")
        upstream.add_sdist("often", "2.0")
        expect(page.locator("#follow-typed")).to_contain_text("Build 3")
        upstream.replies["/simple/typed/"] = (500, {}, b"")
        check_due(rig.farm, time.time() + 600)
        expect(page.locator("#follow-typed")).to_contain_text("answered 500")
        inspect(page, "follows")

        upstream.release("tiny", "2.0")
        page.goto(f"{rig.url}/projects/tiny")
        expect(page.locator("#upstream")).to_contain_text("manylinux_2_34_x86_64.whl outranks")
        page.get_by_role("button", name="Follow").click()
        page.locator("#question").get_by_role("button", name="Follow").click()
        expect(page.locator("#upstream")).to_contain_text("Build 4")
        assert rig.get({"id": 4})["options"]["test-command"] == "pytest"
        inspect(page, "followed-project")
        page.get_by_role("button", name="Stop").click()
        page.locator("#question").get_by_role("button", name="Stop").click()
        expect(page.locator("#upstream").get_by_role("button")).to_have_text("Follow")
        page.goto("about:blank")

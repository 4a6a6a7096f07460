"""Every page, wide and narrow, light and dark.

To look at them, set DASHBOARD_SCREENSHOTS to a folder.
"""

from playwright.sync_api import expect

from support.dashboard_looks import inspect, inspect_buttons
from support.dashboard_scenes import MARKUP, X86, fill_farm, sign_in


def test_a_new_farm_says_what_to_do(rig, page, console):
    for name, path, text in [
        ("new-builds", "/", f"ALLWHEEL_URL={rig.url} allwheel submit . --wait"),
        ("new-projects", "/projects", "once one of its builds has succeeded"),
        ("new-workers", "/workers", "allwheel worker"),
        ("sign-in", "/sign-in", "allwheel token create"),
        ("missing", "/no/such/page", "There is no such page."),
    ]:
        page.goto(rig.url + path)
        expect(page.locator("main")).to_contain_text(text)
        inspect(page, name)
    assert "404" in console.pop()


def test_a_busy_farm_shows_each_state(rig, page):
    fill_farm(rig)
    sign_in(page, rig.url)
    for name, path, texts in [
        (
            "succeeded",
            "/builds/1",
            [
                "1.84× 1.73–1.95",  # noqa: RUF001
                "Left out: no faster",
                "Debug symbols",
                "3 findings",
                "Accepted by the recipe",
                "compile 2 min 11 s",
                MARKUP,
            ],
        ),
        (
            "emulated",
            "/builds/1?job=1",
            ["Under emulation", "no real aarch64 CPU ran this wheel", "Set benchmark-command"],
        ),
        (
            "failed",
            "/builds/2",
            [f"Compile failed on {X86[2]}", "The project's build exited with status 1."],
        ),
        ("cancelled", "/builds/3", [f"{MARKUP}.tar.gz #3", "Cancelled by first admin."]),
        (
            "running",
            "/builds/4",
            ["Testing", "Waits for the job for Python 3.11", "test_count[39] PASSED"],
        ),
        ("projects", "/projects", ["2.1.0 3 versions, 5 files"]),
        (
            "project",
            "/projects/fastdist",
            ["fastdist==2.1.0", f"Yanked Wrong sums on odd sizes {MARKUP}"],
        ),
        (
            "workers",
            "/workers",
            ["#4 bitset", "Emulates aarch64_v8", "Offline", f"{X86[4]} 3 queued 1 running"],
        ),
        (
            "group",
            "/groups/1",
            [
                "2 failed, 1 built, 1 kept as published, 1 skipped",
                "six 1.17.0 Skipped It is pure Python",
                "slower than the published wheel",
                MARKUP,
            ],
        ),
        ("builds", "/", ["murmur 5.2 Waits for a worker", MARKUP]),
    ]:
        page.goto(rig.url + path)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        inspect(page, name)

    page.get_by_role("button", name="New build").click()
    inspect(page, "upload")
    inspect_buttons(page)
    page.get_by_text("Options").click()
    inspect(page, "upload-options")
    page.goto(f"{rig.url}/projects/fastdist")
    page.get_by_role("button", name="Yank").first.click()
    inspect(page, "yank")
    inspect_buttons(page)
    page.goto(f"{rig.url}/builds/4")
    rig.http.post("/api/v1/builds/4/cancel").raise_for_status()
    page.get_by_role("button", name="Change options").click()
    inspect(page, "resubmit")

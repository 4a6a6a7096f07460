"""The dialogs and buttons, in a browser."""

import os
import threading
from contextlib import closing

from playwright.sync_api import expect

from allwheel_service.builds import intake
from support.dashboard_scenes import X86, running_job, sign_in
from support.farm_rig import Rig, source
from support.farm_servers import eventually
from support.upstream_index import UpstreamIndex


def test_a_failed_build_is_sent_again_with_changed_options_and_back_sends_nothing_untested(
    rig, page, tmp_path
):
    (tmp_path / "tiny.tar").write_bytes(source())
    worker = rig.worker()
    sign_in(page, rig.url)
    page.get_by_role("button", name="New build").click()
    page.locator("[name=source]").set_input_files(tmp_path / "tiny.tar")
    page.get_by_text("Options").click()
    page.locator("[name=test-command]").fill("pytest")
    page.locator("[name=before-build]").fill("wrong")
    page.locator("[name=emulated-tests]").select_option("Off")
    page.get_by_role("button", name="Start build").click()
    page.wait_for_url("**/builds/1")
    worker.claim({"id": "1"}).fail()

    page.get_by_role("button", name="Change options").click()
    expect(page.locator("[name=test-command]")).to_have_value("pytest")
    page.locator("[name=before-build]").fill("")
    page.locator("[name=levels]").fill(X86[0])
    page.locator("[name=accept]").fill("no-tests\ntest-skips:a.py::test_b[c d]")
    page.locator("[name=from-source]").select_option("On")
    page.get_by_role("button", name="Start build").click()
    expect(page.locator("#summary")).to_contain_text("Retry of #1")
    assert rig.get({"id": 2})["options"] == {
        "test-command": "pytest",
        "emulated-tests": False,
        "levels": X86[:1],
        "accept": ["no-tests", "test-skips:a.py::test_b[c d]"],
        "from-source": True,
    }

    page.go_back()
    page.go_back()
    page.get_by_role("button", name="New build").click()
    page.get_by_role("button", name="Start build").click()
    expect(page.locator("#upload [role=alert]")).to_have_text("Choose a file.")


def test_a_corrected_source_keeps_the_options_and_the_same_upload_says_so(rig, page, tmp_path):
    own = "[tool.allwheel]\nbefore-build = 'wrong'"
    rig.worker().claim(rig.submit(source(more=own), {"test-command": "pytest"})["jobs"][0]).fail()
    (tmp_path / "mended.tar").write_bytes(source(version="1.1", more=own))
    other_tab = page.context.new_page()
    other_tab.goto(f"{rig.url}/sign-in?next=builds/1")
    sign_in(page, rig.url)
    other_tab.reload()
    assert other_tab.url == f"{rig.url}/builds/1"
    other_tab.close()

    for is_reused in (False, True):
        page.goto(f"{rig.url}/builds/1")
        expect(page.locator("#retries a")).to_have_text(["#2"] * is_reused)
        page.get_by_role("button", name="Change options").click()
        page.locator("[name=source]").set_input_files(tmp_path / "mended.tar")
        page.get_by_text("Other options").click()
        page.get_by_label("No before-build").check()
        page.get_by_role("button", name="Start build").click()
        expect(page.locator("h1")).to_have_text("tiny 1.1 #2")
        expect(page.locator("#reused")).to_be_visible(visible=is_reused)
    assert rig.get({"id": 2})["options"] == {"test-command": "pytest", "before-build": ""}


def test_a_file_that_is_empty_or_was_packed_again_is_called_so(rig, page, console, tmp_path):
    def send():
        page.get_by_role("button", name="Start build").click()

    archive, problem = tmp_path / "tiny.tar", page.locator("#upload [role=alert]")
    sign_in(page, rig.url)
    page.get_by_role("button", name="New build").click()
    for content, complaint in ((b"", "The file is empty"), (b"not an archive", "not a .tar.gz")):
        archive.write_bytes(content)
        page.locator("[name=source]").set_input_files([])
        page.locator("[name=source]").set_input_files(archive)
        send()
        expect(problem).to_contain_text(complaint)
    archive.write_bytes(source())
    os.utime(archive, (1, 1))
    send()
    expect(problem).to_have_text("tiny.tar has changed since it was chosen. Choose it again.")
    page.locator("[name=source]").set_input_files(archive)
    send()
    page.wait_for_url("**/builds/1")
    assert all("Failed to load resource" in error for error in console)
    console.clear()


def test_a_package_is_built_by_name_unless_that_is_cancelled(page, console, tmp_path, monkeypatch):
    def accept(farm, caller, *arguments, **keywords):
        """The real one, after a fetch that lasts until the browser has gone."""
        if not finished:
            fetching.set()
            eventually(caller.has_left, "the end of the request")
        try:
            return real_accept(farm, caller, *arguments, **keywords)
        finally:
            finished.append(True)

    real_accept, fetching, finished = intake.accept, threading.Event(), []
    monkeypatch.setattr(intake, "accept", accept)
    with UpstreamIndex() as upstream, closing(Rig(tmp_path, upstream_url=upstream.url)) as rig:
        upstream.release("tiny", "1.5")
        sign_in(page, rig.url)
        page.get_by_role("button", name="New build").click()
        page.locator("[name=requirement]").fill("tiny")
        page.get_by_role("button", name="Start build").click()
        eventually(fetching.is_set, "the fetch")
        page.get_by_role("button", name="Cancel").click()
        eventually(lambda: finished, "the end of the fetch")
        assert rig.http.get("/api/v1/builds").json()["items"] == []

        page.get_by_role("button", name="New build").click()
        page.get_by_text("Options").click()
        page.locator("[name=test-command]").fill("pytest")
        for name, place, text in (
            ("absent", "#upload [role=alert]", "no project 'absent'"),
            ("Tiny", "h1", "tiny 1.5"),
        ):
            page.locator("[name=requirement]").fill(name)
            page.get_by_role("button", name="Start build").click()
            expect(page.locator(place)).to_contain_text(text)
        assert rig.get({"id": 1})["options"]["test-command"] == "pytest"
        page.close()
    assert "404" in console.pop()


def test_stage_rows_are_found_an_outage_passes_and_a_double_click_retries_once(rig, page, console):
    job = running_job(rig)
    job.stage("compile", X86[:1], ending="failed")
    job.print(["fine", "1 FAILED"])
    job.lease.fail()
    sign_in(page, rig.url)
    page.goto(f"{rig.url}/builds/1")
    page.get_by_placeholder("Find lines").fill("failed")
    expect(page.locator(".lines [data-id]")).to_have_text(
        ["failed", "1 FAILED", "Failed: it broke"]
    )
    expect(page.locator(".zone")).to_contain_text("Times are in")

    page.route("**/*", lambda route: route.abort())
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#problem")).to_contain_text("does not answer")
    page.unroute("**/*")
    expect(page.locator("#problem")).to_be_hidden()
    assert all("Failed to load resource" in error for error in console)
    console.clear()

    page.get_by_role("button", name="Retry").dblclick(delay=50)
    page.wait_for_url("**/builds/2")
    assert len(rig.http.get("/api/v1/builds").json()["items"]) == 2


def test_a_hash_is_copied_whole_and_a_refused_reason_is_kept(rig, page, console):
    wheel = rig.publish()
    sign_in(page, rig.url)
    page.goto(f"{rig.url}/projects/tiny")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy the SHA-256").click()
    # The button's "Copied" may be gone at once, since the page's first update restores its label.
    eventually(
        lambda: page.evaluate("navigator.clipboard.readText()") == wheel["sha256"], "the copy", 60
    )

    page.get_by_role("button", name="Yank version").click()
    page.get_by_label("Reason").fill("x" * 501)
    page.keyboard.press("Enter")
    expect(page.locator("#question [role=alert]")).to_contain_text("Shorten it")
    expect(page.get_by_label("Reason")).to_have_value("x" * 501)
    page.get_by_label("Reason").fill("wrong\tsums")
    page.keyboard.press("Enter")
    expect(page.locator(".files")).to_contain_text("Yanked wrong sums")
    assert "400" in console.pop()

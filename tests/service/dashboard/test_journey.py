"""A user's way through the dashboard, against a real service, worker and compiler."""

import base64
import hashlib
import shutil
from pathlib import Path

from playwright.sync_api import expect

from allwheel._cpu.levels import this_cpu
from support.dashboard_scenes import MARKUP, sign_in
from support.farm import LiveFarm, end
from support.farm_projects import Gate, quick_project
from support.farm_servers import eventually

_TRANSFER = """([name, content]) => {
  const transfer = new DataTransfer();
  transfer.items.add(
      new File([Uint8Array.from(atob(content), (each) => each.charCodeAt(0))], name));
  return transfer;
}"""


def packed(project):
    return Path(shutil.make_archive(project, "gztar", project))


def drop(page, name, archive):
    transfer = page.evaluate_handle(
        _TRANSFER, [name, base64.b64encode(archive.read_bytes()).decode()]
    )
    for event in ("dragover", "drop"):
        page.dispatch_event("main", event, {"dataTransfer": transfer})


def start_build(page, level):
    page.get_by_text("Options").click()
    page.locator("[name=levels]").fill(level)
    page.locator("[name=emulated-tests]").select_option("Off")
    page.get_by_role("button", name="Start build").click()


def confirm(page, action):
    page.get_by_role("button", name=action, exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name=action).click()


def test_from_signing_in_to_a_yank(tmp_path, page):
    gate, level = Gate(tmp_path / "gate"), this_cpu().levels[0].name
    during_build = f"print({MARKUP!r}, flush=True)\n{gate.code}\nprint('past the gate')"
    archive = packed(quick_project(tmp_path / "journey", "journey", during_build=during_build))
    state, cell, log = (
        page.locator("#build-state"),
        page.locator("a.cell"),
        page.locator("#log .lines"),
    )

    with LiveFarm(tmp_path / "farm", private=1) as farm:
        sign_in(page, farm.url, farm.token)
        drop(page, f"{MARKUP}.tar.gz", archive)
        expect(page.locator(".drop")).to_contain_text(MARKUP)
        start_build(page, level)
        expect(page.locator("#summary")).to_contain_text(f"From {MARKUP}.tar.gz")
        expect(cell).to_contain_text("Compiling")
        expect(log).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0

        confirm(page, "Cancel build")
        expect(state).to_have_text("Cancelled")
        expect(cell).to_contain_text("Stopped")

        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#summary")).to_contain_text("Retry of #1")
        expect(log).to_contain_text(MARKUP)
        expect(cell).to_contain_text("Compiling")
        page.evaluate("window.neverReloaded = true")
        eventually(lambda: len(gate.arrivals()) == 2)
        gate.open()
        expect(state).to_have_text("Succeeded")
        expect(log).to_contain_text("past the gate")
        expect(cell).to_contain_text("Imported")
        expect(page.locator("#flags")).to_contain_text("-ffp-contract=off")
        assert page.evaluate("window.neverReloaded")

        [wheel] = farm.client.build("2").wheels
        with page.expect_download() as download:
            page.get_by_role("link", name=wheel.filename).click()
        assert download.value.suggested_filename == wheel.filename
        assert hashlib.sha256(download.value.path().read_bytes()).hexdigest() == wheel.sha256

        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy the pip command").click()
        expect(page.get_by_text("Copied")).to_have_count(1)
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.startswith("pip install ")
        assert copied.endswith(f" {farm.url}/builds/2/links journey==1.0")

        page.get_by_role("link", name="All its files").click()
        page.get_by_role("button", name="Yank", exact=True).click()
        page.get_by_label("Reason").fill("too slow")
        page.keyboard.press("Enter")
        expect(page.locator(".files")).to_contain_text("Yanked too slow")
        assert 'data-yanked="too slow"' in farm.http.get("/simple/journey/").text
        page.get_by_role("button", name="Undo yank").click()
        expect(page.locator(".files")).not_to_contain_text("Yanked")

        page.get_by_role("link", name="Builds", exact=True).click()
        page.get_by_role("button", name="New build").click()
        broken = packed(quick_project(tmp_path / "broken", "broken", code="int x = undeclared;"))
        page.locator("[name=source]").set_input_files(broken)
        start_build(page, level)
        expect(page.locator("#failure h2")).to_contain_text(f"Compile failed on {level}")
        expect(page.locator("#failure mark")).to_contain_text("undeclared")

        # An open stream does not hold up the service's end.
        with farm.http.stream("GET", "/workers", headers={"Accept": "text/event-stream"}) as stream:
            end(farm.service)
            assert stream.read().startswith(b"retry:")
        assert "Traceback" not in (farm.folder / "service.log").read_text()

"""What the pages do in a browser, with played workers."""

import socket
import threading
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect

from support.dashboard_scenes import X86, running_job, sign_in
from support.farm_rig import source

_IDS = "[...document.querySelectorAll('.lines [data-id]')].map((row) => Number(row.dataset.id))"
_SET_HIDDEN = """(value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@contextmanager
def relay(url):
    """Yields another address of the service, and a function that cuts every connection made through
    it.
    """
    listener, ends = socket.create_server(("127.0.0.1", 0)), []

    def copy(origin, destination):
        with suppress(OSError):
            while data := origin.recv(2**16):
                destination.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                pair = (
                    listener.accept()[0],
                    socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))),
                )
                ends.extend(pair)
                for direction in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=direction, daemon=True).start()

    def cut():
        while ends:
            with ends.pop() as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    accepting = threading.Thread(target=accept, daemon=True)
    accepting.start()
    with listener:
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", cut
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()
            cut()


def test_the_log_resumes_with_no_line_lost_or_doubled(rig, page, console):
    job = running_job(rig)
    log = page.locator(".lines")
    with relay(rig.url) as (url, cut):
        page.goto(f"{url}/builds/1")
        job.print(["one"])
        expect(log).to_contain_text("one")
        cut()
        job.print(["two", "three"])
        expect(log).to_contain_text("three")

        # A proxy's refusal ends an EventSource for good.
        page.route("**/builds/1?*", lambda route: route.fulfill(status=502))
        cut()
        expect(page.get_by_text("The connection was lost")).to_be_visible()
        with page.expect_response(lambda response: response.status == 502):
            job.print(["four"])
        page.unroute("**/builds/1?*")
        expect(log).to_contain_text("four")
        expect(page.get_by_text("The connection was lost")).to_be_hidden()

        # A hidden tab closes its stream.
        with page.expect_event("requestfailed"):
            page.evaluate(_SET_HIDDEN, True)
        job.print(["five"])
        page.evaluate(_SET_HIDDEN, False)
        expect(log).to_contain_text("five")
        assert page.evaluate(_IDS) == [1, 2, 3, 4, 5, 6]
        page.close()
    assert all("Failed to load resource" in error for error in console)
    console.clear()


@pytest.mark.full
def test_a_log_of_100_000_lines_can_be_followed_searched_and_entered(rig, page):
    job = running_job(rig)
    job.stage("compile", X86[:2], ending=None)
    job.print(["a.c:7:1: error: the needle"], X86[1])
    job.print([f"cc -O2 -c src/file{number}.c" for number in range(99_995)], X86[0])
    page.goto(f"{rig.url}/builds/1")
    count, marked = page.locator(".count"), page.locator(".marked")
    expect(count).to_have_text("2,000 lines.")
    # Each look-up goes through all the page's elements, so these are made while there are few.
    panel, follow = (
        page.locator("#log").element_handle(),
        page.get_by_label("Follow").element_handle(),
    )
    job.print(["the last line " * 40], X86[0])
    expect(page.locator("[data-id='100000']")).to_be_in_viewport()

    page.get_by_placeholder("Find lines").fill("NEEDLE")
    expect(count).to_contain_text("1 of 100,000 lines")
    page.locator(".lines .error").click()
    expect(count).to_have_text("100,000 lines.")
    expect(marked).to_be_in_viewport()

    # New lines leave the reader in place, until they ask to follow again.
    job.lease.fail("the project's build exited with status 1.", stage="compile", level=X86[1])
    page.locator("#failure").wait_for()
    panel.scroll_into_view_if_needed()
    expect(marked).to_be_in_viewport()
    assert not follow.is_checked()
    follow.check()
    expect(page.locator("[data-id='100001']")).to_be_in_viewport()

    page.locator(f"a.cell[data-level={X86[1]}]").click()
    expect(count).to_contain_text("2 of 100,001 lines")
    expect(page.locator("#failure mark")).to_have_text("a.c:7:1: error: the needle")


def test_a_link_leads_to_a_line_before_those_that_the_page_starts_with(rig, page):
    job = running_job(rig)
    job.stage("verify", X86[:1], ending=None)
    job.print([*["passed"] * 500, "E   assert 1 == 2", *["more"] * 2500], X86[0], "verify")
    job.lease.fail(
        "test-command exited with status 1.", stage="verify", level=X86[0], log_tail="more"
    )
    page.goto(f"{rig.url}/builds/1")
    page.get_by_role("link", name="Show it in the log").press("Enter")
    expect(page.locator(".marked")).to_have_text("E   assert 1 == 2")
    expect(page.locator(".marked")).to_be_in_viewport()


def test_the_list_changes_under_the_keyboard_and_keeps_its_focus(rig, page):
    job = running_job(rig, "first")
    page.goto(rig.url)
    link = page.get_by_role("link", name="#1 first")
    link.focus()
    rig.submit(source("second"))
    job.lease.succeed()
    expect(page.locator("#build-1")).to_contain_text("Succeeded")
    expect(page.locator("tbody tr").first).to_contain_text("#2 second")
    expect(link).to_be_focused()

    page.get_by_label("State").select_option("Queued")
    page.get_by_role("button", name="Filter").press("Enter")
    page.wait_for_url("**/?project=&state=queued")
    expect(page.locator("tbody tr")).to_have_count(1)


def test_an_upload_shows_its_progress_and_says_why_it_is_refused(rig, page, console):
    def send(content):
        page.locator("[name=source]").set_input_files(
            {"name": "a.tar.gz", "mimeType": "", "buffer": content}
        )
        page.get_by_role("button", name="Start build").click()

    token = rig.new_token("upload")
    sign_in(page, rig.url, token)
    page.get_by_role("button", name="New build").click()
    problem = page.locator("#upload [role=alert]")
    rig.configure(max_upload_bytes=20_000)
    send(b"x" * 30_000)
    expect(problem).to_contain_text("limit of 20,000 bytes")

    # While the test holds the database, the service has the file and cannot accept it.
    page.get_by_text("Options").click()
    page.locator("[name=python]").fill("3.11\n3.12\n")
    with rig.farm.database.writing():
        send(source())
        expect(page.locator("progress")).to_have_attribute("value", "1")
        expect(page.get_by_text("Sent. The farm is reading")).to_be_visible()
    expect(page.locator(".grid tbody tr")).to_have_count(2)

    page.get_by_role("button", name="Cancel build").click()
    page.keyboard.press("Escape")
    assert rig.get({"id": 1})["state"] == "queued"
    page.get_by_role("button", name="Cancel build").click()
    rig.http.delete("/api/v1/tokens/2").raise_for_status()
    page.get_by_role("dialog").get_by_role("button", name="Cancel build").click()
    expect(page.locator("#problem")).to_contain_text("your token was revoked")
    assert ["413" in console[0], "401" in console[1]] == [True, True]
    del console[:2]

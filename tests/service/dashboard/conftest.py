from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from support.dashboard_scenes import PATIENCE_MILLISECONDS
from support.farm_rig import Rig
from support.needs import need

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture
def rig(tmp_path):
    """Played workers do not say again that they are there."""
    with closing(Rig(tmp_path / "data", lease_seconds=3600)) as rig:
        yield rig


# Playwright keeps an event loop running in this thread, which other folders' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    program = need("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def console():
    """The browser's errors. A test that provokes some takes them out."""
    return []


@pytest.fixture
def page(browser, console):
    # Without motion, no spinner is drawn again and again in software.
    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and console.append(message.text))
    page.on("pageerror", lambda error: console.append(str(error)))
    yield page
    errors = list(console)
    context.close()
    assert not errors

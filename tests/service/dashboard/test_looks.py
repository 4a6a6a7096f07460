"""Every page, wide and narrow, light and dark. To look at them, set DASHBOARD_SCREENSHOTS to a folder."""

import itertools
import os
from pathlib import Path

from playwright.sync_api import expect

from support.dashboard_scenes import MARKUP, X86, fill_farm, sign_in

# The ratio of WCAG 2 between the colour of each text and the cards behind it. The worst one is returned.
_WORST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) => each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeValue?.trim());
  const texts = [...document.body.querySelectorAll("*")].filter((each) => hasText(each) && each.checkVisibility());
  return texts.map((each) => {
    const ratio = luminance([...behind(each), getComputedStyle(each).color]) / luminance(behind(each));
    return [Math.max(ratio, 1 / ratio), each.outerHTML.slice(0, 200)];
  }).sort((a, b) => a[0] - b[0])[0];
}"""


def inspect(page, name):
    folder = os.environ.get("DASHBOARD_SCREENSHOTS")
    # The width decides the layout and the scheme the colours, so for the checks two of the four are enough.
    pair = itertools.product if folder else zip
    for (size, width), scheme in pair({"wide": 1280, "narrow": 360}.items(), ("light", "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.screenshot(path=Path(folder, f"{name}-{size}-{scheme}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} overflows"
        contrast, element = page.evaluate(_WORST_CONTRAST)
        assert contrast >= 4.5, (name, scheme, element)
    assert page.locator("main img").count() == 0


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
            ["1.84× 1.73–1.95", "Left out: no faster", "Debug symbols", "1 warning", "compile 2 min 11 s", MARKUP],  # noqa: RUF001
        ),
        (
            "emulated",
            "/builds/1?job=1",
            ["Under emulation", "no real aarch64 CPU ran this wheel", "Set benchmark-command"],
        ),
        ("failed", "/builds/2", [f"Compile failed on {X86[2]}", "The project's build exited with status 1."]),
        ("cancelled", "/builds/3", [f"{MARKUP}.tar.gz #3", "Cancelled by first admin."]),
        ("running", "/builds/4", ["Testing", "Waits for the job for Python 3.11", "test_count[39] PASSED"]),
        ("projects", "/projects", ["2.1.0 3 versions, 5 files"]),
        ("project", "/projects/fastdist", ["fastdist==2.1.0", f"Yanked Wrong sums on odd sizes {MARKUP}"]),
        ("workers", "/workers", ["#4 bitset", "Emulates aarch64_v8", "Offline", f"{X86[4]} 3 queued 1 running"]),
        ("group", "/groups/1", ["2 failed, 2 succeeded, 24 skipped", "slower than the published wheel", MARKUP]),
        ("builds", "/", ["murmur 5.2 Waits for a worker", MARKUP]),
    ]:
        page.goto(rig.url + path)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        inspect(page, name)

    page.get_by_role("button", name="New build").click()
    inspect(page, "upload")
    page.get_by_text("Options").click()
    inspect(page, "upload-options")
    page.goto(f"{rig.url}/projects/fastdist")
    page.get_by_role("button", name="Yank").first.click()
    inspect(page, "yank")
    page.goto(f"{rig.url}/builds/4")
    rig.http.post("/api/v1/builds/4/cancel").raise_for_status()
    page.get_by_role("button", name="Change options").click()
    inspect(page, "resubmit")

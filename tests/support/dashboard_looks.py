"""Checks a page wide and narrow, light and dark."""

import itertools
import os
from contextlib import contextmanager
from pathlib import Path

# The ratio of WCAG 2 between the colour of each text and the cards behind it. The worst one is
# returned.
_WORST_CONTRAST = """(selector) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
        .map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) =>
      each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeValue?.trim());
  const texts = [...document.body.querySelectorAll(selector)]
      .filter((each) => hasText(each) && each.checkVisibility());
  return texts.map((each) => {
    const ratio = luminance([...behind(each), getComputedStyle(each).color])
        / luminance(behind(each));
    return [Math.max(ratio, 1 / ratio), each.outerHTML.slice(0, 200)];
  }).sort((a, b) => a[0] - b[0])[0];
}"""

_OUTSIDE_THE_MARGINS = """() => [...document.querySelectorAll("main :is(a, button, .badge)")]
  .filter((each) => each.checkVisibility() && !each.closest("dialog, .scrolls"))
  .filter((each) => {
    const holder = each.closest(".card, main");
    const edge = holder.getBoundingClientRect().right
        - parseFloat(getComputedStyle(holder).paddingRight);
    return each.getBoundingClientRect().right > edge + 1;
  }).map((each) => each.outerHTML)"""
_BUTTONS = "button, .button"
_BUTTON_STATES = (["hover"], ["focus", "focus-visible"], ["hover", "active"])


@contextmanager
def _buttons_in(page, states):
    """Puts every button in these states at once, which one pointer cannot."""
    tools = page.context.new_cdp_session(page)
    document = tools.send("DOM.getDocument")["root"]["nodeId"]
    tools.send("CSS.enable")
    found = tools.send("DOM.querySelectorAll", {"nodeId": document, "selector": _BUTTONS})
    for button in found["nodeIds"]:
        tools.send("CSS.forcePseudoState", {"nodeId": button, "forcedPseudoClasses": states})
    yield
    tools.detach()


def inspect_buttons(page):
    """Checks the contrast of the page's buttons in each state, enabled and disabled."""
    buttons = page.locator(_BUTTONS)
    for states in _BUTTON_STATES:
        with _buttons_in(page, states):
            for scheme, is_off in itertools.product(("light", "dark"), (True, False)):
                page.emulate_media(color_scheme=scheme)
                buttons.evaluate_all("(all, off) => all.forEach((b) => b.disabled = off)", is_off)
                contrast, element = page.evaluate(_WORST_CONTRAST, _BUTTONS)
                assert contrast >= 4.5, (states, scheme, element)


def inspect(page, name):
    folder = os.environ.get("DASHBOARD_SCREENSHOTS")
    # The width decides the layout and the scheme the colours, so for the checks two of the four are
    # enough.
    pair = itertools.product if folder else zip
    for (size, width), scheme in pair({"wide": 1280, "narrow": 360}.items(), ("light", "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder:
            for suffix, states in {"": [], "-pointer": ["hover"]}.items():
                with _buttons_in(page, states):
                    path = Path(folder, f"{name}-{size}-{scheme}{suffix}.png")
                    page.screenshot(path=path, full_page=True)
        assert not page.evaluate(_OUTSIDE_THE_MARGINS), name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} overflows"
        contrast, element = page.evaluate(_WORST_CONTRAST, "*")
        assert contrast >= 4.5, (name, scheme, element)
    assert page.locator("main img").count() == 0

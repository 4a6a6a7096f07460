"""Checks a page wide and narrow, light and dark."""

import itertools
import os
from pathlib import Path

# The ratio of WCAG 2 between the colour of each text and the cards behind it. The worst one is
# returned.
_WORST_CONTRAST = """() => {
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
  const texts = [...document.body.querySelectorAll("*")]
      .filter((each) => hasText(each) && each.checkVisibility());
  return texts.map((each) => {
    const ratio = luminance([...behind(each), getComputedStyle(each).color])
        / luminance(behind(each));
    return [Math.max(ratio, 1 / ratio), each.outerHTML.slice(0, 200)];
  }).sort((a, b) => a[0] - b[0])[0];
}"""


def inspect(page, name):
    folder = os.environ.get("DASHBOARD_SCREENSHOTS")
    # The width decides the layout and the scheme the colours, so for the checks two of the four are
    # enough.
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

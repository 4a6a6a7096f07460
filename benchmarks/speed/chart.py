"""Draws the README's chart from the tables in docs/measurements.md."""

import re

from benchmarks.speed.page import PAGE
from benchmarks.speed.wheels import COMPILE_TIME, NUMERIC

_BARS = {"by default": "#2f7ed8", "with tuning": "#1a9e6e"}
_LEFT, _LONGEST, _ROW = 170, 440, 28


def rows_of(section):
    """The section's table, as each first cell's row."""
    text = re.search(f"(?s)<!-- {section} -->(.*?)<!-- end -->", PAGE.read_text())[1]
    head, *rows = (line[2:-2].split(" | ") for line in text.splitlines() if line[:2] == "| ")
    return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def gains_by_kind():
    """Each package's gains over its published wheel, or with none, over a baseline build."""
    gains = {}
    for name, row in rows_of("speed").items():
        top_level = [column for column in row if column.startswith("v")][-1]
        gains[name] = [float(row[top_level]) / float(row["published"].replace("none", "1"))]
    vector = [name for name in gains if name not in NUMERIC]
    everyday = {name: row for name, row in rows_of("tune").items() if row["Against"] == "published"}
    for name, row in (rows_of("published") | everyday).items():
        cells = filter(None, map(row.get, ("Defaults", "`tune`")))
        gains[name] = [float(cell.split()[0]) for cell in cells]
    kinds = {
        "Bit operations and vector code": [*vector, *COMPILE_TIME],
        "Numeric, in plain loops": NUMERIC,
        "Parsers, serialisers and containers": everyday,
    }
    return {kind: {name: gains[name] for name in names} for kind, names in kinds.items()}


def chart(kinds):
    scale = _LONGEST / max(max(each) for gains in kinds.values() for each in gains.values())
    parts, top = [], 34
    for place, (label, colour) in enumerate(_BARS.items()):
        left = _LEFT + 130 * place
        parts.append(f'<rect x="{left}" y="10" width="11" height="11" fill="{colour}"/>')
        parts.append(f'<text x="{left + 16}" y="20">{label}</text>')
    for kind, gains in kinds.items():
        parts.append(f'<text x="10" y="{top + 12}" font-weight="bold">{kind}</text>')
        top += 20
        for name, each in gains.items():
            parts.append(f'<text x="{_LEFT - 8}" y="{top + 14}" text-anchor="end">{name}</text>')
            for place, (gain, colour) in enumerate(zip(each, _BARS.values(), strict=False)):
                y, width = top + 12 * place, round(gain * scale)
                parts.append(
                    f'<rect x="{_LEFT}" y="{y}" width="{width}" height="11" fill="{colour}"/>'
                )
                parts.append(f'<text x="{_LEFT + width + 5}" y="{y + 10}">{gain:.2f}</text>')
            top += _ROW
    one = round(_LEFT + scale)
    parts.append(f'<path d="M{one} 54V{top}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(f'<text x="{one}" y="{top + 14}" text-anchor="middle">as published = 1</text>')
    size = f'width="680" height="{top + 22}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (PAGE.parent / "images/speed.svg").write_text(chart(gains_by_kind()))

"""Rewrites the tables of docs/findings.md from the code: python tests/support/findings_reference.py"""

from pathlib import Path

from allwheel._model.findings import HOLDING, NOTING, REFUSING

PAGE = Path(__file__).parents[2] / "docs" / "findings.md"
MARK = "<!-- Generated from here on by tests/support/findings_reference.py -->\n"


def page():
    text = PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK
    for title, codes in (("refuse", REFUSING), ("hold", HOLDING), ("only note", NOTING)):
        text += f"\n## Findings that {title}\n\n| Code | Meaning |\n|---|---|\n"
        text += "".join(f"| `{code}` | {meaning} |\n" for code, meaning in codes.items())
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""The manual's links resolve, and its generated pages agree with the code."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_pages_that_other_files_mention_exist():
    folders = ("python", "service", "workers", "benchmarks", "examples")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    files = [*sources, *ROOT.glob("*.yml"), ROOT / "config/.gitignore"]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    mentioned = set(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert mentioned
    assert [page for page in mentioned if not (ROOT / page).exists()] == []


def test_the_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs/generate_reference.py"))["pages"]()
    committed = {page.name: page.read_text("utf-8") for page in ROOT.glob("docs/reference/*")}
    assert committed == generated, "run: make docs"

"""Checks the relative links and anchors of the README, the changelog and the pages under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read_without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """Return the anchor that GitHub generates for each heading of `page`."""
    headings = re.findall(r"^#+ (.*)", read_without_code_blocks(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_relative_links_resolve():
    broken_links = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_without_code_blocks(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append((page.name, link))
    assert broken_links == []


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []

"""Every link in the manual leads somewhere, and so does every mention of it in the code."""

import re

import pytest

from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken(links, origin):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = origin.parent / path if path else origin
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert not broken(re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)), page)


def test_the_code_names_only_pages_that_exist():
    folders = ("agent", "benchmarks", "config", "docker")
    kinds = {".py", ".js", ".toml", ".yaml", ""}
    files = (path for name in folders for path in (ROOT / name).rglob("*") if path.suffix in kinds)
    text = "\n".join(path.read_text("utf-8") for path in files if path.is_file())
    assert not broken(re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text), ROOT / "README.md")


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    assert not [page.name for page in PAGES[2:] if f"(docs/{page.name}" not in readme]

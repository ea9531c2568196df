"""The manual's links, flags and SQL. Its settings are loaded in tests/cli/test_config.py."""

import re

import pytest

from oddframe.cli.main import main
from tests.support.agents import query
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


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


@pytest.mark.parametrize("page", [PAGES[0], *PAGES[2:]], ids=lambda page: page.name)
def test_every_command_shown_exists_and_has_its_flags(page):
    for line in re.findall(r"^oddframe ([^#>\n]*)", "".join(blocks(page, "sh")), re.M):
        command, words = main, line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("-")} <= flags, line


def test_the_sql_shown_runs(db):
    (sql,) = blocks(ROOT / "docs/database.md", "sql")
    assert query(db, sql) == []

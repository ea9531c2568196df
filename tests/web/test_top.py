"""Filters and copies, in the API and the console."""

import dataclasses
import time

import pytest
from playwright.sync_api import expect

from oddframe.store import baselines
from tests.rules import timeline
from tests.support.rows import scored, source_ids, store

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def client(sqlite, serve):
    (form,) = source_ids(sqlite, "form")
    with sqlite.write() as connection:
        baselines.add(connection, "hash", b"", {}, timeline.reference("camera").model_dump(mode="json"), 0.0)
    outcome = scored(form, time.time() - 60, 9, digest=1, meta={"app.version": "4.1", "k": MARKUP})
    others = [scored(form, time.time() - 60, 5 - n, meta={"app.version": "4.2", "k": n}) for n in range(3)]
    copies = [
        dataclasses.replace(outcome, frame=dataclasses.replace(outcome.frame, item=n)) for n in range(7)
    ]
    store(sqlite, copies + others)
    return serve(sqlite)


def test_the_api_filters_by_any_stored_field_from_page_to_page(client):
    def listed(path):
        page = client.get(path).json()
        own = [(row["surprise"], row["copies"]) for row in page["items"]]
        return own + (listed(page["next"]) if page["next"] else [])

    assert listed("/api/top") == [(9, 7), (5, 1), (4, 1), (3, 1)]
    assert listed("/api/top?app.version=4.2&k=1") == [(5, 1), (4, 1), (3, 1)]
    assert listed("/api/top?app.version=4.2&where=k=1") == [(4, 1)]
    assert listed("/api/top?app.version=5") == []


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("sinse=1h", "did you mean since?"),
        ("app.verison=4.2", "did you mean app.version?"),
        ("lane=1", "/api/fields lists"),
        ("where=app.version", "write it like"),
        ("app.version=%00", "NUL"),
        ("&".join(["app.version=1"] * 51), "up to 50 values"),
    ],
)
def test_a_parameter_that_would_be_ignored_is_refused(client, query, said):
    answer = client.get(f"/api/top?{query}")
    assert answer.status_code == 422 and said in answer.json()["detail"]


def test_the_console_filters_and_counts_copies(client, visit):
    page = visit(client, "/top?app.version=4.2")
    expect(page.locator("a.tile")).to_have_count(3)
    page.get_by_role("link", name="app.version = 4.2").click()
    expect(page.locator("a.tile")).to_have_count(4)
    page.get_by_label("Field", exact=True).select_option("k")
    page.get_by_label("Value").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("a.tile")).to_have_count(1)
    expect(page.locator("a.tile")).to_contain_text("7 copies")
    expect(page.get_by_role("link", name=f"k = {MARKUP}")).to_be_visible()

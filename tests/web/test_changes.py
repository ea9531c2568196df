"""What changed, on an alert's page."""

import pytest
from playwright.sync_api import expect

from tests.changes.made_up import upload
from tests.rules.timeline import REJECTED, frames
from tests.web.fleet import FAULT, HOSTILE, film, judge
from tests.web.test_console import PHONE

CALM, TURNED = {"meta": {"app": "old"}}, {"size": (400, 300), "meta": {"app": HOSTILE[1]}}


def alert_of(client, kind="drift"):
    return next(each["id"] for each in client.get("/api/alerts").json()["items"] if each["kind"] == kind)


@pytest.mark.parametrize("options", [{}, PHONE])
def test_a_drifts_page_shows_before_and_after_and_saves_them(sqlite, serve, visit, options):
    upload(sqlite, [CALM] * 200 + [TURNED, TURNED, TURNED, CALM, TURNED, TURNED] * 25)
    client = serve(sqlite)
    page = visit(client, f"/alerts/{alert_of(client)}", **options)
    expect(page.locator(".findings")).to_contain_text("83% of frames are wider than")
    expect(page.locator(".findings")).to_contain_text(f"changed frames have app = {HOSTILE[1]}")
    expect(page.locator(".side").first.locator("img")).to_have_count(18)
    expect(page.locator(".measure h3")).to_have_text("Shapebehind the alert")
    expect(page.get_by_role("button", name="Really odd")).to_be_visible()
    assert page.evaluate("!window.ran && document.documentElement.scrollWidth <= innerWidth")
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save as HTML").click()
    assert "83% of frames are wider than" in saving.value.path().read_text("utf-8")
    shot = page.locator(".side a.changed").first
    expect(shot.locator("img")).to_have_js_property("naturalWidth", 320)
    shot.click()
    page.wait_for_url("**/frames/*")


def test_a_cameras_alert_is_explained_by_its_checks_and_one_of_bad_messages_is_refused(sqlite, serve):
    film(sqlite, "blurry", FAULT)
    film(sqlite, "broken", frames(20) + [REJECTED] * 20)
    judge(sqlite)
    client = serve(sqlite)
    found = client.get(f"/api/alerts/{alert_of(client)}/changes").json()
    assert found["kind"] == "camera"
    assert "camera's checks, against 0% before" in found["findings"][0]
    assert "have sharpness under" in found["findings"][1]
    for path in ("changes", "report"):
        refusal = client.get(f"/api/alerts/{alert_of(client, 'rejects')}/{path}")
        assert (refusal.status_code, "not about a change" in refusal.json()["detail"]) == (404, True)

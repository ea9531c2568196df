import csv

from playwright.sync_api import expect

from tests.web.fleet import FAULT, film, judge


def test_an_alerts_mark_spares_a_frames_own_and_is_undone_without_it(db, serve):
    ids = film(db, "blurry", FAULT)
    judge(db)
    client = serve(db)
    alert = f"/api/alerts/{client.get('/api/alerts').json()['items'][0]['id']}"

    def marked():
        return {row["frame"]: row["label"] for row in client.get("/api/marks?limit=1000").json()["items"]}

    client.post(f"/api/frames/{ids[120]}/mark", json={"label": "odd"}).raise_for_status()
    assert "No look" in client.post(f"{alert}/mark", json={"label": "fine"}).json()["caveat"]
    assert marked() == dict.fromkeys(ids[100:], "fine") | {ids[120]: "odd"}
    rows = csv.DictReader(client.get(f"{alert}/labels.csv").content.decode("utf-8-sig").splitlines())
    assert {int(row["frame"]): row["label"] for row in rows} == marked()
    assert client.post(f"{alert}/mark", json={"label": None}).json()["frames"] == 79
    assert marked() == {ids[120]: "odd"}
    assert client.post("/api/frames/99999/mark", json={"label": "odd"}).status_code == 404
    assert client.post(f"{alert}/mark", json={}).status_code == 422


def test_the_console_marks_a_frame_and_an_alert_and_gives_the_sheet(sqlite, serve, visit):
    ids = film(sqlite, "blurry", FAULT, pictured={5: True, 100: False})
    judge(sqlite)
    page = visit(serve(sqlite), f"/frames/{ids[170]}")
    for _ in ("frame", "alert"):
        page.get_by_role("button", name="Really odd").click()
        expect(page.locator(".notice", has_text="Marked really odd")).to_be_visible()
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_role("button", name="Fine", exact=True)).to_be_visible()
        if "/frames/" in page.url:
            page.locator("a.alert-row").click()
            expect(page.get_by_text("--export")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_bytes().splitlines()) == 81

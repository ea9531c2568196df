"""The console in Chromium."""

import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from oddframe.records import Progress
from oddframe.store import tables, watermarks
from oddframe.store.database import Database
from tests.rules import timeline
from tests.web.fleet import FAULT, HOSTILE, fill, film, judge

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def blurry(sqlite, serve):
    """A client of a server whose one source is alerting, and the address of the alert's page."""
    film(sqlite, "blurry", FAULT, pictured={5: True, 100: False})
    judge(sqlite)
    client = serve(sqlite)
    return client, f"/alerts/{client.get('/api/alerts').json()['items'][0]['id']}"


def title(page):
    return page.get_by_role("heading", level=1)


def test_a_newcomer_finds_the_demos_faulty_camera_its_frame_and_the_reason_in_three_clicks(
    demo_db, tmp_path, serve, visit
):
    copy = shutil.copy(demo_db.removeprefix("sqlite:///"), tmp_path)
    with Database(f"sqlite:///{copy}") as db:
        page = visit(serve(db))
        page.locator("a.source-row", has_text="alerting").click()
        expect(title(page)).to_have_text("dock")
        page.locator("a.tile").first.click()
        expect(title(page)).to_have_text("blurred")
        expect(page.locator(".lead")).to_have_text(re.compile(r"Fine detail is \d+% of normal"))
        for picture in ("This frame", "Heat map", "A normal frame"):
            expect(page.get_by_alt_text(picture)).to_have_js_property("naturalWidth", 320)
        page.locator("a.alert-row").click()
        expect(title(page)).to_have_text("dock: blurred")
        expect(page.get_by_alt_text("During the alert")).to_have_js_property("naturalWidth", 320)


def test_an_alerts_link_opens_it_and_its_actions_take_effect(blurry, visit):
    client, alert = blurry
    page = visit(client, alert)
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".pill")).to_have_text("acknowledged")
    page.get_by_role("button", name="Mute…").click()
    page.get_by_role("button", name="For 2 hours").click()
    expect(page.get_by_text("Muted until")).to_be_visible()
    page.get_by_role("button", name="Accept as normal…").click()
    page.get_by_role("button", name="As well as").click()
    expect(page.get_by_text("Learning a new normal")).to_be_visible()
    assert client.get("/api/sources/1").json()["learning"] == "besides"
    for undo in ("Call off", "Unmute"):
        page.get_by_role("button", name=undo).click()
        expect(page.get_by_role("button", name=undo)).to_have_count(0)
    page.get_by_role("link", name="Alerts").click()
    expect(page.locator(".rule-row", has_text="drift").locator("[data-backtest]")).to_have_text("1")


def test_the_keyboard_alone_gets_around_and_a_refresh_keeps_the_focus(blurry, visit):
    page = visit(blurry[0])
    expect(title(page)).to_have_text("1 source needs a look")
    for key in "jj":
        page.keyboard.press(key)
    with page.expect_response("**/api/sources?*"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("a.source-row")).to_be_focused()
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("blurry")
    while not page.locator(".plot:focus").count():
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".cursor")).to_contain_text("peak 6.0")
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("blurred")
    expect(page.get_by_text("This one has no picture")).to_be_visible()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next item")
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    expect(title(page)).to_have_text("Oddest frames")


def test_filters_and_zoom_live_in_the_address(blurry, visit):
    page = visit(blurry[0], "/top")
    page.get_by_label("Source").select_option("blurry")
    page.get_by_role("link", name="S", exact=True).click()
    expect(page).to_have_url(re.compile(r"/top\?source=blurry&by=s$"))
    page.reload()
    expect(page.get_by_label("Source")).to_have_value("blurry")
    expect(page.locator(".choice[aria-current]")).to_have_text(["24h", "S"])
    page.goto("/sources/1")
    plot = page.locator(".plot")
    expect(plot.locator(".during")).to_have_text("blurred")
    plot.drag_to(plot, source_position={"x": 20, "y": 50}, target_position={"x": 300, "y": 50})
    expect(page).to_have_url(re.compile(r"since=.*&until="))
    expect(page.locator("a.tile", has_text="blurred")).to_have_count(0)
    page.go_back()
    expect(page.locator("a.tile", has_text="blurred")).to_have_count(1)


def test_hostile_names_stay_text_and_every_page_fits_a_phone(sqlite, serve, visit):
    ids = fill(sqlite)
    client = serve(sqlite)
    page = visit(client, **PHONE)

    def check(path, name):
        page.evaluate("path => import('/static/js/router.js').then((router) => router.navigate(path))", path)
        assert name in page.locator("main").text_content(), path
        assert page.evaluate("[window.ran, document.querySelector('main script, [src=x]')]") == [None, None]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    for name in (*HOSTILE[:2], HOSTILE[-1]):
        alert = client.get("/api/alerts", params={"source": name}).json()["items"][0]
        for path in (f"/sources/{alert['source_id']}", f"/alerts/{alert['id']}", f"/frames/{ids[name][-1]}"):
            check(path, name)
    for path in ("/", "/top", "/alerts"):
        check(path, HOSTILE[0])
    check(f"/frames/{ids['blurry'][100]}", "A normal frame")
    check(f"/frames/{ids['steady'][-1]}", "not an image")
    check(f"/sources/{len(ids) + 1}", "Learning what is normal")
    check("/top", "steady")
    page.get_by_label("Source").select_option(HOSTILE[4])
    expect(page.locator("a.tile", has_not_text=HOSTILE[4])).to_have_count(0)
    expect(page.locator("a.tile").first).to_be_visible()


def test_an_old_folder_without_pictures_still_shows_something(sqlite, serve, visit):
    film(sqlite, "folder", timeline.frames(40, pause=0), end=time.time() - 10**8, baseline="uploads")
    judge(sqlite)
    page = visit(serve(sqlite), "/top")
    expect(page.get_by_text("so this is all time")).to_be_visible()
    expect(page.locator("a.tile", has_text="No picture was kept")).to_have_count(24)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("a.tile")).to_have_count(16)
    page.goto("/sources/1")
    expect(page.get_by_text("Frames in order")).to_be_visible()
    page.locator("a.tile").first.click()
    expect(page.get_by_text("No picture of this frame")).to_be_visible()


def test_signed_out_empty_loading_missing_and_failing_each_have_their_view(sqlite, serve, visit):
    page = visit(serve(sqlite, "secret"), "/frames/7")
    for token, shown in (("wrong", "not this server's token"), ("secret", "There is no frame 7")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    assert page.evaluate("document.cookie") == "" and page.url.endswith("/frames/7")
    held = []
    page.route("**/api/sources?*", lambda route: held.append(route), times=1)
    page.get_by_role("link", name="Go to the sources").click()
    expect(page.get_by_label("Loading")).to_be_visible()
    held[0].continue_()
    expect(title(page)).to_have_text("No frames yet")
    with sqlite.write() as connection:
        tables.alerts.drop(connection)
    page.keyboard.press("1")
    expect(page.get_by_text("Not updated since")).to_be_visible()
    page.keyboard.press("2")
    expect(title(page)).to_have_text("Cannot load this page")
    with sqlite.write() as connection:
        tables.alerts.create(connection)
    expect(title(page)).to_have_text("No frames yet")
    page.get_by_role("button", name="Sign out").click()
    expect(title(page)).to_have_text("Sign in")


def test_a_stopped_agent_does_not_pass_for_a_quiet_night(sqlite, serve, visit):
    film(sqlite, "cam", FAULT[:5])
    page = visit(serve(sqlite))
    for age, headline in ((3600, "No agent is running"), (0, "No open alerts")):
        with sqlite.write() as connection:
            watermarks.advance(connection, [Progress("folder")], time.time() - age)
        page.reload()
        expect(title(page)).to_have_text(headline)


def test_a_silent_source_can_be_retired_from_its_alert(sqlite, serve, visit):
    film(sqlite, "gone", timeline.frames(200), end=time.time() - 3600)
    judge(sqlite)
    with sqlite.write() as connection:
        watermarks.advance(connection, [Progress("topic", time.time(), time.time())], time.time())
    judge(sqlite, last=False)
    client = serve(sqlite)
    page = visit(client)
    page.get_by_role("link", name="gone: silent").click()
    page.get_by_role("button", name="Retire…").click()
    page.get_by_role("button", name="Retire", exact=True).click()
    page.get_by_role("link", name="Open the source").click()
    expect(page.locator(".heading .pill")).to_have_text("retired")
    assert client.get("/api/sources").json()["items"] == []


def test_it_follows_dark_mode(blurry, visit):
    page = visit(blurry[0], color_scheme="light")
    lightness = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(lightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(lightness) < 50

"""The console in Chromium."""

import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from oddframe.config.rules import DEFAULTS
from oddframe.imaging.look import look_of
from oddframe.records import Progress
from oddframe.store import failures, looks, metadata, sources, tables, watermarks
from oddframe.store.database import Database
from tests.rules import timeline
from tests.support.baselines import camera_frames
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
        page.locator("a.source-row", has_text="alerting").filter(has_text="dock").click()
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
    expect(by_s := page.get_by_role("link", name="S", exact=True)).to_have_attribute(
        "href", re.compile("blurry")
    )
    by_s.click()
    expect(page).to_have_url(re.compile(r"/top\?source=blurry&by=s$"))
    page.reload()
    expect(page.get_by_label("Source")).to_have_value("blurry")
    expect(page.locator(".choice[aria-current]")).to_have_text(["24h", "S"])
    page.get_by_role("link", name="Pin").click()
    expect(page).to_have_url(re.compile(r"by=s&since=20.*&until=20"))
    page.locator("a.tile", has=page.locator(".rank", has_text=re.compile("^1$"))).click()
    page.get_by_role("link", name="See on the timeline").click()
    expect(page.locator(".marked")).to_have_text("This frame")
    page.goto("/no/such/page")
    expect(title(page)).to_have_text("Not found")
    page.goto("/sources/1")
    plot = page.locator(".plot")
    expect(plot.locator(".during")).to_have_text("blurred")
    plot.drag_to(plot, source_position={"x": 20, "y": 50}, target_position={"x": 300, "y": 50})
    expect(page).to_have_url(re.compile(r"since=.*&until="))
    expect(page.locator("a.tile", has_text="blurred")).to_have_count(0)
    page.go_back()
    expect(page.locator("a.tile", has_text="blurred")).to_have_count(1)


def test_hostile_names_stay_text_and_every_page_fits_a_phone(db, serve, visit):
    ids = fill(db)
    client = serve(db)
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
    for age, headline, state in ((3600, "No agent is running", "unwatched"), (0, "No open alerts", "normal")):
        with sqlite.write() as connection:
            watermarks.advance(connection, [Progress("folder")], time.time() - age)
        page.goto("/")
        expect(title(page)).to_have_text(headline)
        page.locator("a.source-row").click()
        expect(page.locator(".heading .pill")).to_have_text(state)
        expect(page.get_by_text("No agent has run")).to_have_count(int(age > 0))
    judge(sqlite, rules=[{"kind": rule.kind, "enabled": False} for rule in DEFAULTS])
    page.keyboard.press("1")
    expect(title(page)).to_have_text("Every rule is off")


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
    judge(sqlite, last=False)
    page.keyboard.press("3")
    expect(page.locator("a.alert-row .pill")).to_have_text("retired")


def test_a_failing_delivery_and_refused_settings_show_on_every_page(db, serve, visit):
    with db.write() as connection:
        failures.note(connection, "pager", "<b>HTTP 500", time.time())
        metadata.put(connection, metadata.REFUSED_SETTINGS, {"at": time.time(), "error": "no key `frams`"})
        metadata.put(connection, metadata.WITHOUT_FEATURES, {"form": "<i>no hub", "line": "no hub"})
    page = visit(serve(db), "/top")
    said = [re.compile("refused at .*`frams`"), re.compile("to pager has failed .*given up.*<b>HTTP 500")]
    said.insert(1, re.compile("form and 1 other source are judged by pixels alone.*<i>no hub"))
    expect(page.locator("#warnings p")).to_have_text(said)


def test_it_follows_dark_mode(blurry, visit):
    page = visit(blurry[0], color_scheme="light")
    lightness = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(lightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(lightness) < 50


def test_a_mouse_resting_on_the_chart_stops_no_refresh(sqlite, serve, visit):
    film(sqlite, "cam", FAULT[:100], end=time.time() - 8)
    judge(sqlite)
    page = visit(serve(sqlite))
    page.clock.install()
    page.goto("/sources/1")
    page.locator(".plot").hover()
    film(sqlite, "cam", FAULT[100:])
    judge(sqlite)
    page.clock.fast_forward(5000)
    expect(page.locator(".heading .pill")).to_have_text("alerting")
    expect(page.locator(".plot .during")).to_have_text("blurred")


def test_a_finger_reads_opens_and_zooms_a_timeline_and_opens_an_unreadable_frame(db, serve, visit):
    film(db, "cam", [*FAULT[:50], timeline.REJECTED, *FAULT[50:], *FAULT[100:]])
    judge(db)
    page = visit(serve(db), "/sources/1", **PHONE)
    plot, spot = page.locator(".plot"), {"x": 250, "y": 60}
    expect(page.get_by_text("1 unreadable frame in this window")).to_be_visible()
    plot.locator("a.rejected").tap()
    expect(title(page)).to_have_text("unreadable")
    page.go_back()
    plot.tap(position=spot)
    expect(page.locator(".cursor")).to_contain_text("peak 6.0")
    plot.tap(position=spot)
    expect(title(page)).to_have_text("blurred")
    page.go_back()
    plot.scroll_into_view_if_needed()
    touch, y = page.context.new_cdp_session(page), plot.bounding_box()["y"] + 60
    for kind, places in (("Start", [80]), ("Move", [130]), ("Move", [180]), ("End", [])):
        points = [{"x": x, "y": y} for x in places]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page).to_have_url(re.compile(r"since=.*&until="))


def test_the_filter_forgives_and_asks_nothing_and_every_alert_says_how_it_stands(sqlite, serve, visit):
    for name in ("Café", "rotterdam-gate-04", *(f"rotterdam-gate-1{n}" for n in range(6))):
        film(sqlite, name, FAULT[80:160])
    judge(sqlite)
    client = serve(sqlite)
    client.post("/api/sources/1/mute", json={"seconds": 600})
    client.post(f"/api/alerts/{client.get('/api/alerts').json()['items'][0]['id']}/acknowledge")
    page = visit(client, "/alerts")
    expect(page.locator("a.alert-row .pill")).to_have_text(["firing"] * 6 + ["acknowledged", "muted"])
    page.keyboard.press("1")
    expect(page.locator("a.source-row", has_text="blurred")).to_have_count(8)
    asked = []
    page.on("request", lambda request: "/api/sources?" in request.url and asked.append(request))
    for typed, found in (("cafe ", "Café"), ("Rotterdam 04", "rotterdam-gate-04")):
        page.get_by_label("Filter by name").clear()
        page.keyboard.type(typed)
        expect(page.locator("a.source-row bdi")).to_have_text([found])
    assert len(asked) < 3, "only the timer refreshes"


def test_a_look_can_be_removed_a_version_rolled_back_and_a_rule_read_whole(db, serve, visit):
    film(db, "cam", FAULT[:5], end=time.time() - 18, baseline="doubled")
    film(db, "cam", FAULT[5:])
    report = {"kind": "top_k", "cron": "0 8 1 1 *", "timezone": "Europe/Paris", "floor": 99}
    judge(db, rules=[{"kind": "drift", "ignore": ["colour", "cover"]}, report])
    content = look_of(camera_frames(1)[0]).to_bytes()
    with db.write() as connection:
        key = looks.Key(1, sources.numbered(connection, 1).memory)
        added = [{"time": 60.0 * n, "novelty": 1, "content": content} for n in range(10)]
        looks.save(connection, key, {"fixed_view": True, "state": b""}, added, ())
    client = serve(db)
    page = visit(client, "/sources/1")
    expect(page.get_by_alt_text("A look")).to_have_count(8)
    page.get_by_role("link", name="Show all").click()
    page.get_by_alt_text("A look").nth(9).click()
    expect(page.get_by_role("dialog").get_by_alt_text("A look")).to_have_js_property("naturalWidth", 128)
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_text("9 looks")).to_be_visible()
    assert client.get("/api/sources/1/looks").json()["items"][-1]["seen_at"] == "1970-01-01T00:01:00Z"
    page.locator("a.alert-card").click()
    expect(title(page)).to_have_text("cam: blurred")
    page.get_by_role("button", name="Roll back…").click()
    page.get_by_role("button", name="Roll back", exact=True).click()
    expect(page.get_by_text("Rolled back.")).to_be_visible()
    page.keyboard.press("3")
    for said in ("ignore: colour, cover", "in Europe/Paris · floor: 99"):
        expect(page.locator(".rule-row", has_text=said)).to_be_visible()

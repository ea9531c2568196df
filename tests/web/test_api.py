"""Reading, on both databases."""

import io
import time

import pytest
from PIL import Image

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change
from oddframe.detectors.camera.causes import NAMES
from tests.rules.timeline import BLACK, GARBLED, REJECTED, frames
from tests.web.fleet import FAULT, HOSTILE, film, judge


def every(client, path, **params):
    page = client.get(path, params=params).raise_for_status().json()
    items = page["items"]
    while page["next"]:
        page = client.get(page["next"]).raise_for_status().json()
        items += page["items"]
    return items


@pytest.mark.parametrize(
    ("path", "size", "params"),
    [
        ("/api/top", "k", {"since": "1h", "source": ["blurry", HOSTILE[4]]}),
        ("/api/top", "k", {"by": "s"}),
        ("/api/alerts", "limit", {}),
        ("/api/baselines", "limit", {}),
    ],
)
def test_pages_add_up_to_the_whole(fleet, path, size, params):
    client, _ = fleet
    whole = client.get(path, params=params | {size: 1000}).json()
    assert whole["next"] is None and len(whole["items"]) > 3
    assert every(client, path, **params, **{size: 3}) == whole["items"]


def test_scores_come_in_order_and_by_message(fleet):
    client, ids = fleet
    listed = every(client, "/api/scores", source="steady", limit=40)
    assert [row["frame"] for row in listed] == ids["steady"]
    assert (listed[-1]["status"], listed[-1]["error"], listed[-1]["s"]) == ("rejected", "not an image", None)
    assert every(client, "/api/scores", message_id=listed[7]["message_id"]) == [listed[7]]


def test_an_episode_is_one_row_of_top_with_its_reason(fleet):
    client, ids = fleet
    worst, *others = client.get("/api/top", params={"source": "blurry"}).json()["items"]
    assert (worst["reason"], worst["episode_frames"], worst["picture"]) == ("blurred", 80, ids["blurry"][100])
    assert others and all(row["surprise"] < 6 for row in others)


def test_sources_have_a_state_a_reason_and_a_trend(fleet):
    client, _ = fleet
    sources = {row["name"]: row for row in every(client, "/api/sources", limit=4)}
    assert set(sources) == {"blurry", "steady", "new", *HOSTILE}
    assert [sources[name]["state"] for name in ("blurry", "steady", "new")] == [
        "alerting",
        "normal",
        "warming up",
    ]
    blurry = sources["blurry"]
    assert blurry["trend"][0] < blurry["band"]["high"] < blurry["surprise"] == 6
    assert blurry["reasons"] == ["blurred"]


def test_a_frame_borrows_a_picture_only_from_its_own_episode(fleet):
    client, ids = fleet
    blurry = ids["blurry"]
    odd = client.get(f"/api/frames/{blurry[170]}").json()
    assert (odd["picture"]["frame"], odd["normal"]["frame"]) == (blurry[100], blurry[5])
    assert [alert["reason"] for alert in odd["alerts"]] == ["blurred"]
    assert odd["views"]["scene"]["s"] == pytest.approx(odd["nll"] - odd["complexity"])
    assert (odd["kafka_topic"], odd["kafka_partition"]) == ("frames", 2)
    calm = client.get(f"/api/frames/{blurry[99]}").json()
    assert (calm["odd"], calm["reason"], calm["alerts"]) == (False, "looks normal", [])
    assert (calm["picture"] or {}).get("frame") != blurry[100]


def test_pictures_are_served_and_their_absence_is_said(fleet):
    client, ids = fleet
    for kind, form in (("picture", "JPEG"), ("heat", "PNG")):
        answer = client.get(f"/api/frames/{ids['blurry'][100]}/{kind}")
        image = Image.open(io.BytesIO(answer.content))
        assert (image.format, image.size, answer.headers["content-type"]) == (
            form,
            (320, 240),
            Image.MIME[form],
        )
        assert client.get(f"/api/frames/{ids['blurry'][101]}/{kind}").status_code == 404


def test_a_hostile_name_selects_its_source_alone(fleet):
    client, _ = fleet
    for name in HOSTILE:
        for path in ("/api/top", "/api/scores", "/api/alerts", "/api/baselines"):
            assert {row["source"] for row in every(client, path, source=name)} == {name}


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/api/top?source=nobody", 404, "no source called 'nobody'"),
        ("/api/top?since=yesterday", 422, "since: 'yesterday' is neither a duration"),
        ("/api/top?k=1001", 422, "k: "),
        ("/api/alerts?source=%00", 422, "source: "),
        ("/api/nothing", 404, "no such route"),
        ("/api/looks/1/picture", 404, "no look 1"),
        ("/api/scores", 422, "give source or message_id"),
        ("/api/frames/999999", 404, "may have expired"),
        ("/api/frames/99999999999999999999", 422, "frame: "),
        ("/api/sources/99/timeline", 404, "no source number 99"),
    ],
)
def test_a_refusal_says_what_is_wrong(fleet, path, status, said):
    answer = fleet[0].get(path)
    assert answer.status_code == status and said in answer.json()["detail"]


def test_top_leaves_out_a_cameras_frames_until_they_have_an_episode_but_not_uploads(db, serve):
    def listed(**params):
        odd = (row for row in every(client, "/api/top", k=500, **params) if row["surprise"] == 6)
        return [row["source"] for row in odd for _ in range(row["copies"])]

    client = serve(db)
    for end in (time.time() - 8, time.time()):
        judge(db)
        film(db, "cam", FAULT[100:], end=end)
        film(db, "uploads", FAULT[100:102], end=end, baseline="uploads")
        assert listed().count("cam") <= 1
    assert sorted(listed()) == ["cam"] + ["uploads"] * 4
    assert listed(every_frame=True).count("cam") == 160


def test_a_frame_never_borrows_the_picture_of_something_else(db, serve):
    plan = FAULT + frames(30, surprise=9, **BLACK) + frames(5, surprise=0.1)
    ids = film(db, "cam", plan, pictured={100: False, 180: False, 210: False})
    judge(db)
    client = serve(db)
    for frame, picture in ((179, 100), (209, 180), (212, 210)):
        assert client.get(f"/api/frames/{ids[frame]}").json()["picture"]["frame"] == ids[picture]
    (alert,) = (each for each in every(client, "/api/alerts") if each["reason"] == "blurred")
    assert alert["picture"] == ids[100]


def test_a_frame_with_no_named_fault_borrows_any_odd_picture_but_not_the_other_way_round(sqlite, serve):
    client = serve(sqlite)
    for name, pictured, asked, lent in (("a", 9, 10, True), ("b", 10, 9, False)):
        ids = film(sqlite, name, FAULT[100:110] + frames(5, surprise=6), pictured={pictured: False})
        judge(sqlite)
        assert bool(client.get(f"/api/frames/{ids[asked]}").json()["picture"]) == lent


def test_an_alert_that_is_renamed_for_a_worse_fault_shows_that_one(sqlite, serve):
    plan = FAULT[:100] + frames(8, surprise=6, **GARBLED) + frames(40, surprise=9, **BLACK)
    ids = film(sqlite, "cam", plan, pictured={100: False, 108: False})
    judge(sqlite)
    (alert,) = every(serve(sqlite), "/api/alerts")
    assert (alert["reason"], alert["picture"]) == ("flat", ids[108])


def test_an_alert_and_its_frames_have_a_reason_before_there_is_a_score(sqlite, serve):
    covered = {"fault": 3, "cause": NAMES.index("covered"), "amount": 0.5}
    film(sqlite, "cam", frames(60, status="warming", channels=covered))
    judge(sqlite)
    client = serve(sqlite)
    (alert,) = every(client, "/api/alerts")
    frame = client.get(f"/api/frames/{alert['frames'][0]['frame']}").json()
    assert alert["reason"] == frame["reason"] == "partly covered"
    assert (alert["picture"], frame["surprise"], frame["odd"]) == (None, None, True)


def test_after_a_roll_back_what_passed_for_normal_is_not_shown_as_normal(db, serve):
    before = film(db, "cam", FAULT[:5], end=time.time() - 100, pictured={0: True})
    accepted = film(db, "cam", FAULT[:5], end=time.time() - 50, pictured={0: True}, baseline="doubled")
    client = serve(db)
    assert client.get("/api/sources/1").json()["picture"] == accepted[0]
    with db.write() as connection:
        change(connection, 1, lifecycle.roll_back)
    after = film(db, "cam", FAULT[100:105])
    assert client.get(f"/api/frames/{after[0]}").json()["normal"]["frame"] == before[0]
    assert client.get("/api/sources/1").json()["picture"] == before[0]


def test_unreadable_frames_are_counted_and_listed_newest_first(db, serve):
    ids = film(db, "cam", [REJECTED, {}, {}] * 8, fps=0.1)
    film(db, "broken", [REJECTED] * 3)
    judge(db)
    client = serve(db)
    listed = every(client, "/api/sources/1/rejects", limit=7)
    assert [row["frame"] for row in listed] == ids[::3][:0:-1]
    assert every(client, "/api/sources/1/rejects", since=listed[1]["event_time"]) == listed[:2]
    rows = [(row["name"], row["state"], row["rejected"]) for row in every(client, "/api/sources")]
    assert rows == [("broken", "unreadable", 3), ("cam", "normal", 8)]

import time

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change
from oddframe.config.rules import RULE, Silent, TopK
from oddframe.records import Progress
from oddframe.store import sources, watermarks
from oddframe.web.backtests import replay
from tests.support.agents import query
from tests.support.processes import wait_until
from tests.web.fleet import FAULT, film, judge


def test_a_muted_sources_alert_is_held_and_the_first_acknowledgement_stands(db, serve):
    film(db, "cam", FAULT[:5], end=time.time() - 18)
    client = serve(db)
    assert client.post("/api/sources/1/mute", json={"seconds": 600}).json()["muted_until"]
    film(db, "cam", FAULT[10:])
    judge(db)
    (alert,) = client.get("/api/alerts").json()["items"]
    assert alert["held"] and set(query(db, "SELECT receiver FROM outbox")) <= {("log",)}
    first, second = (client.post(f"/api/alerts/{alert['id']}/acknowledge").json() for _ in range(2))
    assert first["acknowledged_at"] and first == second and first["state"] == "firing"
    assert client.post("/api/sources/1/mute", json={"seconds": 0}).json()["muted_until"] is None


def test_accepting_can_be_called_off_and_rolled_back(db, serve):
    film(db, "cam", FAULT[:5])
    client = serve(db)
    assert client.post("/api/sources/1/roll-back").status_code == 409
    assert client.post("/api/sources/1/accept", json={"besides": True}).json()["learning"] == "besides"
    assert client.post("/api/sources/1/roll-back").json()["learning"] is None
    film(db, "other", FAULT[:5], baseline="doubled")
    with db.write() as connection:
        change(connection, 1, lifecycle.adopt, "doubled", origin="imported")
    assert client.post("/api/sources/1/roll-back").json()["baselines"] == ["camera"]


def test_a_second_or_late_click_changes_nothing(db, serve):
    film(db, "other", FAULT[:5], baseline="doubled")
    for baseline in ("camera", "doubled", "camera"):
        film(db, "cam", FAULT[:5], baseline=baseline)
    client = serve(db)

    def post(action, **body):
        return client.post(f"/api/sources/2/{action}", json=body)

    first = post("accept", besides=False, version=3).json()["attempt"]
    assert post("roll-back", version=3).status_code == 409
    assert [post("call-off", attempt=first).status_code for _ in range(2)] == [200, 409]
    assert post("accept", besides=False).json()["attempt"] == first + 1
    assert post("call-off", attempt=first).status_code == 409
    assert [post("call-off").status_code for _ in range(2)] == [200, 409]
    assert post("roll-back", version=3).json()["version"] == 2
    assert "at version 2, not 3" in post("roll-back", version=3).json()["detail"]
    assert post("accept", besides=False, version=3).status_code == 409
    assert client.get("/api/sources/2").json()["baselines"] == ["doubled"]


def test_a_new_rule_is_replayed_over_stored_frames_once(sqlite, serve):
    for name in ("a", "b"):
        film(sqlite, name, FAULT)
    judge(sqlite)
    client = serve(sqlite)
    assert client.get("/api/rules/backtest").json() == {"state": "running", "result": None}
    judge(sqlite, rules=[{"kind": "threshold", "name": "new", "above": 5, "frames": 20, "sources": ["a"]}])

    def finished():
        return (answer := client.get("/api/rules/backtest").json())["state"] != "running" and answer

    answer = wait_until(finished, every=0.2)
    would = answer["result"]["would_have_fired"]
    assert (would["new"], would["drift"], would["frozen"], answer["result"]["frames"]) == (
        1,
        2,
        0,
        2 * len(FAULT),
    )
    assert client.get("/api/rules/backtest").json() == answer
    fired = {rule["name"]: rule["fired_last_week"] for rule in client.get("/api/rules").json()["items"]}
    assert (fired["new"], fired["drift"]) == (0, 2)


def test_the_replay_counts_a_silence_that_lasts_and_no_report_that_is_not_due(sqlite):
    rules = [Silent(), TopK(name="often", every=600), TopK(name="yearly", every=366 * 86_400)]
    tables, ended = [RULE.dump_python(rule, mode="json") for rule in rules], time.time() // 600 * 600 - 3000
    film(sqlite, "gone", FAULT, end=ended - 1)
    for read_until, expected in ((ended - 1, 0), (time.time(), 1)):
        with sqlite.write() as connection:
            watermarks.advance(connection, [Progress("topic", read_until, read_until)], read_until)
        assert replay(sqlite.url, tables).would_have_fired == {
            "silent": expected,
            "often": expected,
            "yearly": 0,
        }


def test_an_automatic_refit_does_not_read_as_learning(sqlite, serve):
    film(sqlite, "cam", FAULT[:5])
    with sqlite.write() as connection:
        sources.update(connection, 1, learning="instead", origin="refitted", phase="fitting")
    assert serve(sqlite).get("/api/sources/1").json()["learning"] is None

import time
from email.utils import formatdate

import pytest
import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

from oddframe.notify.errors import BusyError, for_status
from oddframe.store import alerts, outbox, sources, tables
from tests.notify.office import Office, alert
from tests.support.agents import count
from tests.support.processes import wait_until
from tests.support.rows import source_ids
from tests.support.webhook import Webhook

LONG_AGO = time.time() - 4 * 86_400


def heard(webhook):
    return [(body["state"], each["id"]) for body in webhook.accepted for each in body["alerts"]]


def due(office, after):
    with office.db.write() as connection:
        return outbox.claim(connection, "webhook", time.time() + after)


@pytest.fixture
def office(db, webhook):
    return Office(
        db, receivers=[{"kind": "webhook", "url": webhook.url}], notify={"console_url": "http://console/"}
    )


def test_an_alert_is_announced_once_however_often_it_changes(office, webhook):
    for change in (alert(), alert(also=["flat"]), alert(resolved=True)):
        office.record(change)
        office.dispatcher.flush()
    assert [body["state"] for body in webhook.accepted] == ["firing", "resolved"]
    assert webhook.accepted[0]["alerts"][0]["url"] == "http://console/alerts/id-cam"
    assert count(office.db, "outbox") == 0


def test_sources_that_change_together_make_one_notification(office, webhook):
    for number in range(40):
        office.record(alert(f"cam-{number}"))
    office.dispatcher.flush()
    (body,) = webhook.accepted
    assert (body["title"], len(body["alerts"])) == ("[firing] 40 sources: blurred", 40)


def test_retries_keep_the_id_and_the_resolution_waits_for_the_firing(office, webhook):
    webhook.status = 503
    office.record(alert())
    office.dispatcher.flush()
    office.record(alert(resolved=True))
    office.dispatcher.flush()
    webhook.status = 200
    office.dispatcher.flush()
    assert [body["state"] for body in webhook.attempts] == ["firing"] * 3 + ["resolved"]
    assert {headers["Idempotency-Key"] for headers in webhook.request_headers[:3]} == {
        webhook.accepted[0]["id"]
    }


def test_a_receiver_that_hangs_holds_up_no_other(db, webhook):
    with Webhook() as hanging:
        hanging.answering.clear()
        hooks = [
            {"kind": "webhook", "name": name, "url": url}
            for name, url in (("a", hanging.url), ("b", webhook.url))
        ]
        office = Office(db, receivers=hooks, notify={"group_wait": 0})
        office.record(alert())
        office.dispatcher.dispatch()
        wait_until(lambda: webhook.accepted and hanging.attempts)
        assert not hanging.accepted
    office.dispatcher.close()


def test_a_receiver_that_hangs_is_timed_out_and_tried_again(db, webhook):
    office = Office(db, receivers=[{"kind": "webhook", "url": webhook.url, "timeout": "200ms"}])
    webhook.answering.clear()
    office.record(alert())
    office.dispatcher.flush()
    assert count(db, "outbox") == 1
    webhook.answering.set()
    office.dispatcher.flush()
    assert (count(db, "outbox"), len(webhook.alerts("firing"))) == (0, 1)


def test_a_rule_that_joins_brings_its_own_receivers(db, webhook):
    rules = [{"kind": "drift", "receivers": []}, {"kind": "flat", "receivers": ["webhook"]}]
    office = Office(db, receivers=[{"kind": "webhook", "url": webhook.url}], rules=rules)
    office.record(alert())
    office.dispatcher.flush()
    assert not webhook.accepted
    office.record(alert(also=["flat"]))
    office.dispatcher.flush()
    assert len(webhook.alerts("firing")) == 1


def test_a_muted_source_pages_only_for_what_outlasts_the_mute(office, webhook):
    with_mute = source_ids(office.db, "brief", "lasting")
    with office.db.write() as connection:
        for source in with_mute:
            sources.update(connection, source, muted_until=100.0)
    office.record(alert("brief"), alert("lasting"), now=10.0)
    office.record(alert("brief", resolved=True), now=20.0)
    office.dispatcher.flush()
    assert not webhook.accepted
    office.record(now=101.0)
    office.dispatcher.flush()
    assert [each["source"] for body in webhook.accepted for each in body["alerts"]] == ["lasting"]


def test_an_alert_that_was_sent_is_not_held_by_a_later_mute(office):
    (source,) = source_ids(office.db, "cam")
    office.record(alert("cam"), now=10.0)
    with office.db.write() as connection:
        sources.update(connection, source, muted_until=100.0)
    office.record(alert("cam"), now=20.0)
    with office.db.read() as connection:
        assert not alerts.held(connection)


def test_two_replicas_do_not_claim_one_notification(office):
    office.record(alert(), now=1.0)
    claims = []
    for now in (100.0, 101.0, 200.0):
        with office.db.write() as connection:
            claims.append(outbox.claim(connection, "webhook", now))
    assert claims[1] is None
    assert claims[0].id == claims[2].id


def test_after_an_outage_the_last_word_on_a_dark_camera_is_firing(office, webhook):
    webhook.status = 503
    for change in (alert(id="A"), alert(id="A", resolved=True), alert(id="B")):
        office.tell(change)
    assert office.failing()["webhook"][2:] == ("answered 503 Service Unavailable", 3)
    webhook.status = 200
    office.tell()
    assert heard(webhook) == [("firing", "A"), ("resolved", "A"), ("firing", "B")]
    assert not office.failing()


def test_each_source_is_heard_in_order_whatever_fails(db):
    steps = st.sampled_from(["a", "b", "c", "deliver", "fail", "wait"])

    @settings(max_examples=25)
    @given(st.lists(steps, min_size=15, max_size=40))
    def check(timeline):
        posted, got, now = [], [], 0.0
        with db.write() as connection:
            for number, step in enumerate([*timeline, "wait", *["deliver"] * len(timeline)]):
                if step == "wait":
                    now += 100
                elif len(step) == 1:
                    state = ("firing", "resolved")[sum(each["source"] == step for each in posted) % 2]
                    posted.append({"id": number, "source": step})
                    outbox.post(connection, "hook", state, posted[-1], now, wait=number % 2)
                elif entry := outbox.claim(connection, "hook", now):
                    if step == "fail":
                        outbox.postpone(connection, entry, now + 1, "down")
                    else:
                        got += entry.alerts
                        outbox.remove(connection, entry)
        assert sorted(got, key=lambda each: each["source"]) == sorted(posted, key=lambda each: each["source"])

    check()


def test_a_notification_that_crashes_its_receiver_holds_up_no_other_source(office, webhook):
    webhook.refuses = lambda body: "bad" in body["title"] and 500
    office.tell(alert("bad"))
    office.record(alert("good"))
    assert due(office, 0.5) is None
    with office.db.write() as connection:
        outbox.hurry(connection, time.time(), unsent=True)
    wait_until(lambda: office.dispatcher.dispatch() or webhook.accepted, 10)
    office.dispatcher.close()
    assert heard(webhook) == [("firing", "id-good")]


def test_a_receiver_that_missed_a_firing_gets_no_resolution_but_hears_of_what_is_still_open(office, webhook):
    webhook.status = 503
    office.record(alert("over"), now=LONG_AGO)
    office.record(alert("over", resolved=True), alert("open"), now=LONG_AGO + 1)
    office.tell()
    webhook.status = 200
    office.tell()
    assert heard(webhook) == [("firing", "id-over"), ("firing", "id-open"), ("resolved", "id-over")]

    webhook.status, webhook.accepted[:] = 503, []
    office.record(alert("missed"), now=LONG_AGO)
    office.tell(alert("missed", resolved=True))
    webhook.status = 200
    office.tell()
    assert (heard(webhook), count(office.db, "outbox")) == ([], 0)


@pytest.mark.parametrize(
    ("status", "soon", "later"), [(503, 1, 1), (429, 1, 1), (401, 0, 1), (302, 0, 1), (400, 0, 0)]
)
def test_passing_errors_are_retried_soon_and_lasting_ones_seldom_or_never(
    office, webhook, status, soon, later
):
    office.tell(alert())
    webhook.status = status
    office.tell(alert(resolved=True))
    assert (bool(due(office, 2)), bool(due(office, 301))) == (soon, later)
    assert str(status) in office.failing()["webhook"].error


def test_mended_settings_are_tried_at_once_and_a_removed_receiver_is_no_longer_failing(office, webhook):
    webhook.status = 401
    office.tell(alert())
    office.dispatcher.configure(office.settings)
    assert office.failing() and due(office, 0)
    assert not Office(office.db).failing()


def test_retry_after_holds_back_all_of_a_receivers_notifications(office, webhook):
    webhook.status, webhook.answer_headers = 429, {"Retry-After": "120"}
    office.tell(alert("a"))
    office.tell(alert("b"))
    assert (len(webhook.attempts), due(office, 110)) == (1, None)
    assert due(office, 121).alert_ids == ["id-a"]


def test_retry_after_may_be_a_date_and_is_bounded():
    assert for_status(503, "", formatdate(time.time() + 600, usegmt=True)).seconds == pytest.approx(
        600, abs=30
    )
    assert for_status(503, "", "9" * 400).seconds == 3600
    for nonsense in ("", "soon", "-1", "Fri, 31 Dec 99999 23:59:59 GMT", "Fri, 99 Dec 2030 99:99:99 GMT x"):
        error = for_status(503, "", nonsense)
        assert not isinstance(error, BusyError) or error.seconds <= 3600


def test_a_body_that_is_too_large_is_sent_in_parts(office, webhook):
    webhook.refuses = lambda body: len(body["alerts"]) > 5 and 413
    office.tell(*(alert(f"cam-{number}") for number in range(20)))
    assert (len(webhook.accepted), len(set(heard(webhook))), office.failing()) == (4, 20, {})


def test_a_muted_alert_reaches_the_log_once(office, webhook):
    with office.db.write() as connection:
        sources.register(connection, ["cam"], 0.0)
        connection.execute(tables.sources.update().values(muted_until=100.0))
    with structlog.testing.capture_logs() as logged:
        office.tell(alert(), now=10.0)
        assert ([line["event"] for line in logged], heard(webhook)) == (["alert firing"], [])
        office.tell(alert(also=["flat"]), now=20.0)
        office.tell(now=101.0)
    assert (len(logged), heard(webhook)) == (1, [("firing", "id-cam")])


@pytest.mark.parametrize(
    ("kind", "meanwhile", "rules", "ending", "word"),
    [
        ("drift", {"problem": None}, [], "repaired", "resolved"),
        ("drift", {"memory": 8}, [], "accepted", "accepted"),
        ("silent", {"memory": 8}, [], "repaired", "resolved"),
        ("drift", {"retired": True}, [], "retired", "retired"),
        (
            "drift",
            {"problem": None},
            [{"kind": "drift", "sources": ["!cam"]}],
            "rule removed",
            "rule removed",
        ),
    ],
)
def test_an_alert_says_how_it_ended(office, webhook, kind, meanwhile, rules, ending, word):
    (source,) = source_ids(office.db, "cam")
    with office.db.write() as connection:
        sources.update(connection, source, memory=7)
    office.tell(alert(rule=kind, kind=kind))
    with office.db.write() as connection:
        sources.update(connection, source, **meanwhile)
    later = Office(office.db, receivers=[{"kind": "webhook", "url": webhook.url}], rules=rules)
    later.tell(alert(rule=kind, kind=kind, resolved=True))
    body = webhook.accepted[-1]
    assert (body["state"], body["alerts"][0]["ending"]) == ("resolved", ending)
    assert body["title"] == f"[{word}] cam: blurred"
    assert ("Not repaired" in body["text"]) == (ending != "repaired")
    with office.db.read() as connection:
        assert alerts.get(connection, "id-cam").ending == ending

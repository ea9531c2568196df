import time

import pytest

from oddframe.config.settings import Settings
from oddframe.notify.dispatcher import Dispatcher
from oddframe.notify.router import Router
from oddframe.records import Alert
from oddframe.store import alerts, outbox, sources
from tests.support.agents import count
from tests.support.processes import wait_until
from tests.support.rows import source_ids
from tests.support.webhook import Webhook


def alert(source="cam", resolved=False, rule="drift", **more):
    return Alert(
        f"id-{source}",
        rule,
        "drift",
        source,
        1.0,
        "blurred",
        "Less detail.",
        resolved_at=2.0 if resolved else None,
        **more,
    )


class Office:
    def __init__(self, db, **tables):
        self.db, self.settings = db, Settings(**tables)
        self.dispatcher = Dispatcher(db, self.settings)

    def record(self, *changes, now=None):
        with self.db.write() as connection:
            router = Router(connection, self.settings, sources.every(connection), now or time.time())
            router.record(changes)
            router.release_held()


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

import json
import shutil
import subprocess
import time
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from kafka import KafkaConsumer

from tests.notify.office import HOSTILE, Office, alert
from tests.support.agents import query, toml
from tests.support.command import oddframe
from tests.support.needs import need
from tests.support.processes import free_port, listening, wait_until


@pytest.fixture
def db_url(tmp_path):
    return f"sqlite:///{tmp_path}/oddframe.db"


@pytest.fixture
def alertmanager(tmp_path, webhook):
    """A real one, which passes alerts on to `webhook`."""
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    need(program, "Alertmanager is not installed")
    route = {"receiver": "hook", "group_wait": "500ms", "group_interval": "500ms"}
    hook = {"name": "hook", "webhook_configs": [{"url": webhook.url}]}
    (tmp_path / "am.yml").write_text(json.dumps({"route": route, "receivers": [hook]}))
    port = free_port()
    flags = [f"--config.file={tmp_path}/am.yml", f"--storage.path={tmp_path}", "--cluster.listen-address="]
    with subprocess.Popen(
        [program, *flags, f"--web.listen-address=127.0.0.1:{port}"], stderr=subprocess.DEVNULL
    ) as server:
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"
        server.kill()


def test_alertmanager_holds_one_alert_from_firing_through_reminders_to_resolved(db, alertmanager):
    def active():
        return httpx.get(f"{alertmanager}/api/v2/alerts").json()

    office = Office(
        db, receivers=[{"kind": "alertmanager", "url": alertmanager, "labels": {"team": "vision"}}]
    )
    office.record(alert(HOSTILE))
    office.dispatcher.flush()
    (first,) = active()
    assert first["labels"].items() >= {"alertname": "drift", "source": HOSTILE, "team": "vision"}.items()

    office.record(alert(HOSTILE, rule="flat", also=["drift"]))
    time.sleep(1)
    office.dispatcher.remind()
    wait_until(lambda: active()[0]["endsAt"] > first["endsAt"])
    assert [each["fingerprint"] for each in active()] == [first["fingerprint"]]

    office.record(alert(HOSTILE, rule="flat", resolved=True))
    office.dispatcher.flush()
    wait_until(lambda: not active(), 10)


@pytest.mark.parametrize("ahead", [0.25, 3600, -3600])
def test_alertmanager_passes_on_a_firing_and_its_end_whatever_our_clock_says(
    db, alertmanager, webhook, monkeypatch, ahead
):
    monkeypatch.setattr("oddframe.notify.receivers.time", SimpleNamespace(time=lambda: time.time() + ahead))
    office = Office(db, receivers=[{"kind": "alertmanager", "url": alertmanager}])
    office.tell(alert(started_at=time.time() + ahead))
    wait_until(lambda: webhook.accepted, 20)
    office.tell(alert(started_at=time.time() + ahead, resolved=True))
    wait_until(lambda: len(webhook.accepted) > 1, 20)
    assert [body["status"] for body in webhook.accepted] == ["firing", "resolved"]


def test_the_test_alert_reaches_those_behind_alertmanager(tmp_path, alertmanager, webhook):
    config = toml(tmp_path / "c.toml", receivers=[{"kind": "alertmanager", "url": alertmanager}])
    assert "group_wait" in oddframe("test-alert", "--config", config).stdout
    (body,) = wait_until(lambda: webhook.accepted, 20)
    assert (body["status"], body["commonLabels"]["alertname"]) == ("firing", "test")


def test_a_topic_gets_the_notification_as_json(db, kafka, topic):
    office = Office(db, receivers=[{"kind": "kafka", "servers": kafka, "topic": topic}])
    office.record(alert(), alert(resolved=True))
    office.dispatcher.flush()
    with closing(KafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest")) as consumer:
        assert [json.loads(next(consumer).value)["state"] for _ in range(2)] == ["firing", "resolved"]


def test_a_url_that_ends_in_a_line_break_is_a_failed_delivery(db, webhook):
    office = Office(db, receivers=[{"kind": "webhook", "url": f"{webhook.url}\n"}])
    office.record(alert())
    office.dispatcher.flush()
    ((error,),) = query(db, "SELECT error FROM outbox")
    assert error == "its url cannot be sent over HTTP; look for a line break in it"


def test_the_test_alert_reports_each_receiver_and_keeps_urls_secret(tmp_path, webhook):
    hooks = [
        {"kind": "webhook", "name": "good", "url": webhook.url},
        {"kind": "webhook", "name": "down", "url": f"http://127.0.0.1:{free_port()}/hunter2"},
    ]
    done = oddframe(
        "test-alert", "--config", toml(tmp_path / "c.toml", receivers=hooks), "--format", "jsonl", check=False
    )
    delivered = {row["receiver"]: row["delivered"] for row in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, delivered) == (1, {"log": True, "good": True, "down": False})
    assert [body["state"] for body in webhook.accepted] == ["firing", "resolved"]
    assert "hunter2" not in done.stdout + done.stderr

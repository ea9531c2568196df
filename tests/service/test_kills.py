"""The agent as a process: killed, stopped and multiplied."""

import random
import signal
import sys
from contextlib import ExitStack

import pytest

from tests.support.agents import QUICK_REBALANCE, count, places, pngs, produce, query, toml
from tests.support.command import Running, oddframe, rows
from tests.support.data import ROOT, constant_images, image_set, noise_images
from tests.support.kafka import admin
from tests.support.processes import wait_until

GARBAGE = [b"", None, b"hello", b'{"image": 5}', b"\x89PNG\r\n\x1a\n and no more"]
STEPS = [
    ("oddframe.service.pipeline:Pipeline.finish", 2),  # polled, not scored
    ("oddframe.store.watermarks:advance", 3),  # written, not committed
    ("oddframe.inputs.kafka:KafkaStream.commit", 3),  # stored, offsets not committed
    ("oddframe.store.alerts:save", 1),  # an alert fires, not committed
    ("oddframe.store.outbox:remove", 1),  # delivered, not crossed off
]


@pytest.fixture
def config(tmp_path, kafka, topic, webhook, baseline_file):
    def write(url, **more):
        keys = {
            "kafka": kafka,
            "topic": topic,
            "db": url,
            "baseline": str(baseline_file),
            "workers": 1,
            "kafka_client": QUICK_REBALANCE,
            "batch": {"count": 64},
            "notify": {"group_wait": 0},
            "receivers": [{"kind": "webhook", "url": webhook.url}],
        }
        return toml(tmp_path / "oddframe.toml", **keys | more)

    return write


def test_kill_at_each_step_stores_once_and_alerts_once(db, db_url, config, kafka, topic, webhook, normal):
    odd = pngs([*constant_images(5), *noise_images(5)])
    sent = produce(kafka, topic, [*normal[:600], *odd, *GARBAGE, *normal[600:]])
    rules = [{"kind": "top_k", "k": 10, "by": "s", "cron": "0 0 29 2 *"}, {"kind": "drift", "enabled": False}]
    path = config(db_url, rules=rules)
    for target, call in STEPS:
        dying = [sys.executable, "-m", "tests.support.dying", target, str(call)]
        with Running("run", "--config", path, command=dying, cwd=ROOT) as agent:
            assert agent.wait() == -signal.SIGKILL
    # As the end of the dead agent's lease would.
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE outbox SET due_at = created_at")
    oddframe("run", "--config", path, "--until-idle")

    assert places(db) == sorted(sent)
    assert count(db, "frame_rejects") == len(GARBAGE)
    assert query(db, "SELECT sum(scored), sum(rejected) FROM hours") == [(1210, len(GARBAGE))]
    oddest = {row["kafka_offset"] for row in rows("top", "--db", db_url, "--by", "s")}
    assert oddest == {offset for _, offset in sent[600:610]}
    assert [alert["kind"] for alert in webhook.alerts("firing")] == ["bayes_factor"]
    assert [alert["kind"] for alert in webhook.alerts("resolved")] == ["bayes_factor"]
    assert [len(alert["frames"]) for alert in webhook.alerts("report")] == [10]
    assert sorted(alert["kind"] for alert in rows("alerts", "--db", db_url)) == ["bayes_factor", "top_k"]


def test_cifar_survives_kills_at_random(data, db, db_url, config, kafka, topic, webhook, cifar_baseline):
    odd = pngs([*constant_images(10), *noise_images(10)])
    values = [*pngs(image_set("cifar10_test")), *odd, *GARBAGE]
    random.Random(0).shuffle(values)
    sent = produce(kafka, topic, values, key=lambda index: b"cam-%d" % (index % 4))
    path = config(db_url, baseline=str(cifar_baseline), rules=[{"kind": "top_k", "every": "1h"}])
    for stored in (500, 1500, 2500):
        with Running("run", "--config", path):
            wait_until(lambda least=stored: count(db) >= least)
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE outbox SET due_at = created_at")
    oddframe("run", "--config", path, "--until-idle")

    assert places(db) == sorted(sent)
    oddest = rows("top", "--db", db_url, "--by", "s", "-k", len(odd))
    assert {(row["kafka_partition"], row["kafka_offset"]) for row in oddest} == {
        place for place, value in zip(sent, values, strict=True) if value in odd
    }
    assert "bayes_factor" in {alert["kind"] for alert in webhook.alerts("firing")}
    assert webhook.alerts("report")


@pytest.fixture(scope="session")
def cifar_baseline(data, tmp_path_factory):
    import numpy as np

    folder = tmp_path_factory.mktemp("cifar")
    np.save(folder / "train.npy", image_set("cifar10_train")[:3000])
    oddframe("fit", folder / "train.npy", "--out", folder / "cifar.baseline", "--time-budget", 25)
    return folder / "cifar.baseline"


def test_sigterm_commits_exactly_what_is_stored(lite, config, kafka, topic, normal):
    produce(kafka, topic, normal * 4)
    with Running("run", "--config", config(lite.url, group=topic)) as agent:
        wait_until(lambda: count(lite))
        for process in agent.family():
            process.terminate()
        assert agent.wait() == 0
    with admin(kafka) as client:
        offsets = client.list_group_offsets(topic)[topic]
    assert sum(offset.offset for offset in offsets.values()) == count(lite)
    assert count(lite, "frame_rejects") == 0


@pytest.mark.parametrize("key", [None, lambda index: b"cam-%d" % (index % 5)], ids=["unkeyed", "keyed"])
def test_replicas_that_start_together_join_and_die_store_and_alert_once(
    postgres, config, kafka, topic, webhook, normal, key
):
    from oddframe.store.database import Database

    path = config(url := postgres.new_database(), rules=[{"kind": "drift", "enabled": False}])
    with ExitStack() as stack:
        first, second = (stack.enter_context(Running("run", "--config", path)) for _ in range(2))
        wait_until(lambda: "reading" in first.log and "reading" in second.log)
        db = stack.enter_context(Database(url))
        sent = produce(kafka, topic, [*normal[:600], *pngs(noise_images(1))], key=key)
        wait_until(lambda: webhook.alerts("firing"))
        sent += produce(kafka, topic, normal, key=key)
        third = stack.enter_context(Running("run", "--config", path, "--until-idle"))
        first.kill()
        assert third.wait() == 0
        second.process.terminate()
        assert second.wait() == 0
        assert places(db) == sorted(sent)
        assert query(db, "SELECT sum(scored) FROM hours") == [(len(sent),)]
        assert count(db, "alerts") == len(webhook.alerts("firing")) == 1


def test_rules_reload_and_a_bad_file_keeps_the_old_ones(lite, config, kafka, topic, normal):
    with Running("run", "--config", config(lite.url)) as agent:
        wait_until(lambda: "reading" in agent.log and count(lite, "metadata") > 1)
        path = config(lite.url, rules=[{"kind": "threshold", "name": "any", "above": -1}])
        wait_until(lambda: "rules reloaded" in agent.log)
        path.write_text(path.read_text().replace('"above"', '"abvoe"'))
        wait_until(lambda: "abvoe: unknown key" in agent.log)
        produce(kafka, topic, normal[:5])
        assert wait_until(lambda: query(lite, "SELECT rule FROM alerts")) == [("any",)]

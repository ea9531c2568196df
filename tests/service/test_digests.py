"""Digests and stored fields, through an agent."""

import base64
import io
import json

from PIL import Image

from oddframe.api.backtests import replay_stored
from oddframe.config.rules import DEFAULTS
from oddframe.notify.notification import text
from oddframe.notify.picture import attachment
from oddframe.store import alerts, picture_search
from tests.support.agents import drain, pngs, produce
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.kafka import create_topic
from tests.support.webhook import Webhook


def messages(source, images, versions):
    return [
        json.dumps(
            {
                "image": base64.b64encode(image).decode(),
                "source": source,
                "id": f"{source}-{number}",
                "app": {"version": version},
                "email": "private",
                "time": "not a time",
            }
        ).encode()
        for number, (image, version) in enumerate(zip(pngs(images), versions, strict=True))
    ]


def test_each_source_gets_a_digest_whose_entries_say_what_they_are(db, kafka):
    topic, images = create_topic(kafka, partitions=1), normal_images(400, seed=5)
    images[[7, 150, 290]] = 0
    produce(
        kafka, topic, messages("a", images[:300], ["4.1"] * 300) + messages("b", images[300:], ["4.2"] * 100)
    )
    with Webhook() as hook:
        drain(
            db,
            (kafka, topic),
            tiny_baseline(),
            envelope={"meta": ["app.version"]},
            # More than are kept for `top`.
            rules=[{"kind": "top_k", "every": "300d", "k": 60, "per_source": True}],
            receivers=[{"kind": "webhook", "name": "hook", "url": hook.url}],
            notify={"console_url": "http://console.test"},
        )
    digests = {each["source"]: each for each in hook.alerts("report")}
    assert {name: {entry["source"] for entry in each["frames"]} for name, each in digests.items()} == {
        "a": {"a"},
        "b": {"b"},
    }
    (black,) = [entry for entry in digests["a"]["frames"] if entry["reason"] == "flat"]
    assert black.keys() >= {"frame_id", "source", "event_time", "surprise", "s", "url"}
    assert (black["message_id"], black["copies"], black["meta"]) == ("a-7", 3, {"app.version": "4.1"})
    assert black["picture_url"] == f"http://console.test/api/frames/{black['frame_id']}/picture"
    assert "private" not in json.dumps(hook.accepted)

    lines = text([digests["a"]]).splitlines()
    assert len(lines) == 61
    assert sum("3 copies, id a-7, app.version = 4.1 http" in line for line in lines) == 1
    assert text([digests["a"]], lambda body: body.count("\n") <= 3).splitlines() == lines[:4]

    listed = {entry["frame_id"] for each in digests.values() for entry in each["frames"]}
    with db.read() as connection:
        assert len(picture_search.having(connection, listed)) == 120
        sheet = attachment(connection, [alerts.get(connection, digests["a"]["id"]).alert])
    assert Image.open(io.BytesIO(sheet)).size == (5 * 324, 12 * 264)


def test_a_fault_of_one_version_is_the_same_live_and_in_a_backtest(db, kafka):
    topic, images = create_topic(kafka, partitions=1), normal_images(500, seed=6)
    images[350::5] = images[350::5] * 0.6
    produce(kafka, topic, messages("form", images, ["4.2", *["4.1"] * 4] * 100))
    drain(db, (kafka, topic), tiny_baseline(), envelope={"meta": ["app.version"]})
    with db.read() as connection:
        (live,) = (each.alert for each in alerts.listing(connection))
    (replayed,) = replay_stored(db.url, DEFAULTS, "form", None, None)
    assert (live.reason, live.evidence, live.started_at) == ("darker", replayed.evidence, replayed.started_at)
    assert "of the odd frames have app.version = 4.2, against " in live.evidence

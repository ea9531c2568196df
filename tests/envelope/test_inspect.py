import time
import tomllib
import uuid
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from kafka import KafkaProducer

from oddframe.cli.main import main
from tests.support.kafka import admin
from tests.support.messages import OTHER_PNG, PIXELS, PNG, b64, message, only, serving


def inspect(*arguments, status=0):
    result = CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def saved_message(folder, value):
    (folder / "message").write_bytes(message(value).value)
    return folder / "message"


def publish(kafka, topic, pairs):
    with closing(KafkaProducer(bootstrap_servers=kafka)) as producer:
        for key, value in pairs:
            producer.send(topic, message(value).value, key)
        producer.flush()


def test_a_topics_latest_messages_give_a_config_without_a_group_being_joined(kafka, topic, tmp_path):
    new = {"body": {"pic": b64(PNG)}, "meta": {"cameraId": "dock", "ts": time.time()}, "frame_id": 5}
    publish(kafka, topic, [(b"k", b"old")] * 20 + [(b"k", new)] * 5 + [(b"k", b"camera offline")])
    with admin(kafka) as client:
        groups = str(client.list_groups())
        printed = inspect("--kafka", kafka, "--topic", topic, "--count", 6).stdout
        assert str(client.list_groups()) == groups
    assert "5 of these 6 images" in printed
    assert "PNG 16×12, source dock" in printed
    paths = {"image": "body.pic", "source": "meta.cameraId", "id": "frame_id", "time": "meta.ts"}
    assert tomllib.loads(printed) == {"kafka": kafka, "topic": [topic], "envelope": paths}
    (tmp_path / "oddframe.toml").write_text(printed)
    assert tomllib.loads(inspect("--config", tmp_path / "oddframe.toml").stdout) == tomllib.loads(printed)


def test_keys_that_are_request_ids_are_not_offered_as_sources(kafka, topic):
    publish(kafka, topic, [(str(uuid.uuid4()).encode(), PNG) for _ in range(9)])
    printed = inspect("--kafka", kafka, "--topic", topic).stdout
    assert tomllib.loads(printed)["envelope"] == {"source": "$topic", "id": "$key"}


def test_a_mistyped_or_empty_topic_is_an_error(kafka, topic):
    assert "has no topic 'typo'" in inspect("--kafka", kafka, "--topic", "typo", status=1).stderr
    assert "holds no messages" in inspect("--kafka", kafka, "--topic", topic, status=1).stderr


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"left \x1b\n😀": b64(PNG), "right": b64(OTHER_PNG)}, PNG),
        ({"width": 16, "height": 12, "data": b64(PIXELS[..., ::-1].tobytes())}, PIXELS),
        ({"instances": [(PIXELS / 127.5 - 1).tolist()]}, PIXELS),
    ],
    ids=["two images", "channel order", "normalised"],
)
def test_an_ambiguous_message_gets_a_guess_that_works_and_is_marked(tmp_path, value, expected):
    printed = inspect(saved_message(tmp_path, value)).stdout
    assert "# A guess" in printed
    assert np.array_equal(only(value, **tomllib.loads(printed)["envelope"]).image, expected)


def test_a_prefix_is_proposed_but_not_fetched_from(tmp_path):
    with serving() as site:
        site.pages["/frames/dock/1.png"] = lambda request: request.answer(PNG)
        value = {"url": f"{site.url}/frames/dock/1.png"}
        envelope = tomllib.loads(inspect(saved_message(tmp_path, value)).stdout)["envelope"]
        assert (site.asked, envelope["pointers"]) == ([], {"allow": [f"{site.url}/frames/"]})
        assert only(value, **envelope).image == PNG


def test_it_fails_when_nothing_can_be_read(tmp_path):
    assert "truncated" in inspect(saved_message(tmp_path, PNG[:90]), status=1).stdout


def test_escape_codes_in_names_are_spelled_out(tmp_path):
    name = "a\x1b[2J\x9b"
    result = inspect(saved_message(tmp_path, {name: b64(PNG), "camera": name}))
    assert only({name: b64(PNG)}, **tomllib.loads(result.stdout)["envelope"]).image == PNG
    printed = result.output + inspect(tmp_path / name, status=1).output
    assert printed.replace("\n", "").isprintable()

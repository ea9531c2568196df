"""What a broker, a database or a worker can do to a running agent. Each test counts every message at the end."""

import json
import resource
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import closing

import psutil
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from kafka.structs import OffsetAndMetadata
from structlog.testing import capture_logs

from oddframe.errors import ConfigError, StreamError
from oddframe.inputs.publish import publish
from oddframe.inputs.sampling import latest_messages
from oddframe.service.metrics import Metrics
from oddframe.service.pipeline import Pipeline
from oddframe.store import metadata
from tests.support.agents import QUICK_REBALANCE, count, drain, live, places, produce, query
from tests.support.command import Running
from tests.support.kafka import JarBroker, admin, create_topic, jars_can_run
from tests.support.link import Link
from tests.support.needs import need
from tests.support.processes import free_port, wait_until


def test_a_mistyped_topic_is_an_error_and_is_not_created(lite, kafka, topic):
    with pytest.raises(StreamError, match="'frames-typo'"):
        drain(lite, (kafka, topic, "frames-typo"))
    with admin(kafka) as client:
        assert "frames-typo" not in client.list_topics()


@pytest.mark.parametrize(
    ("key", "message"),
    [("sasl_mechanisms", "did you mean sasl_mechanism"), ("enable_auto_commit", "cannot be set")],
)
def test_a_wrong_client_setting_is_named(lite, kafka, topic, key, message):
    with pytest.raises(ConfigError, match=message):
        drain(lite, (kafka, topic), kafka_client={key: "true"})


def test_several_topics_and_every_codec(pg, kafka, baseline, normal):
    topics = [create_topic(kafka) for _ in range(4)]
    for topic, codec in zip(topics, ("gzip", "snappy", "lz4", "zstd"), strict=True):
        produce(kafka, topic, normal[:20], key=None, compression_type=codec)
    drain(pg, (kafka, *topics), baseline)
    assert dict(query(pg, "SELECT source, count(*) FROM frame_scores GROUP BY source")) == dict.fromkeys(
        topics, 20
    )


def test_transactions_are_neither_a_gap_nor_a_backlog(pg, kafka, topic, baseline, normal):
    with closing(KafkaProducer(bootstrap_servers=kafka, transactional_id=topic)) as producer:
        producer.init_transactions()
        for end in (producer.commit_transaction, producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            for value in normal[:10]:
                producer.send(topic, value, b"cam")
            producer.flush()
            end()
    wait_until(lambda: drain(pg, (kafka, topic), baseline) or count(pg) >= 20)
    assert (count(pg), count(pg, "gaps")) == (20, 0)


def test_a_new_group_can_start_at_the_end_and_then_misses_nothing(pg, kafka, topic, baseline, normal):
    produce(kafka, topic, normal[:10])
    drain(pg, (kafka, topic), baseline, kafka_client={"auto_offset_reset": "latest"})
    later = produce(kafka, topic, normal[10:15])
    drain(pg, (kafka, topic), baseline, kafka_client={"auto_offset_reset": "latest"})
    assert places(pg) == later


def test_expired_offsets_are_a_recorded_gap(pg, kafka, topic, baseline, normal):
    early = produce(kafka, topic, normal[:10])
    drain(pg, (kafka, topic), baseline)
    later = produce(kafka, topic, normal[10:40])
    partition = later[0][0]
    with admin(kafka) as client:
        client.delete_records({TopicPartition(topic, partition): 25})
    drain(pg, (kafka, topic), baseline)
    assert places(pg) == early + later[15:]
    assert query(pg, "SELECT feed, first_offset, next_offset FROM gaps") == [(f"{topic}/{partition}", 10, 25)]


@pytest.mark.parametrize("again", [5, 30], ids=["shorter", "longer"])
def test_a_topic_that_is_re_created_is_read_from_its_start(pg, kafka, topic, baseline, normal, again):
    with live(pg, (kafka, topic), baseline):
        sent = produce(kafka, topic, normal[:10])
        wait_until(lambda: count(pg) == 10)
        with admin(kafka) as client:
            client.delete_topics([topic])
        create_topic(kafka, topic)
        sent += produce(kafka, topic, normal[10 : 10 + again])
        wait_until(lambda: count(pg) >= len(sent))
    assert places(pg) == sorted(sent)


def test_a_batch_slower_than_the_poll_interval_costs_no_rebalance(
    pg, kafka, topic, baseline, normal, monkeypatch
):
    finish, scored = Pipeline.finish, []

    def slowly(self, begun):
        time.sleep(5 if begun.tasks and not scored else 0)
        scored.extend(begun.tasks)
        finish(self, begun)

    monkeypatch.setattr(Pipeline, "finish", slowly)
    sent = produce(kafka, topic, normal[:600])
    client = QUICK_REBALANCE | {"max_poll_interval_ms": 3000, "max_poll_records": 20}
    drain(pg, (kafka, topic), baseline, kafka_client=client, batch={"count": 20})
    assert places(pg) == sorted(sent)
    assert len(scored) == len(sent)


def test_the_database_goes_down_and_comes_back(pg, postgres, kafka, topic, baseline, normal):
    with live(pg, (kafka, topic), baseline, batch={"count": 32}):
        sent = produce(kafka, topic, normal[:600])
        wait_until(lambda: count(pg))
        postgres.crash()
        try:
            sent += produce(kafka, topic, normal[600:], key=b"new")
            time.sleep(2)
        finally:
            postgres.start()
        wait_until(lambda: count(pg) >= len(sent) and not count(pg, "pending"))
    assert places(pg) == sorted(sent)
    assert query(pg, "SELECT sum(scored) FROM hours") == [(len(sent),)]


def test_a_full_disk_stops_the_offsets_until_there_is_room(lite, kafka, topic, baseline_file, normal):
    arguments = (
        "--kafka",
        kafka,
        "--topic",
        topic,
        "--db",
        lite.url,
        "--baseline",
        baseline_file,
        "--workers",
        1,
    )
    with Running("run", *arguments) as agent:
        sent = produce(kafka, topic, normal[:10])
        wait_until(lambda: count(lite) == 10)
        # The log is a file too, and has to stay under the limit.
        agent.process.rlimit(resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
        sent += produce(kafka, topic, normal[10:300])
        wait_until(lambda: "cannot go on" in agent.log)
        assert count(lite) == 10
        agent.process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_until(lambda: count(lite) >= len(sent))
    assert places(lite) == sorted(sent)


def test_a_killed_worker_loses_and_rejects_nothing(pg, kafka, topic, baseline, normal):
    others = set(psutil.Process().children())
    with live(pg, (kafka, topic), baseline, batch={"count": 64}):
        sent = produce(kafka, topic, normal)
        wait_until(lambda: count(pg))
        workers = [
            child
            for child in set(psutil.Process().children()) - others
            if "tracker" not in str(child.cmdline())
        ]
        assert workers
        for worker in workers:
            worker.kill()
        sent += produce(kafka, topic, normal[:100])
        wait_until(lambda: count(pg) >= len(sent))
    assert places(pg) == sorted(sent)
    assert count(pg, "frame_rejects") == 0


def test_a_camera_whose_clock_is_years_off_still_shows_in_the_last_hour(pg, kafka, topic, baseline, normal):
    from oddframe.store.top import top

    metrics = Metrics()
    with (
        live(pg, (kafka, topic), baseline, metrics),
        closing(KafkaProducer(bootstrap_servers=kafka)) as producer,
    ):
        wait_until(lambda: metrics.unready() is None)
        for source, years in ((b"past", -20), (b"right", 0), (b"future", 20)):
            producer.send(
                topic,
                normal[0],
                source,
                timestamp_ms=int((time.time() + years * 3e7) * 1000) if years < 0 else None,
                headers=[("timestamp", b"%d" % (time.time() + years * 3e7))],
            )
        wait_until(lambda: count(pg) == 3 and not count(pg, "pending"))
    with pg.read() as connection:
        found = top(connection, 10, since=time.time() - 3600, until=time.time())
    assert {frame.source for frame in found} == {"past", "right", "future"}


def test_frames_behind_an_open_transaction_are_lag_and_no_silence(lite, kafka, baseline, normal):
    topic, metrics = create_topic(kafka, partitions=1), Metrics()
    with (
        live(lite, (kafka, topic), baseline, metrics, rules=[{"kind": "silent", "after": "2s"}]),
        closing(KafkaProducer(bootstrap_servers=kafka, transactional_id=topic)) as other,
        closing(KafkaProducer(bootstrap_servers=kafka)) as camera,
    ):
        other.init_transactions()
        other.begin_transaction()
        for tick in range(50):
            camera.send(topic, normal[tick], b"cam")
            if tick == 5:
                other.send(topic, normal[0], b"other")
            time.sleep(0.2)
        assert metrics.registry.get_sample_value("oddframe_lag_messages") > 20
        other.abort_transaction()
        assert not count(lite, "alerts")
        wait_until(lambda: count(lite) == 50)


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_header_name_that_is_not_utf8_stalls_nothing(lite, kafka, topic, baseline, normal, codec):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    with closing(KafkaProducer(bootstrap_servers=kafka, compression_type=codec, linger_ms=100)) as producer:
        for headers in ([], [(Latin1("caméra"), b"x"), ("camera", b"gate"), (Latin1("ÿ"), b"\xff")], []):
            producer.send(topic, normal[0], b"cam", headers)
    drain(lite, (kafka, topic), baseline)
    assert query(lite, "SELECT source FROM frame_scores ORDER BY frame") == [("cam",), ("gate",), ("cam",)]


def test_an_offset_past_the_end_is_told_and_loses_nothing(lite, kafka, topic, baseline, normal):
    sent = produce(kafka, topic, normal[:10])
    with lite.read() as connection:
        group = metadata.get(connection, "identity")
    with closing(
        KafkaConsumer(bootstrap_servers=kafka, group_id=group, enable_auto_commit=False)
    ) as consumer:
        consumer.commit({TopicPartition(topic, sent[0][0]): OffsetAndMetadata(99, "")})
    with capture_logs() as logs:
        drain(lite, (kafka, topic), baseline)
    assert places(lite) == sent
    assert {(line["offset"], line["end"]) for line in logs if "past the" in line["event"]} == {(99, 10)}


def token():
    """Unsigned, which is what a broker takes when it has no identity provider."""
    parts = [{"alg": "none"}, {"sub": "agent", "iat": time.time(), "exp": time.time() + 600}]
    return "".join(f"{urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip('=')}." for part in parts)


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    """One that can be killed. It has ACLs, and more listeners: SASL, mutual TLS, and one behind a slow link."""
    need(jars_can_run(), "this broker needs Java 17+ and Maven")
    folder = tmp_path_factory.mktemp("broker")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=agent -addext"
    command = ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    modules = {
        "plain": 'plain.PlainLoginModule required user_agent="hunter2"',
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
    }
    properties = {
        **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        **{
            f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{module};"
            for name, module in modules.items()
        },
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    secure = {name: f"127.0.0.1:{free_port()}" for name in ("SASL_SSL", "SSL")}
    with Link(far := free_port()) as link:
        listeners = {name: (name, address, address) for name, address in secure.items()}
        listeners["FAR"] = "PLAINTEXT", f"127.0.0.1:{far}", link.address
        with JarBroker(folder, listeners=listeners, **properties) as broker:
            broker.secure, broker.folder, broker.link = secure, folder, link
            with admin(broker.address) as client:
                password = UserScramCredentialUpsertion(
                    "agent", ScramMechanism.SCRAM_SHA_512, b"hunter2", 4096
                )
                client.alter_user_scram_credentials([password])
            yield broker


def allow(broker, kind, name, operation=ACLOperation.READ):
    pattern = ResourcePattern(kind, name)
    with admin(broker.address) as client:
        client.create_acls([ACL("User:agent", "*", operation, ACLPermissionType.ALLOW, pattern)])


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "OAUTHBEARER", None], ids=str)
def test_each_way_to_sign_in_needs_only_the_documented_acls(lite, own_broker, baseline, normal, mechanism):
    topic = create_topic(own_broker.address)
    allow(own_broker, ResourceType.TOPIC, topic)
    with lite.read() as connection:
        allow(own_broker, ResourceType.GROUP, metadata.get(connection, "identity"))
    sent = produce(own_broker.address, topic, normal[:10])
    client = {"security_protocol": "SASL_SSL", "ssl_cafile": str(own_broker.folder / "ca.pem")}
    if mechanism == "OAUTHBEARER":
        client |= {"sasl_mechanism": mechanism, "sasl_oauth_token_provider": f"{__name__}:token"}
    elif mechanism:
        client |= {
            "sasl_mechanism": mechanism,
            "sasl_plain_username": "agent",
            "sasl_plain_password": "hunter2",
        }
    else:
        client |= {"security_protocol": "SSL", "ssl_certfile": str(own_broker.folder / "both.pem")}
    source = own_broker.secure[client["security_protocol"]], topic
    if mechanism == "PLAIN":
        with pytest.raises(StreamError, match=r"cannot connect") as refusal:
            drain(
                lite,
                source,
                kafka_client=client | {"sasl_plain_password": "wrong!", "bootstrap_timeout_ms": 2000},
            )
        assert "wrong!" not in str(refusal.value)
    drain(lite, source, baseline, kafka_client=client)
    assert places(lite) == sent
    if not mechanism:
        assert len(latest_messages(*source, client, 3)) == 3
        errors, other = [], create_topic(own_broker.address)
        allow(own_broker, ResourceType.TOPIC, other, ACLOperation.WRITE)
        publish(
            [("a", normal[0])],
            source[0],
            other,
            client,
            source="a",
            fps=None,
            report=lambda _, e: errors.append(e),
        )
        assert errors == [None]


def test_a_fetch_that_takes_longer_than_other_requests_may_is_not_thrown_away(
    lite, own_broker, baseline, normal, monkeypatch
):
    topic = create_topic(own_broker.address, partitions=1)
    sent = produce(own_broker.address, topic, [each + bytes(200_000) for each in normal[:20]])
    monkeypatch.setattr("oddframe.inputs.kafka._TIMEOUT_MS", 1500)
    monkeypatch.setattr(own_broker.link, "bytes_a_second", 800_000)
    drain(lite, (own_broker.link.address, topic), baseline)
    assert places(lite) == sent


def test_a_broker_that_is_down_is_waited_for_and_is_not_a_silent_camera(
    pg, lite, own_broker, baseline, normal, monkeypatch
):
    topic, metrics, late_metrics = create_topic(own_broker.address), Metrics(), Metrics()
    source, quick = (own_broker.address, topic), {"bootstrap_timeout_ms": 1000}
    with live(pg, source, baseline, metrics, rules=[{"kind": "silent", "after": "5s"}]):
        sent = produce(own_broker.address, topic, normal[:100])
        own_broker.kill()
        with live(lite, source, baseline, late_metrics, kafka_client=quick):
            time.sleep(12)
            assert query(pg, "SELECT kind, evidence FROM alerts") == []
            wait_until(lambda: "cannot be reached" in (metrics.unready() or ""))
            assert "cannot be reached" in late_metrics.unready()
            monkeypatch.setattr("oddframe.service.metrics._STALLED_AFTER", 10)
            assert late_metrics.stalled() is None
            own_broker.start()
            wait_until(lambda: count(lite) == 100 and late_metrics.unready() is None)
        sent += produce(own_broker.address, topic, normal[100:200])
        wait_until(lambda: count(pg) >= len(sent))
        # Now it really has stopped.
        assert wait_until(lambda: query(pg, "SELECT kind FROM alerts WHERE resolved_at IS NULL")) == [
            ("silent",)
        ]
    assert places(pg) == sorted(sent)

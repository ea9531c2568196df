"""Feeds real agents, and counts what they stored."""

import json
import threading
from contextlib import closing, contextmanager

import imagecodecs
import sqlalchemy as sa
from kafka import KafkaProducer

from oddframe.config.settings import Settings
from oddframe.inputs.cameras import CameraStream
from oddframe.inputs.folder import FolderStream
from oddframe.inputs.kafka import KafkaStream
from oddframe.service.agent import Agent

QUICK_REBALANCE = {"session_timeout_ms": 2000, "heartbeat_interval_ms": 300}


def pngs(images):
    return [bytes(imagecodecs.png_encode(image)) for image in images]


def produce(address, topic, values, key=b"cam", **options):
    """Returns the (partition, offset) of each message."""
    with closing(
        KafkaProducer(bootstrap_servers=address, linger_ms=5, max_request_size=64 << 20, **options)
    ) as producer:
        receipts = [
            producer.send(topic, value, key(i) if callable(key) else key) for i, value in enumerate(values)
        ]
        return [(sent.partition, sent.offset) for sent in (receipt.get(120) for receipt in receipts)]


def write_files(folder, values, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for index, value in enumerate(values, first):
        (folder / f"{index}.png").write_bytes(value)


def query(db, sql):
    with db.read() as connection:
        return [tuple(row) for row in connection.execute(sa.text(sql) if isinstance(sql, str) else sql)]


def count(db, table="frames"):
    return query(db, f"SELECT count(*) FROM {table}")[0][0]


def places(db):
    return sorted(query(db, "SELECT origin_partition, origin_offset FROM frames"))


def toml(path, **keys):
    """Writes a settings file, with each table inline."""

    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(each)}" for key, each in item.items()) + "}"
        return f"[{', '.join(map(value, item))}]" if isinstance(item, list) else json.dumps(item)

    path.write_text("".join(f"{key} = {value(item)}\n" for key, item in keys.items()))
    return path


def _stream(db, settings, source, until_idle):
    if isinstance(source, tuple):
        return KafkaStream(db, settings, source[0], source[1:], None, until_idle=until_idle)
    if isinstance(source, dict):
        return CameraStream(db, settings, source)
    return FolderStream(db, settings, source, until_idle=until_idle)


def drain(db, source, baseline=None, **tables):
    """Runs an agent in this process until `source`, a folder or (address, topics...), is drained."""
    settings = Settings(**tables)
    with _stream(db, settings, source, True) as stream:
        Agent(db, settings, baseline=baseline, device="cpu", workers=1).run(stream, until_idle=True)


@contextmanager
def live(db, source, baseline=None, metrics=None, **tables):
    """An agent on a thread of this process, which drains at the end of the `with`."""
    settings = Settings(**tables)
    with _stream(db, settings, source, False) as stream:
        agent = Agent(db, settings, baseline=baseline, device="cpu", workers=1, metrics=metrics)
        thread = threading.Thread(target=agent.run, args=(stream,))
        thread.start()
        try:
            yield agent
        finally:
            agent.stop()
            thread.join()

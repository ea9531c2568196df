"""A throwaway Apache Kafka broker on loopback. `python -m tests.support.kafka PORT` runs one in the foreground."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from kafka import KafkaAdminClient

from tests.support.processes import docker_runs, free_port, listening, wait_until

VERSION = "4.4.0"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "oddframe"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>oddframe</groupId><artifactId>broker</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""


def jars_can_run():
    return bool(shutil.which("java") and shutil.which("mvn"))


def _jars():
    folder = _CACHE / f"kafka-{VERSION}"
    if not folder.is_dir():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as work:
            Path(work, "pom.xml").write_text(_POM)
            command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(command, cwd=work, check=True)
            Path(work, "jars").rename(folder)
    return folder


class JarBroker:
    """One KRaft node from Apache's own jars, which a test may kill and start again."""

    def __init__(self, folder, port=None, listeners=None, **properties):
        """`listeners` has more of them by name, each as (protocol, address, the address that clients are told)."""
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder = Path(folder)
        controller = f"127.0.0.1:{free_port()}"
        listeners = {"PLAINTEXT": ("PLAINTEXT", self.address, self.address)} | (listeners or {})
        protocols, bound, told = (
            ",".join(f"{name}{colon}{each[part]}" for name, each in listeners.items())
            for part, colon in enumerate((":", "://", "://"))
        )
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "listeners": f"{bound},CONTROLLER://{controller}",
            "advertised.listeners": told,
            "log.dirs": self._folder / "log",
            "message.max.bytes": 32 << 20,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 1000,
        } | properties
        self._config = self._folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        self._java = [
            "java",
            "-Xmx768m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            f"{_jars()}/*",
        ]
        storage = ["kafka.tools.StorageTool", "format", "-t", "b2RkZnJhbWUtYnJva2VyMQ", "-c", self._config]
        subprocess.run([*self._java, *storage], check=True, capture_output=True)

    def start(self):
        log = self._folder / "broker.log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_until(lambda: "Kafka Server started" in log.read_text() or self._process.poll() is not None, 120)
        if not listening(self.port):
            raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@contextmanager
def broker(port=None):
    """The address of a real broker: the environment's unless a port is asked for, else a container, else the jars."""
    if not port and (running := os.environ.get("ODDFRAME_TEST_KAFKA")):
        yield running
    elif docker_runs():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft()
        container.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        container.with_env("KAFKA_MESSAGE_MAX_BYTES", str(32 << 20))
        if port:
            container.with_bind_ports(container.port, ("127.0.0.1", port))
        with container:
            yield container.get_bootstrap_server()
    else:
        with tempfile.TemporaryDirectory() as folder, JarBroker(folder, port) as started:
            yield started.address


@contextmanager
def admin(address):
    client = KafkaAdminClient(bootstrap_servers=address)
    try:
        yield client
    finally:
        client.close()


def create_topic(address, name=None, partitions=3):
    name = name or f"frames-{uuid.uuid4().hex[:8]}"
    with admin(address) as client:
        client.create_topics({name: {"num_partitions": partitions, "replication_factor": 1}})
        client.wait_for_topics([name])
    return name


if __name__ == "__main__":
    if not (docker_runs() or jars_can_run()):
        sys.exit("A broker needs either a Docker engine, or Java 17+ and Maven.")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    with broker(int(sys.argv[1])) as address:
        print(f"Kafka is listening on {address}. Ctrl-C stops it and deletes its data.", flush=True)
        signal.pause()

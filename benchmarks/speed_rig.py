"""A real agent, started as a user starts it, with a stopwatch on all of its processes."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from kafka import KafkaProducer

from benchmarks.speed_inputs import twins
from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change, store_baseline
from oddframe.store import sources
from oddframe.store.database import Database
from tests.support.agents import produce, toml, write_files
from tests.support.command import COMMAND, Running
from tests.support.kafka import create_topic
from tests.support.processes import wait_until


class Cost(NamedTuple):
    """Seconds an image."""

    cpu: float
    wall: float


class Rig:
    """Reads a topic at `broker`, or with None a folder. Each of `cameras` sources has a baseline of its own.

    A `command` may be another release's, so it fits one baseline for them all. With `learn` there is none.
    """

    def __init__(self, broker, kind, *, cameras=1, cores=None, url=None, command=None, learn=False):
        self._command, self._learn = command, learn
        self._broker, self._kind, self._cameras, self._cores, self._url = broker, kind, cameras, cores, url
        self._sent = 0
        self.peak_memory = 0

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.url = self._url or f"sqlite:///{self.folder}/oddframe.db"
            self._engine = sa.create_engine(self.url)
            stack.callback(self._engine.dispose)
            baseline = [] if self._learn else self._give_baselines()
            if self._broker:
                self._topic = create_topic(self._broker)
                stream = ["--kafka", self._broker, "--topic", self._topic]
            else:
                stream = ["--folder", self.folder / "in"]
            # Long enough for the pauses in which the input is filled.
            config = toml(self.folder / "oddframe.toml", kafka_client={"session_timeout_ms": 120_000})
            self._send(self._cameras)
            began = time.monotonic()
            pin = self._cores and (lambda: os.sched_setaffinity(0, self._cores))
            arguments = ["run", *stream, "--db", self.url, "--config", config, "--device", "cpu", *baseline]
            self.agent = stack.enter_context(
                Running(*arguments, command=self._command or COMMAND, preexec_fn=pin)
            )
            wait_until(self._has_begun)
            self.start_up = time.monotonic() - began
            if not self._learn:
                # Past the first frames of each camera, all of which are checked.
                self.push(max(self._kind.usual // 8, 25 * self._cameras))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure):
        return self._stack.__exit__(*failure)

    def push(self, messages):
        """Fill the input, then time the agent until the last row is stored and the rules have seen it."""
        with self._paused():
            self._send(messages)
            cpu, wall = self.agent.cpu_seconds(), time.monotonic()
        wait_until(lambda: self._stored() >= self._sent, 3600, 0.05)
        wall = time.monotonic() - wall
        wait_until(lambda: not self.count("pending"), every=0.1)
        if self.count("frame_scores") != self._sent:
            raise RuntimeError(f"not every frame was scored:\n{self.agent.log[-2000:]}")
        return Cost((self.agent.cpu_seconds() - cpu) / messages, wall / messages)

    def count(self, rows):
        return self._scalar(f"SELECT count(*) FROM {rows}")

    def learn(self, frames):
        """Seconds until a backlog of so many frames from each camera is stored, and until all have a baseline."""
        with self._paused():
            self._send(frames * self._cameras)
        began = time.monotonic()
        wait_until(lambda: self._stored() >= self._sent, 3600, 0.2)
        stored = time.monotonic() - began
        wait_until(lambda: self.count("versions") >= self._cameras, 3600, 0.2)
        return stored, time.monotonic() - began

    def idle_share(self, seconds=20):
        time.sleep(3)
        cpu = self.agent.cpu_seconds()
        time.sleep(seconds)
        return (self.agent.cpu_seconds() - cpu) / seconds

    def live(self, rate, seconds=15):
        """Send at a steady rate. Gives the CPU seconds a frame, and each one's wait from `send` to a readable row."""
        values, cpu = self._messages(int(rate * seconds)), self.agent.cpu_seconds()
        sent_at, seen_at = [], []

        def send():
            with closing(
                KafkaProducer(bootstrap_servers=self._broker, linger_ms=5, metrics_enabled=False)
            ) as producer:
                producer.partitions_for(self._topic)
                began = time.monotonic()
                for index, value in enumerate(values):
                    time.sleep(max(0, began + index / rate - time.monotonic()))
                    sent_at.append(time.time())
                    producer.send(self._topic, value, self._key(index))

        (sender := threading.Thread(target=send)).start()
        while len(seen_at) < len(values):
            time.sleep(0.01)
            seen_at += (self._stored() - self._sent - len(seen_at)) * [time.time()]
        sender.join()
        cpu = (self.agent.cpu_seconds() - cpu) / len(values)
        with self._engine.connect() as connection:
            new = sa.text(f"SELECT frame FROM frame_scores WHERE frame > {self._sent} ORDER BY event_time")
            rows = np.array(connection.scalars(new).all()) - self._sent - 1
        self._sent += len(values)
        return cpu, np.array(seen_at)[rows] - sent_at

    @contextmanager
    def watching_memory(self):
        done = threading.Event()

        def watch():
            while not done.wait(0.1):
                self.peak_memory = max(self.peak_memory, self.agent.memory())

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    @contextmanager
    def _paused(self):
        self.agent.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.agent.process.send_signal(signal.SIGCONT)

    def _stored(self):
        return self._scalar("SELECT max(id) FROM frames") or 0

    def _has_begun(self):
        return sa.inspect(self._engine).has_table("frame_scores") and self._stored()

    def _scalar(self, sql):
        with self._engine.connect() as connection:
            return connection.scalar(sa.text(sql))

    def _messages(self, count):
        """Each camera shows the frames in their order."""
        first, last = self._sent // self._cameras, (self._sent + count) // self._cameras
        film = self._kind.messages(last + 1)[first:]
        return [film[index // self._cameras] for index in range(count)]

    def _key(self, index):
        return b"cam-%d" % (index % self._cameras)

    def _send(self, messages):
        values = self._messages(messages)
        if self._broker:
            produce(self._broker, self._topic, values, self._key, batch_size=1 << 18)
        else:
            write_files(self.folder / "in" / "cam-0", values, self._sent)
        self._sent += messages

    def _give_baselines(self):
        """The arguments that `run` needs for them."""
        if self._command:
            write_files(normal := self.folder / "normal", self._kind.images)
            fit = [*self._command, "fit", normal, "--out", self.folder / "baseline"]
            subprocess.run(fit, check=True, capture_output=True)
            return ["--baseline", self.folder / "baseline"]
        with Database(self.url, create=True) as db, db.write() as connection:
            for number, baseline in enumerate(twins(self._kind.baseline, self._cameras)):
                store_baseline(connection, baseline)
                sources.register(connection, [name := f"cam-{number}"], 0.0)
                source = sources.named(connection, name)
                change(connection, source.id, lifecycle.adopt, baseline.hash, origin="imported")
        return []

"""Three replicas, one PostgreSQL and one Kafka, through kills, restarts and outages. Counts what comes out."""

import math
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import click
import sqlalchemy as sa
from kafka import KafkaProducer

from benchmarks.tables import markdown
from oddframe.errors import StoreError
from oddframe.store.database import Database
from oddframe.store.frames import ORIGIN
from oddframe.store.tables import frames
from tests.support.agents import count, pngs, query, toml
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.command import Running
from tests.support.data import noise_images
from tests.support.kafka import JarBroker, create_topic
from tests.support.link import Link
from tests.support.postgres import Postgres
from tests.support.processes import free_port, wait_until
from tests.support.webhook import Webhook

SOURCES, TOPICS, PARTITIONS = 10, ("keyed", "unkeyed"), 6
BURST, BURST_EVERY = 10, 4000
BAD = [b"", None, b"text", b'{"image": "AAAA"}']


def messages(total, rng):
    """Topic, source, value and what it is. Half of the sources are keyed; each has a burst of noise now and then."""
    normal, noise = pngs(normal_images(4000, seed=11)), pngs(noise_images(100))
    for index in range(total):
        frame, source = divmod(index, SOURCES)
        topic = "keyed" if source % 2 else "unkeyed"
        if (frame + 300 * source + 500) % BURST_EVERY < BURST:
            yield topic, source, rng.choice(noise), "odd"
        elif rng.random() < 0.01:
            bad = rng.choice([*BAD, rng.choice(normal)[:500]])
            # Only a keyed message can be null.
            yield topic, source, bad if topic == "keyed" else bad or b"", "bad"
        else:
            yield topic, source, rng.choice(normal), "normal"


class Fleet:
    def __init__(self, stack, config, broker, link, postgres, webhook, rng):
        self.stack, self.config, self.rng = stack, config, rng
        self.broker, self.postgres, self.webhook = broker, postgres, webhook
        self.link, self.bytes_a_step = link, 0
        self.replicas = [self.start() for _ in range(3)]
        self.crashes = 0

    def start(self):
        return self.stack.enter_context(Running("run", "--config", self.config))

    def revive(self):
        """As an orchestrator would. An agent may refuse to start during an outage, but must not crash."""
        for index, replica in enumerate(self.replicas):
            if replica.process.poll() is not None:
                if "Traceback" in replica.log:
                    self.crashes += 1
                    click.echo(replica.log[-3000:], err=True)
                self.replicas[index] = self.start()

    def kill_replica(self):
        self.rng.choice(self.replicas).kill()

    def stop_replica(self):
        self.rng.choice(self.replicas).process.terminate()

    def freeze_replica(self):
        """For longer than its session, so that it wakes holding partitions that it has lost."""
        process = self.rng.choice(self.replicas).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(6)
        process.send_signal(signal.SIGCONT)

    def kill_workers(self):
        for child in self.rng.choice(self.replicas).family()[1:]:
            child.kill()

    def crash_database(self):
        self.postgres.crash()
        time.sleep(self.rng.uniform(0, 4))
        self.postgres.start()

    def crash_broker(self):
        self.broker.kill()
        self.broker.start()

    def slow_link(self):
        """Until the next event, so slow that the next messages take 15 s to fetch."""
        self.link.bytes_a_second = self.bytes_a_step / 15

    def open_transaction(self):
        """Another producer's, on every partition. The next messages wait behind it until it is aborted."""
        other = KafkaProducer(bootstrap_servers=self.broker.address, transactional_id="other")
        other.init_transactions()
        other.begin_transaction()
        for topic in TOPICS:
            for partition in range(PARTITIONS):
                other.send(topic, b"never committed", partition=partition)
        other.flush()
        threading.Timer(10, lambda: (other.abort_transaction(), other.close())).start()

    def fail_receiver(self):
        self.webhook.status = 500
        time.sleep(4)
        self.webhook.status = 200


SHARES = {
    Fleet.kill_replica: 22,
    Fleet.stop_replica: 8,
    Fleet.freeze_replica: 4,
    Fleet.kill_workers: 5,
    Fleet.crash_database: 8,
    Fleet.crash_broker: 4,
    Fleet.fail_receiver: 4,
    Fleet.slow_link: 3,
    Fleet.open_transaction: 3,
}


@click.command()
@click.option("--messages", "total", default=200_000)
@click.option("--events", default=sum(SHARES.values()), type=click.IntRange(len(SHARES) + 1))
@click.option("--seed", default=0)
def main(total, events, seed):
    rng = random.Random(seed)
    # Each kind strikes at least once. The last event has no messages after it, so it is a kill.
    script = [
        *SHARES,
        *rng.sample(list(SHARES), events - len(SHARES) - 1, counts=[n - 1 for n in SHARES.values()]),
    ]
    script = [*rng.sample(script, len(script)), Fleet.kill_replica]
    plan = list(messages(total, rng))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        link = stack.enter_context(Link(far := free_port()))
        listeners = {"FAR": ("PLAINTEXT", f"127.0.0.1:{far}", link.address)}
        broker = stack.enter_context(JarBroker(folder, listeners=listeners))
        postgres = stack.enter_context(Postgres())
        webhook = stack.enter_context(Webhook())
        tiny_baseline().save(folder / "baseline")
        config = toml(
            folder / "oddframe.toml",
            kafka=link.address,
            topic=[create_topic(broker.address, name, PARTITIONS) for name in TOPICS],
            db=(url := postgres.new_database()),
            baseline=str(folder / "baseline"),
            workers=1,
            kafka_client={"session_timeout_ms": 4000},
            receivers=[{"kind": "webhook", "url": webhook.url}],
            # The outages stop the producer too, so the cameras really do fall silent.
            # And by default, bursts that keep coming would be one long incident.
            rules=[{"kind": "silent", "enabled": False}, {"kind": "bayes_factor", "resolve_after": 20}],
        )
        fleet = Fleet(stack, config, broker, link, postgres, webhook, rng)
        fleet.bytes_a_step = sum(len(value or b"") for _, _, value, _ in plan) / events
        db = stack.enter_context(Database(url, create=True))
        producer = stack.enter_context(closing(KafkaProducer(bootstrap_servers=broker.address, linger_ms=20)))

        def reached(table, test):
            fleet.revive()
            try:
                return test(count(db, table))
            except StoreError:
                return False

        sent = {}
        for step, event in enumerate(script):
            part = plan[total * step // events : total * (step + 1) // events]
            receipts = [
                producer.send(
                    topic,
                    value,
                    b"cam-%d" % source if topic == "keyed" else None,
                    [("source", b"cam-%d" % source)],
                )
                for topic, source, value, _ in part
            ]
            for receipt, (topic, _, _, what) in zip(receipts, part, strict=True):
                place = receipt.get(180)
                sent[topic, place.partition, place.offset] = what
            # Strike while these messages are being worked on.
            least = len(sent) - int(len(part) * rng.uniform(0.3, 0.9))
            wait_until(lambda least=least: reached("frames", lambda rows: rows >= least), 600, 0.2)
            click.echo(f"{step + 1}/{events} {event.__name__} at {len(sent)} sent", err=True)
            link.bytes_a_second = math.inf
            event(fleet)
        for table, test in (("frames", total.__le__), ("pending", (0).__eq__), ("outbox", (0).__eq__)):
            wait_until(lambda table=table, test=test: reached(table, test), 600, 1)
        faulty = report(db, sent, plan, webhook, script, fleet.crashes)
    raise SystemExit(faulty)


def report(db, sent, plan, webhook, script, crashes):
    rows = query(db, sa.select(ORIGIN, *frames.c["origin_partition", "origin_offset", "status"]))
    stored = Counter(row[:3] for row in rows)
    bursts = Counter(f"cam-{source}" for _, source, _, what in plan if what == "odd")
    alerts = Counter(source for (source,) in query(db, "SELECT source FROM alerts"))
    told = Counter(alert["id"] for alert in webhook.alerts("firing"))
    planted = {source: -(-frames // BURST) for source, frames in bursts.items()}
    faults = {
        "Messages lost": len(sent.keys() - stored.keys()),
        "Messages doubled": len(rows) - len(stored),
        "Wrongly rejected or scored": sum((row[3] == "rejected") != (sent[row[:3]] == "bad") for row in rows),
        "Miscounted in the roll-ups": abs(
            query(db, "SELECT sum(scored + rejected) FROM hours")[0][0] - len(rows)
        ),
        "Incidents doubled or false": (alerts - Counter(planted)).total(),
        "Incidents missed": (Counter(planted) - alerts).total(),
        "Alerts not notified exactly once": sum(
            told[id] != 1 for (id,) in query(db, "SELECT id FROM alerts")
        ),
        "Agents that crashed": crashes,
    }
    events = ", ".join(
        f"{n} {event.__name__.replace('_', ' ')}" for event, n in Counter(script).most_common()
    )
    bad = sum(what == "bad" for what in sent.values())
    print(f"{len(sent):,} messages ({bad:,} bad), {sum(planted.values())} faults planted; {events}.\n")
    print(markdown([{"": name, "Count": value} for name, value in faults.items()]))
    if any(faults.values()):
        listing = "SELECT source, rule, reason, started_at, resolved_at, evidence FROM alerts ORDER BY 1, 4"
        print(*query(db, listing), sep="\n")
    return any(faults.values())


if __name__ == "__main__":
    main()

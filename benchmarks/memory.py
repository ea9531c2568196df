"""The agent's memory as it works through a large backlog in which every message has a new key."""

import tempfile
from contextlib import closing
from pathlib import Path

import click
from kafka import KafkaProducer

from benchmarks.tables import markdown
from oddframe.store.database import Database
from tests.support.agents import pngs, query
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.command import Running
from tests.support.kafka import broker, create_topic
from tests.support.processes import wait_until


@click.command()
@click.option("--messages", "total", default=500_000)
def main(total):
    images = pngs(normal_images(5000, seed=12, side=56))
    with tempfile.TemporaryDirectory() as folder, broker() as address:
        topic, backlog = create_topic(address, partitions=6), 0
        with closing(KafkaProducer(bootstrap_servers=address, linger_ms=50, batch_size=1 << 19)) as producer:
            for index in range(total):
                producer.send(topic, image := images[index % len(images)], b"request-%d" % index)
                backlog += len(image)
                if index % 10_000 == 0:
                    producer.flush()
        tiny_baseline().save(baseline := Path(folder, "baseline"))
        db = Database(f"sqlite:///{folder}/oddframe.db", create=True)
        print(f"A backlog of {backlog / 1e9:.1f} GB.\n")
        command = ("run", "--kafka", address, "--topic", topic, "--db", db.url, "--baseline", baseline)
        goals = (total // 10, total // 4, total // 2, total * 3 // 4, total)
        with db, Running(*command) as agent:
            peaks = [_peak_until(goal, agent, db) for goal in goals]
    rows = [
        {
            "Messages stored": f"{goal:,}",
            "Memory, MB": f"{peak / 1e6:.0f}",
            "Ratio to the first": f"{peak / peaks[0]:.2f}",
        }
        for goal, peak in zip(goals, peaks, strict=True)
    ]
    print(markdown(rows))


def _peak_until(goal, agent, db):
    readings = []

    def reached():
        readings.append(agent.memory())
        return (query(db, "SELECT max(id) FROM frames")[0][0] or 0) >= goal

    wait_until(reached, 3600, 2)
    return max(readings)


if __name__ == "__main__":
    main()

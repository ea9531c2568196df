"""What features cost."""

import random
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import torch

import oddframe
from benchmarks.drift.agent import call, cpu_seconds
from benchmarks.drift.options import FOLDER
from benchmarks.drift.streams import by_class, shuffled
from benchmarks.tables import markdown
from tests.support.agents import produce
from tests.support.data import DATA
from tests.support.kafka import broker, create_topic


@click.command(help="CPU time from Kafka to SQL, against a plain pass of ResNet-18 at 224 pixels.")
@click.argument("photos", type=FOLDER)
def speed(photos):
    import transformers

    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    config = transformers.ResNetConfig(hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, layer_type="basic")
    network, pixels = transformers.ResNetModel(config).to(dtype).eval(), torch.rand(4, 3, 224, 224).to(dtype)

    @torch.no_grad()
    def plain_pass(batches=25):
        network(pixels)
        began = time.process_time()
        for _ in range(batches):
            network(pixels)
        return (time.process_time() - began) / batches / len(pixels)

    sets = {
        "uploads": shuffled(by_class(photos, 1), random.Random(0))[:1100],
        "parts": sorted((DATA / "parts" / "transistor" / "train").iterdir()),
    }
    rows = []
    with broker() as address, tempfile.TemporaryDirectory() as folder:
        for name, paths in sets.items():
            oddframe.fit(paths[:300], device="cpu").save(Path(folder) / name)
            costs, passes = [], [plain_pass()]
            # The difference of two runs leaves out the start.
            for count in (100, 1100):
                produce(
                    address, topic := create_topic(address), map(Path.read_bytes, islice(cycle(paths), count))
                )
                before, given = cpu_seconds(), ("--baseline", name, "--db", f"sqlite:///{topic}.db")
                call(
                    folder,
                    "run",
                    "--kafka",
                    address,
                    "--topic",
                    topic,
                    "--until-idle",
                    "--workers",
                    "1",
                    *given,
                )
                costs.append(cpu_seconds() - before)
                passes.append(plain_pass())
            cost, plain = (costs[1] - costs[0]) / 1000, np.median(passes)
            times = {"ms": f"{1000 * cost:.1f}", "Plain pass, ms": f"{1000 * plain:.1f}"}
            rows.append({"Images": name} | times | {"Ratio": f"{cost / plain:.2f}"})
    print(markdown(rows))

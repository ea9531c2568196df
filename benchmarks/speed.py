"""Speed through each interface, as ratios within one run: python -m benchmarks.speed [PART...] [--alibi]"""

import os
import resource
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import torch

import oddframe
from benchmarks import cameras_alibi
from benchmarks.speed_inputs import HD, INPUTS, SMALL
from benchmarks.speed_rig import Cost, Rig
from benchmarks.speed_stages import cost, cpu_seconds, papers_pipeline, plain_decode, scoring_alone, stages
from oddframe.config.settings import Settings
from oddframe.rules.backtest import backtest
from oddframe.store import observations
from tests.support import command
from tests.support.agents import write_files
from tests.support.data import image_set
from tests.support.kafka import broker
from tests.support.postgres import Postgres, binaries


def header(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ms(seconds):
    return f"{1000 * seconds:.3g}"


def typical(rig, messages):
    """The median of three, by CPU and by wall time."""
    return Cost(*np.median([rig.push(messages) for _ in range(3)], axis=0))


def targets(address, alibi):
    header("Targets", "Work", "Target", "Measured")
    with Rig(address, SMALL) as rig:
        one = typical(rig, SMALL.usual)
        row("Kafka to SQLite, 32×32 PNG", "≥ 500 a CPU-second", f"{1 / one.cpu:.0f}")
        row("against scoring alone", "≥ 75%", f"{scoring_alone(SMALL) / one.cpu:.0%}")
        if alibi:
            peer = cameras_alibi.rate(image_set("cifar10_train")[:1000], image_set("cifar10_test")[:1500])
            row(
                "against alibi-detect's online MMD alone", "≥ 2×", f"{1 / one.cpu / peer:.2f}× its {peer:.0f}"
            )
        paper = papers_pipeline(SMALL)
        row("against the paper's pipeline", "≥ 150×", f"{paper / one.cpu:.0f}× its {1 / paper:.1f}")
        latency = np.quantile(rig.latencies(0.5 / one.wall), 0.99)
        row(
            f"Produce to stored row, at half load ({0.5 / one.wall:.0f} a second)",
            "p99 ≤ 250 ms",
            f"{ms(latency)} ms",
        )
        row("Start to first score", "≤ 10 s", f"{rig.start_up:.1f} s")
    if binaries():
        with Postgres() as server, Rig(address, SMALL, url=server.new_database()) as rig:
            row(
                "Kafka to PostgreSQL, 32×32 PNG",
                "≥ 500 a CPU-second",
                f"{1 / typical(rig, SMALL.usual).cpu:.0f}",
            )
    with Rig(address, SMALL, cameras=40) as rig:
        row(
            "40 sources with their own baselines",
            "≥ 70% of one",
            f"{one.cpu / typical(rig, SMALL.usual).cpu:.0%}",
        )
        row("Idle, 40 sources", "≤ 2% of a core", f"{rig.idle_share():.1%}")
    walls, cores = [], sorted(os.sched_getaffinity(0))
    for allowed in (cores[:1], cores[:2]):
        with Rig(address, SMALL, cores=allowed) as rig:
            walls.append(typical(rig, 2 * SMALL.usual).wall)
    row("Two cores", "≥ 1.7× one", f"{walls[0] / walls[1]:.2f}×")
    with Rig(address, HD) as rig:
        taken, floor = typical(rig, HD.usual).cpu, plain_decode(HD)
        row("1080p JPEG to stored row", "≤ 1.3× a plain decode", f"{taken / floor:.2f}× its {ms(floor)} ms")
    with Rig(address, HD, cameras=40) as rig, rig.watching_memory():
        taken = rig.push(4 * HD.usual).cpu
        row("40 sources of 1080p", "≤ 1.5 GB", f"{rig.peak_memory / 1e9:.2f} GB, at {ms(taken)} ms a frame")


def inputs(address, _):
    names = ("Decode and views", "Compressors", "Model and surprise")
    header(
        "Kafka to SQLite by stage, CPU ms an image (share; floor)",
        "Input",
        "Bytes",
        "All",
        *names,
        "The rest",
    )
    for kind in INPUTS:
        with Rig(address, kind) as rig:
            whole = typical(rig, kind.usual).cpu
        parts = stages(kind).values()
        rest = whole - sum(taken for taken, _ in parts)
        shown = (f"{ms(taken)} ({taken / whole:.0%}; {ms(floor)})" for taken, floor in parts)
        row(kind.name, f"{len(kind.messages(1)[0]):,}", ms(whole), *shown, f"{ms(rest)} ({rest / whole:.0%})")


def interfaces(address, _):
    header(
        "Interfaces, CPU ms an image",
        "Interface",
        "Input",
        "Images",
        "Start-up, s",
        "Usual",
        "Ten times as many",
    )
    for kind in (SMALL, HD):
        sizes = (kind.usual // 4, kind.usual // 4 * 10)
        for name, source in (("`run --kafka`", address), ("`run --folder`", None)):
            with Rig(source, kind) as rig:
                row(
                    name,
                    kind.name,
                    sizes[0],
                    f"{rig.start_up:.1f}",
                    *(ms(rig.push(size).cpu) for size in sizes),
                )
                if source:
                    _stored_scores(rig, kind, sizes)
        with tempfile.TemporaryDirectory() as folder:
            _commands(Path(folder), kind, sizes)


def _stored_scores(rig, kind, sizes):
    seen = list(observations.stored(rig.db, "cam-0"))

    def rules(size):
        return cost(
            lambda: backtest(Settings().rules, lambda _: kind.baseline.norms, "cam-0", seen[:size]), size
        )

    row("rules", kind.name, sizes[0], "", *(ms(rules(size)) for size in sizes))
    row("`top`", kind.name, len(seen), f"{_whole('top', '--db', rig.db.url)[1]:.2f}", "", "")


def _whole(*arguments):
    """CPU and wall seconds of a command with all of its processes."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    command.oddframe(*arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]), time.monotonic() - began


def _commands(folder, kind, sizes):
    kind.baseline.save(file := folder / "baseline")
    for size in (1, *sizes):
        write_files(folder / str(size), kind.repeated(size))
    for name in ("score", "backtest"):
        (fixed, wall), *runs = (_whole(name, folder / str(size), "--baseline", file) for size in (1, *sizes))
        costs = (ms((cpu - fixed) / size) for (cpu, _), size in zip(runs, sizes, strict=True))
        row(f"`{name}`", kind.name, sizes[0], f"{wall:.1f}", *costs)
    fits = (ms(_whole("fit", folder / str(size), "--out", folder / "fitted")[0] / size) for size in sizes)
    row("`fit`", kind.name, sizes[0], "included", *fits)
    baseline, images = oddframe.load(file, device="cpu"), kind.repeated(sizes[1])
    baseline.score(images[:300])
    batches = (cost(lambda size=size: baseline.score(images[:size]), size, 1, cpu_seconds) for size in sizes)
    row("Python, a batch", kind.name, sizes[0], "", *map(ms, batches))
    row(
        "Python, one image",
        kind.name,
        1,
        "",
        ms(cost(lambda: list(map(baseline.score_one, images[:100])), 100)),
        "",
    )


PARTS = {part.__name__: part for part in (targets, inputs, interfaces)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--alibi", is_flag=True, help="Also time alibi-detect, installing it in a venv of its own.")
def main(parts, alibi):
    torch.set_num_threads(1)
    with broker() as address:
        for name in parts or PARTS:
            PARTS[name](address, alibi)


if __name__ == "__main__":
    main()

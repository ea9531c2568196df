"""Speed through each interface, as ratios within one run: python -m benchmarks.speed [PART...] [--alibi]"""

import os
import resource
import shlex
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import torch

import oddframe
from benchmarks import cameras_alibi
from benchmarks.speed_inputs import HD, INPUTS, MEDIUM, SMALL, Input
from benchmarks.speed_rig import Cost, Rig
from benchmarks.speed_stages import cost, cpu_seconds, papers_pipeline, plain_decode, scoring_alone, stages
from benchmarks.tables import markdown
from oddframe.config.settings import Settings
from oddframe.rules.backtest import backtest
from oddframe.store import observations
from oddframe.store.database import Database
from tests.support import command
from tests.support.agents import write_files
from tests.support.data import image_set
from tests.support.kafka import broker
from tests.support.postgres import Postgres, binaries


def ms(seconds):
    return f"{1000 * seconds:.3g}"


def typical(rig, messages):
    """The median of three, by CPU and by wall time."""
    return Cost(*np.median([rig.push(messages) for _ in range(3)], axis=0))


def compared(first, second, rounds=5):
    """The median ratio of two measures, and the second's median. They take turns, so that noise strikes both."""
    firsts, seconds = np.transpose([(first(), second()) for _ in range(rounds)])
    return np.median(firsts / seconds), np.median(seconds)


def targets(address, options):
    """Work; Target; Measured"""
    with Rig(address, SMALL) as rig:

        def rate(rig=rig):
            return 1 / rig.push(SMALL.usual).cpu

        one = typical(rig, SMALL.usual)
        yield "Kafka to SQLite, 32×32 PNG", "≥ 500 a CPU-second", f"{1 / one.cpu:.0f}"
        share, _ = compared(rate, lambda: 1 / scoring_alone(SMALL), 3)
        yield "against scoring alone", "≥ 75%", f"{share:.0%}"
        if options.alibi:
            sets = image_set("cifar10_train")[:1000], image_set("cifar10_test")[:1500]
            ratio, peer = compared(rate, lambda: cameras_alibi.rate(*sets))
            yield "against alibi-detect's online MMD alone", "≥ 2×", f"{ratio:.2f}× its {peer:.0f}"
        ratio, paper = compared(rate, lambda: 1 / papers_pipeline(SMALL), 3)
        yield "against the paper's pipeline", "≥ 150×", f"{ratio:.0f}× its {paper:.1f}"
        half = 0.5 / one.wall
        latency = ms(np.quantile(rig.live(half)[1], 0.99))
        yield f"Produce to stored row, at half load ({half:.0f} a second)", "p99 ≤ 250 ms", f"{latency} ms"
        yield "Start to first score", "≤ 10 s", f"{rig.start_up:.1f} s"
        with Rig(address, SMALL, cameras=40) as many:
            share, _ = compared(lambda: rate(many), rate)
            yield "40 sources with their own baselines", "≥ 70% of one", f"{share:.0%}"
            yield "Idle, 40 sources", "≤ 2% of a core", f"{many.idle_share():.1%}"
    if binaries():
        with Postgres() as server, Rig(address, SMALL, url=server.new_database()) as rig:
            taken = typical(rig, SMALL.usual).cpu
            yield "Kafka to PostgreSQL, 32×32 PNG", "≥ 500 a CPU-second", f"{1 / taken:.0f}"
    cores, messages = sorted(os.sched_getaffinity(0)), 2 * SMALL.usual
    with Rig(address, SMALL, cores=cores[:1]) as single, Rig(address, SMALL, cores=cores[:2]) as double:
        ratio, _ = compared(lambda: single.push(messages).wall, lambda: double.push(messages).wall)
        yield "Two cores", "≥ 1.7× one", f"{ratio:.2f}×"


def inputs(address, _):
    """Input; Bytes; CPU ms; Decode and views; Compressors; Model and surprise; The rest"""
    for kind in INPUTS:
        with Rig(address, kind) as rig:
            whole = typical(rig, kind.usual).cpu
        parts = stages(kind).values()
        rest = whole - sum(taken for taken, _ in parts)
        shown = (f"{ms(taken)} ({taken / whole:.0%}; {ms(floor)})" for taken, floor in parts)
        yield (
            kind.name,
            f"{len(kind.messages(1)[0]):,}",
            ms(whole),
            *shown,
            f"{ms(rest)} ({rest / whole:.0%})",
        )


def cameras(address, options):
    """Camera; Work; Target; Measured"""
    for kind in options.cameras:
        with Rig(address, kind) as rig:
            ratio, floor = compared(lambda: rig.push(kind.usual).cpu, lambda: plain_decode(kind))  # noqa: B023
        yield kind.name, "A backlog, to stored rows", "≤ 1.2× a decode", f"{ratio:.2f}× its {ms(floor)} ms"
    kind, costs = options.cameras[0], []
    for name, each in [("this release", command.COMMAND), *options.peers]:
        with Rig(address, kind, cameras=40, command=each) as rig:
            # Long enough for the calm frames' pictures to come due twice.
            cpu, waits = rig.live(80, seconds=60)
        costs.append(cpu)
        measured = f"{ms(cpu)} ms a frame ({cpu / costs[0]:.2f}×); p99 {ms(np.quantile(waits, 0.99))} ms"
        yield kind.name, f"40 live at 2 frames a second, {name}", "half of 0.1.1's", measured
    with Rig(address, kind, cameras=40) as rig, rig.watching_memory():
        rig.push(4 * kind.usual)
        yield kind.name, "Memory, 40 sources", "≤ 1.5 GB", f"{rig.peak_memory / 1e9:.2f} GB"
    with Rig(address, MEDIUM, cameras=40, learn=True) as rig:
        stored, fitted = rig.learn(Settings().learn.frames)
    measured = f"{fitted - stored:.0f} s after the last frame, which took {stored:.0f} s"
    yield MEDIUM.name, "40 new cameras, until all have a baseline", "≤ 60 s", measured


def interfaces(address, _):
    """Interface; Input; Images; Start-up, s; CPU ms an image; With ten times as many"""
    for kind in (SMALL, HD):
        sizes = (kind.usual // 4, kind.usual // 4 * 10)
        for name, start_up, *costs in _agents(address, kind, sizes):
            yield name, kind.name, sizes[0], start_up, *map(ms, costs)
        with tempfile.TemporaryDirectory() as folder:
            for name, start_up, *costs in _commands(Path(folder), kind, sizes):
                yield name, kind.name, sizes[0], start_up, *map(ms, costs)


def _agents(address, kind, sizes):
    with Rig(None, kind) as rig:
        yield "`run --folder`", f"{rig.start_up:.1f}", *(rig.push(size).cpu for size in sizes)
    with Rig(address, kind) as rig:
        runs = [(rig.push(size).cpu, _asked(rig, address, size)) for size in sizes]
        with Database(rig.url) as db:
            seen = list(observations.stored(db, "cam-0"))
    yield "`run --kafka`", f"{rig.start_up:.1f}", *(cpu for cpu, _ in runs)

    def rules(size):
        return cost(
            lambda: backtest(Settings().rules, lambda _: kind.baseline.reference, "cam-0", seen[:size]), size
        )

    yield "rules", "", *map(rules, sizes)
    for name in runs[0][1]:
        yield f"`{name}`, start to exit, wall ms", "included", *(walls[name] for _, walls in runs)


def _asked(rig, address, size):
    """The wall seconds of each command that reads what the agent has stored."""
    export = (
        "--every-frame",
        "-k",
        size // 10,
        "--export",
        rig.folder / f"export-{size}",
        "--kafka",
        address,
    )
    windows = (
        "--source",
        "cam-0",
        "--before",
        "1d..",
        "--after",
        "1d..",
        "--out",
        rig.folder / "report.html",
    )
    commands = {"top": ("top",), "top --export": ("top", *export), "report": ("report", *windows)}
    return {name: _whole(*each, "--db", rig.url)[1] for name, each in commands.items()}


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
        yield (
            f"`{name}`",
            f"{wall:.1f}",
            *((cpu - fixed) / size for (cpu, _), size in zip(runs, sizes, strict=True)),
        )
    fits = (_whole("fit", folder / str(size), "--out", folder / "fitted")[0] / size for size in sizes)
    yield "`fit`", "included", *fits
    baseline, images = oddframe.load(file, device="cpu"), kind.repeated(sizes[1])
    baseline.score(images[:300])
    batches = (cost(lambda size=size: baseline.score(images[:size]), size, 1, cpu_seconds) for size in sizes)
    yield "Python, a batch", "", *batches
    singly = (cost(lambda size=size: list(map(baseline.score_one, images[:size])), size, 1) for size in sizes)
    yield "Python, one at a time", "", *singly


PARTS = {part.__name__: part for part in (targets, inputs, cameras, interfaces)}
"""Each yields the rows of a table, whose columns its docstring names."""


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--alibi", is_flag=True, help="Also time alibi-detect, installing it in a venv of its own.")
@click.option(
    "--footage",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder of a real camera's JPEGs, in place of a simulated one. May be repeated.",
)
@click.option(
    "--peer", "peers", type=(str, str), multiple=True, metavar="NAME COMMAND", help="Another oddframe."
)
def main(parts, alibi, footage, peers):
    options = SimpleNamespace(
        alibi=alibi,
        cameras=list(map(Input.of, footage)) or [HD],
        peers=[(name, shlex.split(line)) for name, line in peers],
    )
    torch.set_num_threads(1)
    with broker() as address:
        for name in parts or PARTS:
            columns = PARTS[name].__doc__.split("; ")
            rows = [dict(zip(columns, row, strict=True)) for row in PARTS[name](address, options)]
            print(f"### {name.title()}\n\n{markdown(rows)}", flush=True)


if __name__ == "__main__":
    main()

"""Drift in photos that users send."""

import random
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from benchmarks.drift import mmd
from benchmarks.drift.agent import agent_over, call, first_alert, raised_alerts
from benchmarks.drift.options import FOLDER, time_budget_option
from benchmarks.drift.streams import DRIFTED, by_class, drifts, mixed, resampled, shuffled
from benchmarks.tables import markdown
from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import DEFAULTS
from oddframe.detectors.population import decode
from oddframe.rules.backtest import backtest
from oddframe.store import observations

LEARNT, CLEAN, LEAD = 600, 1500, 150
RESAMPLED = 100_000


@click.command(help="Clean uploads, and each drift against the baseline that the agent learnt from them.")
@click.argument("photos", type=FOLDER)
@click.option("--new", required=True, help="The class to leave out, and then to add.")
@click.option("--depth", default=1)
@click.option(
    "--alibi", is_flag=True, help="Also run alibi-detect's online MMD, in an environment of its own."
)
@time_budget_option
def uploads(photos, new, depth, alibi, time_budget):
    found, draw = by_class(photos, depth), random.Random(0)
    added = found.pop(new)
    normal = shuffled(found, draw)
    clean, later = (
        [path.read_bytes() for path in normal[: LEARNT + CLEAN]],
        normal[LEARNT + CLEAN :][:DRIFTED],
    )
    streams = {name: clean[-LEAD:] + images for name, images in drifts(later, new, added, draw).items()}
    with agent_over({"clean": clean}, settings=f"learn.{time_budget = }") as (folder, db):
        _report_clean(db, draw)
        call(folder, "baselines", "export", "clean", "--out", "learnt.baseline")
        with agent_over(streams, "--baseline", folder / "learnt.baseline") as (_, drifted):
            rows = [first_alert(name, raised_alerts(drifted, name), LEAD) for name in streams]
    print(markdown(rows), flush=True)
    if alibi:
        peer = mmd.delays(clean[:LEARNT], clean[LEARNT:], streams, LEAD, draw)
        print(
            markdown(
                [{"Drift": row["Drift"], "oddframe": row["Alert after"]} | peer[row["Drift"]] for row in rows]
            )
        )


def _report_clean(db, draw):
    frames = [each for each in observations.stored(db, "clean") if not each.collected]
    print(f"{len(frames)} clean uploads: {raised_alerts(db, 'clean') or 'no alert'}. {_content(db, 'clean')}")
    places = resampled(decode(b"".join(each.score.code for each in frames), len(frames)), RESAMPLED, draw)
    drawn = (replace(frames[place], frame_id=n, event_time=n, arrived_at=n) for n, place in enumerate(places))
    raised = backtest(DEFAULTS, partial(stored_reference, db), "clean", drawn)
    said = [(each.fired_frame, each.reason, each.evidence) for each in raised]
    print(f"{RESAMPLED} resampled, with bursts: {said or 'no alert'}", flush=True)


def _content(db, source):
    first = next(each.score for each in observations.stored(db, source) if each.score)
    return (
        f"The baseline has the features of {stored_reference(db, first.baseline).population.content.frames}."
    )


@click.command(help="Each class is left out of what is learnt, and then makes up a fifth of the uploads.")
@click.argument("photos", type=FOLDER)
@click.argument("names", nargs=-1)
@click.option("--depth", default=1)
@click.option("--least", default=60, help="Smaller classes are left out only if NAMES lists them.")
@time_budget_option
def classes(photos, names, depth, least, time_budget):
    found, rows = by_class(photos, depth), []
    for name in names or (name for name in found if len(found[name]) >= least):
        draw = random.Random(0)
        normal = shuffled({other: each for other, each in found.items() if other != name}, draw)
        start = LEARNT + LEAD
        later = mixed(normal[start : start + DRIFTED], shuffled({name: found[name]}, draw), 0.2, draw)
        images = map(Path.read_bytes, normal[:start] + later)
        with agent_over({name: images}, settings=f"learn.{time_budget = }") as (_, db):
            rows.append(first_alert(f"20% {name}", raised_alerts(db, name), start))
            print(rows[-1], _content(db, name), file=sys.stderr, flush=True)
    print(markdown(rows))

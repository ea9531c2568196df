"""Are the default rules quiet on clean streams, and quick and right on faulty ones?

The standard streams need Debian's opencv-doc, and one validation clip needs visp-images-data.
"""

import sys
import time
from collections import defaultdict

import click
import numpy as np

from benchmarks import cameras_alibi, cameras_cases, cameras_faults, cameras_footage
from benchmarks.cameras_cases import FPS
from benchmarks.tables import markdown
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.images import ImageSettings
from oddframe.config.rules import DEFAULTS
from oddframe.imaging.decode import decode
from oddframe.imaging.views import resized
from oddframe.records import Observation
from oddframe.rules.backtest import backtest

_DAY = 86_400 * FPS
_STARTS = 4


@click.command(help=__doc__)
@click.option("--validation", is_flag=True, help="The clips and faults that chose the defaults.")
@click.option("--alibi", is_flag=True, help="Also run alibi-detect, installing it if need be.")
@click.option("--days", default=2, help="Of uploads to simulate by resampling.")
def main(validation, alibi, days):
    quiet, outcomes, peers, notes = [], [], [], []
    for source in _validation() if validation else _standard():
        print(source.name, file=sys.stderr)
        baseline, own = cameras_cases.outcomes(source)
        outcomes += [outcome for outcome in own if outcome.case.reasons]
        quiet.append(_quiet_row(source, own))
        if baseline.reference.independent and days:
            notes.append(_long_run(source, baseline, days))
        if alibi:
            peers += _peer_rows(source)

    listed = [outcome for outcome in outcomes if outcome.case.name in cameras_faults.STANDARD]
    others = [outcome for outcome in outcomes if outcome.case.name in cameras_faults.OTHER]
    tables = [
        quiet,
        _fault_rows("Fault", outcomes, lambda outcome: outcome.case.name),
        _fault_rows("The ten listed faults", listed, lambda outcome: outcome.source),
        _fault_rows("The other faults", others, lambda outcome: outcome.source),
        peers,
    ]
    print(*(markdown(rows) for rows in tables if rows), *notes, sep="\n")


def _standard():
    for name, clip in cameras_footage.STANDARD.items():
        yield from _camera(name, clip, cameras_faults.STANDARD, _STARTS)
    yield cameras_cases.cifar(starts=10)


def _validation():
    for name, clip in cameras_footage.VALIDATION.items():
        yield from _camera(name, clip, cameras_faults.STANDARD | cameras_faults.OTHER, 1)
    for name, clip in cameras_footage.LARGE.items():
        yield from _camera(name, clip, cameras_faults.STANDARD, 1, harmless={})


def _camera(name, clip, faults, starts, harmless=cameras_faults.HARMLESS):
    try:
        yield cameras_cases.camera(name, clip, faults, harmless, starts)
    except FileNotFoundError as error:
        print(f"Left out: {name}, since {error} is missing.\n")


def _quiet_row(source, outcomes):
    clean, *events = (outcome for outcome in outcomes if not outcome.case.reasons)
    paged = [event.case.name for event in events if event.alerts]
    which = f": {', '.join(paged)}" if paged else ""
    return {
        "Stream": source.name,
        "Clean frames": len(source.clean),
        "Alerts": len(clean.alerts),
        "Harmless events that alerted": f"{len(paged)} of {len(events)}{which}" if events else "-",
    }


def _fault_rows(heading, outcomes, key):
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return [{heading: name} | _fault_counts(group) for name, group in groups.items()]


def _fault_counts(outcomes):
    caught = [outcome for outcome in outcomes if outcome.delay]
    delays = [outcome.delay for outcome in caught]
    return {
        "Runs": len(outcomes),
        "Caught in time": len(caught),
        "Right reason": sum(each.right for each in caught),
        "One incident, resolved": sum(each.one_incident for each in caught),
        "Median frames to alert": f"{np.median(delays):.0f}" if delays else "-",
        "Most": max(delays, default="-"),
    }


def _long_run(source, baseline, days):
    """Tries the rules that add up evidence. A rule on single frames meets nothing here that the pool lacks."""
    name, clean = source.name, list(score_images(source.clean, Scorer(baseline, "cpu")))
    draws = np.random.default_rng(0).integers(len(clean), size=days * _DAY)
    began = time.process_time()
    frames = (Observation(n, n / FPS, n / FPS, "scored", clean[draw]) for n, draw in enumerate(draws))
    alerts = backtest(DEFAULTS, lambda _: baseline.reference, name, frames)
    cost = (time.process_time() - began) / len(draws) * 1e6
    return f"{name}, resampled to {len(draws):,} frames: {len(alerts)} alerts; the rules took {cost:.0f} µs a frame."


def _peer_rows(source):
    """It starts afresh at each fault, and again on the same frames without the fault, as a control."""
    cases = [case for case in source.cases if case.reasons]
    faulty = [case.frames[: case.within] for case in cases]
    controls = [source.clean[case.start : case.start + case.within] for case in cases]
    normal, *streams = (
        np.array([resized(decode(each, ImageSettings())) for each in frames])
        for frames in (source.normal, source.clean, *faulty, *controls)
    )
    for length, (clean, *rest) in cameras_alibi.alarms(normal, streams).items():
        alarmed = list(map(bool, rest))
        yield {
            "Stream": source.name,
            "alibi-detect's set run length": f"{length:,}",
            "Alarms, clean": len(clean),
            "Faults: alarm in time": f"{sum(alarmed[: len(cases)])} of {len(cases)}",
            "The same frames, no fault": f"{sum(alarmed[len(cases) :])} of {len(cases)}",
        }


if __name__ == "__main__":
    main()

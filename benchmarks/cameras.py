"""Are the default rules quiet on clean streams, and quick and right on faulty ones?

python -m benchmarks.cameras [--validation] [--alibi]

The standard streams need Debian's opencv-doc, and one validation clip needs visp-images-data.
"""

import argparse
import sys
import time
from collections import defaultdict

import numpy as np

from benchmarks import cameras_alibi, cameras_cases, cameras_faults, cameras_footage
from benchmarks.cameras_cases import FPS, Outcome, replay, spliced
from oddframe.imaging.recipe import Recipe
from oddframe.scoring.fitting import fit
from oddframe.scoring.scorer import Scorer

_DAY = 86_400 * FPS
_STARTS = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--validation", action="store_true", help="the clips and faults that chose the defaults"
    )
    parser.add_argument(
        "--alibi", action="store_true", help="also run alibi-detect, installing it if need be"
    )
    parser.add_argument("--days", type=int, default=2, help="of uploads to simulate by resampling")
    options = parser.parse_args()

    quiet, outcomes, peers, notes = [], [], [], []
    for source in _validation() if options.validation else _standard():
        print(source.name, file=sys.stderr)
        scorer = Scorer(fit(source.normal, Recipe(), device="cpu"), "cpu")
        clean, norms = scorer.score(source.clean), scorer.baseline.norms
        own = [
            Outcome(source.name, case, *replay(spliced(clean, case, scorer.score(case.frames)), norms))
            for case in source.cases
        ]
        outcomes += [outcome for outcome in own if outcome.case.reasons]
        quiet.append(_quiet_row(source, own))
        if norms.independent and options.days:
            notes.append(_long_run(source.name, clean, norms, options.days))
        if options.alibi:
            peers += _peer_rows(source)

    _table(("Stream", "Clean frames", "Alerts", "Harmless events that alerted"), quiet)
    listed = [outcome for outcome in outcomes if outcome.case.name in cameras_faults.STANDARD]
    header = (
        "Runs",
        "Caught in time",
        "Right reason",
        "One incident, resolved",
        "Median frames to alert",
        "Most",
    )
    _table(("Fault", *header), _fault_rows(outcomes, lambda outcome: outcome.case.name))
    _table(("The ten listed faults", *header), _fault_rows(listed, lambda outcome: outcome.source))
    others = [outcome for outcome in outcomes if outcome.case.name in cameras_faults.OTHER]
    _table(("The other faults", *header), _fault_rows(others, lambda outcome: outcome.source))
    _table(
        (
            "Stream",
            "alibi-detect's set run length",
            "Alarms, clean",
            "Faults: alarm in time",
            "The same frames, no fault",
        ),
        peers,
    )
    print(*notes, sep="\n")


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
    paged = [event.case.name for event in events if len(event.first) > len(clean.first)]
    which = f": {', '.join(paged)}" if paged else ""
    return (
        source.name,
        len(source.clean),
        len(clean.first),
        f"{len(paged)} of {len(events)}{which}" if events else "-",
    )


def _fault_rows(outcomes, key):
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    for name, group in groups.items():
        caught = [outcome for outcome in group if outcome.delay]
        delays = [outcome.delay for outcome in caught]
        right, single = sum(each.right for each in caught), sum(each.one_incident for each in caught)
        yield (
            name,
            len(group),
            len(caught),
            right,
            single,
            *((f"{np.median(delays):.0f}", max(delays)) if delays else "--"),
        )


def _long_run(name, clean, norms, days):
    """Tries the rules that add up evidence. A rule on single frames meets nothing here that the pool lacks."""
    draws = np.random.default_rng(0).integers(len(clean), size=days * _DAY)
    began = time.process_time()
    _, alerts = replay((clean[draw] for draw in draws), norms)
    cost = (time.process_time() - began) / len(draws) * 1e6
    return f"{name}, resampled to {len(draws):,} frames: {len(alerts)} alerts; the rules took {cost:.0f} µs a frame."


def _peer_rows(source):
    """It starts afresh at each fault, and again on the same frames without the fault, as a control."""
    cases = [case for case in source.cases if case.reasons]
    faulty = [case.frames[: case.within] for case in cases]
    controls = [source.clean[case.start : case.start + case.within] for case in cases]
    normal, *streams = (
        np.array([each.scene for each in frames])
        for frames in (source.normal, source.clean, *faulty, *controls)
    )
    for length, (clean, *rest) in cameras_alibi.alarms(normal, streams).items():
        counts = (
            f"{sum(map(bool, part))} of {len(cases)}" for part in (rest[: len(cases)], rest[len(cases) :])
        )
        yield source.name, f"{length:,}", len(clean), *counts


def _table(header, rows):
    if rows := list(rows):
        for row in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(str, row)), "|")
        print()


if __name__ == "__main__":
    main()

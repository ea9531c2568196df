"""The test of content alone, on features that are computed once. One run of the agent is one draw; this is many."""

import random

import click
import numpy as np
import torch

from benchmarks.drift.features import embedded
from benchmarks.drift.options import FOLDER
from benchmarks.drift.streams import by_class, mixed, resampled
from benchmarks.drift.uploads import LEAD, LEARNT
from benchmarks.tables import markdown
from oddframe.detectors.features.crowd import Crowd
from oddframe.detectors.population import decode
from oddframe.rules.content import Latest

_SOON, _LATE = 150, 300
_CLEAN_EACH = 10_000


@click.command(help="Each class at a fifth of the uploads, and clean uploads, against many baselines.")
@click.argument("photos", type=FOLDER)
@click.option("--depth", default=1)
@click.option("--least", default=60, help="Smaller classes are never left out.")
@click.option("--most", default=4000, help="Of more photos, a sample is taken.")
@click.option("--baselines", default=10)
def draws(photos, depth, least, most, baselines):
    found = [(name, path) for name, paths in by_class(photos, depth).items() for path in paths]
    found = sorted(random.Random(0).sample(found, min(most, len(found))))
    features = torch.tensor(embedded(path.read_bytes() for _, path in found))
    names, rows = np.array([name for name, _ in found]), []
    for name in (name for name in np.unique(names) if (names == name).sum() >= least):
        delays = np.array([_delay(features, names == name, random.Random(seed)) for seed in range(baselines)])
        counts = {f"Within {limit}": f"{(delays <= limit).sum()} of {baselines}" for limit in (_SOON, _LATE)}
        rows.append({"Class at 20%": name, "Median delay": f"{np.median(delays):.0f}"} | counts)
    print(markdown(rows), flush=True)
    peaks = [round(_peak(features, random.Random(seed)), 2) for seed in range(baselines)]
    print(f"The highest share of the limit in {_CLEAN_EACH} clean uploads with bursts, by baseline: {peaks}")


def _delay(features, is_new, draw):
    normal, new = (
        draw.sample(each, len(each)) for each in (np.flatnonzero(at).tolist() for at in (~is_new, is_new))
    )
    start = LEARNT + LEAD
    codes, content = _coded(features[normal[:start] + mixed(normal[start:][:_LATE], new, 0.2, draw)])
    ratios = list(_ratios(codes, content))[LEAD:]
    return next((count for count, ratio in enumerate(ratios, 1) if ratio >= 1), np.inf)


def _peak(features, draw):
    codes, content = _coded(features[draw.sample(range(len(features)), len(features))])
    places = resampled(decode(b"".join(codes), len(codes)), _CLEAN_EACH, draw)
    return max(_ratios([codes[place] for place in places], content))


def _coded(features):
    """The first are learnt from, and the rest get codes."""
    crowd, content = Crowd.fit(features[:LEARNT], turned=[features[:1]])
    return crowd.codes(features[LEARNT:]), content


def _ratios(codes, content):
    latest = Latest()
    for code in codes:
        shift = latest.add(code) and latest.shift(content)
        yield shift.ratio if shift else 0

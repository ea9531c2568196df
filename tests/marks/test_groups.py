"""Which uploads count as like those that were marked fine, on made-up codes."""

import numpy as np
import pytest

from oddframe.detectors.channels import SAME
from oddframe.detectors.fine.groups import Groups, Space, Traits, gathered
from oddframe.detectors.population import Content, Population, encode
from oddframe.detectors.reference import Reference, Spread

FEATURES, STEPS = 256, 2.2


def reference():
    values = np.random.default_rng(0).normal(size=600)
    spreads = {"surprise": Spread.of(abs(values)), "sharpness": Spread.of(0.2 * values)}
    content = Content.model_construct(square=FEATURES * STEPS**2, spread=FEATURES**0.5 * STEPS**2)
    shares = Population.model_fields["shares"].annotation(0, 0, 0, 0, 0)
    population = Population.model_construct(sides=(50, 200), shares=shares, content=content)
    return Reference.model_construct(kind="uploads", spreads=spreads, size=None, population=population)


def uploads(count, seed, kind=0, sigmas=0.0, side=100, **channels):
    """Each kind departs from normal in a direction of its own."""
    random, direction = np.random.default_rng(seed), np.random.default_rng([kind, 1]).normal(size=FEATURES)
    features = random.normal(size=(count, FEATURES)) + sigmas * direction / np.linalg.norm(direction)
    return [
        Traits(
            {"surprise": 1.0, "sharpness": random.normal(0, 0.2)} | channels,
            side,
            side,
            1000 * seed + n,
            code,
        )
        for n, code in enumerate(encode(STEPS * features))
    ]


def excused(groups, frames):
    return np.mean([bool(groups.match(frame)) for frame in frames])


def test_a_new_class_is_picked_out_and_excuses_nothing_else():
    window = uploads(120, 1) + uploads(30, 2, 1, 7)
    members = gathered(window, Space(reference()))
    assert members[120:].all() and members[:120].sum() <= 3
    groups = Groups({"alert": window[120:]}, reference())
    assert excused(groups, uploads(200, 3, 1, 7)) > 0.95
    for others in ({}, {"kind": 2, "sigmas": 7}):
        assert excused(groups, uploads(200, 4, **others)) < 0.02
    for fault in ({"sharpness": -1.5}, {"surprise": 6.0}, {"side": 30}):
        assert excused(groups, uploads(50, 5, 1, 7, **fault)) == 0


@pytest.mark.parametrize(("sigmas", "joins"), [(4, False), (9, True)])
def test_frames_marked_one_by_one_excuse_their_copies_and_only_a_plain_class(sigmas, joins):
    marked = uploads(60, 1) + uploads(30, 2, 1, sigmas)
    groups = Groups({None: marked}, reference())
    assert groups.match(marked[0]) == groups.match(marked[0]._replace(digest=-1)) == SAME
    assert excused(groups, uploads(100, 3, 1, sigmas)) == pytest.approx(float(joins), abs=0.05)

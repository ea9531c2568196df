"""What a digest lists, and that its frames are known in time for their pictures to be kept."""

import random
from dataclasses import replace

import pytest

from oddframe.config.rules import TopK
from oddframe.rules.backtest import backtest_together
from oddframe.rules.top_k import Contenders
from tests.rules.timeline import alerts, frames, observations, reference


def test_copies_of_a_picture_are_listed_once_with_their_count():
    timeline = (frames(1, surprise=9, digest=1) + frames(5)) * 4 + frames(1, surprise=8)
    (digest,) = alerts(timeline, baseline="uploads", rules=[TopK(every="1h", k=2)])
    assert [(entry.frame_id, entry.copies) for entry in digest.frames] == [(0, 4), (24, 1)]


@pytest.mark.parametrize("per_source", [False, True])
@pytest.mark.parametrize(("baseline", "replicas"), [("uploads", 1), ("uploads", 3), ("camera", 1)])
def test_every_listed_frame_was_a_contender_and_few_others_were(baseline, replicas, per_source):
    rules, draw = [TopK(every="100s", k=3, per_source=per_source)], random.Random(0)
    streams = {
        name: [
            replace(each, frame_id=10_000 * seed + each.frame_id)
            for each in observations(frames(2500), baseline, seed=seed)
        ]
        for seed, name in enumerate("ab")
    }
    agents, admitted = [Contenders() for _ in range(replicas)], set()
    for each in agents:
        each.configure(rules)
    for pair in zip(*streams.values(), strict=True):
        for name, frame in zip(streams, pair, strict=True):
            if draw.choice(agents).admits(name, frame, reference(baseline)):
                admitted.add(frame.frame_id)
    digests = backtest_together(rules, reference, streams)
    assert len({digest.id for digest in digests}) == (6 if per_source else 3)
    assert {entry.frame_id for digest in digests for entry in digest.frames} <= admitted
    assert len(admitted) < 400

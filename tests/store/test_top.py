import random

from oddframe.store import rule_states
from oddframe.store.top import top
from tests.support.rows import scored, source_ids, store

NAMES = ("a", "b", "c")


def test_top_agrees_with_sorting_everything(db):
    rng = random.Random(0)
    ids = source_ids(db, *NAMES)
    # Episodes of all lengths: seconds, minutes, and across whole hours.
    spans = [(ids[0], 100, 130), (ids[0], 3000, 11_000), (ids[1], 500, 900), (ids[1], 7000, 7300)]
    outcomes = [
        scored(rng.choice(ids), float(time), rng.random() * 5, rng.random()) for time in range(1, 15_000, 7)
    ]
    added = store(db, outcomes[:1900]) | store(db, outcomes[1900:], rolled_up=False)
    with db.write() as connection:
        rule_states.save(
            connection,
            [],
            [{"source_id": s, "started_at": a, "ended_at": b, "frames": 9} for s, a, b in spans],
        )

    def expected(k, by, names, since, until, every_frame):
        listed, episodes = [], set()
        value = {"surprise": lambda score: score.surprise, "s": lambda score: score.scene.s}[by]
        for frame, outcome in sorted(added.items(), key=lambda pair: -value(pair[1].score)):
            source, time = outcome.source_id, outcome.frame.event_time
            episode = next(
                (span for span in spans if span[0] == source and span[1] <= time <= span[2]), frame
            )
            if (
                since < time <= until
                and NAMES[ids.index(source)] in (names or NAMES)
                and (every_frame or episode not in episodes)
            ):
                listed.append(frame)
                episodes.add(episode)
        return listed[:k]

    with db.read() as connection:
        for _ in range(60):
            since = rng.choice([0, rng.uniform(0, 15_000)])
            ask = {
                "k": rng.choice([1, 5, 40, 700]),
                "by": rng.choice(["surprise", "s"]),
                "names": rng.choice([None, ["a"], ["b", "c"]]),
                "since": since,
                "until": since + rng.choice([50, 4000, 20_000]),
                "every_frame": rng.random() < 0.5,
            }
            assert [frame.frame for frame in top(connection, **ask)] == expected(**ask), ask


def test_frames_with_one_score_and_one_time_are_each_listed_once(db):
    (cam,) = source_ids(db, "cam")
    added = store(db, [scored(cam, 5.0, 1.0) for _ in range(600)])
    with db.read() as connection:
        assert sorted(frame.frame for frame in top(connection, 1000)) == sorted(added)

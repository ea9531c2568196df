import random

import pytest
import sqlalchemy as sa

import oddframe
from oddframe.errors import FilterError
from oddframe.store import meta, rule_states, tables
from oddframe.store.top import top
from tests.support.command import rows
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


VALUES = ["4.2", 4.2, "4.10", 4.1, 1, 1.0, "1", True, "true", False, 0, "", "é'\"%", [1, "x"], 10**20, None]
MATCHES = {
    "4.2": [0, 1],
    "4.10": [2, 3],
    "4.1": [3],
    "1": [4, 5, 6, 13],
    "1e0": [4, 5, 13],
    "true": [7, 8],
    "False": [9],
    "0": [10],
    "": [11],
    "é'\"%": [12],
    "x": [13],
    str(10**20): [14],
    "null": [],
    "nan": [],
    "1e999": [],
}


@pytest.mark.parametrize("rolled_up", [True, False])
def test_a_filter_takes_values_as_people_type_them(db, rolled_up):
    (form,), name = source_ids(db, "form"), 'meta."odd.name"[*]'
    outcomes = [scored(form, 3600.0 * n + 1, -n, meta={name: value}) for n, value in enumerate(VALUES)]
    ids = sorted(store(db, [*outcomes, scored(form, 1.0, 9)], rolled_up=rolled_up))
    with db.read() as connection:
        for text, places in MATCHES.items():
            found = top(connection, 99, where={name: [text]}, every_frame=True)
            assert [ids.index(frame.frame) for frame in found] == places, text


def test_filters_and_copies_agree_with_sorting_everything(db):
    rng, ids = random.Random(1), source_ids(db, "a", "b")
    outcomes = []
    for time in range(1, 15_000, 11):
        fields = {"version": rng.choices("abc", [90, 9, 1])[0], "lane": rng.randrange(3), "request": time}
        digest = rng.randrange(20) if rng.random() < 0.4 else None
        outcomes.append(scored(rng.choice(ids), float(time), rng.random(), rng.random(), digest, meta=fields))
    rng.shuffle(outcomes)
    added = store(db, outcomes[:600]) | store(db, outcomes[600:1200]) | store(db, outcomes[1200:], 0.0, False)

    def expected(k, by, since, where):
        groups = {}
        value = {"surprise": lambda score: score.surprise, "s": lambda score: score.scene.s}[by]
        for frame, each in sorted(added.items(), key=lambda pair: -value(pair[1].score)):
            if each.frame.event_time > since and all(str(each.frame.meta[n]) in where[n] for n in where):
                groups.setdefault((each.source_id, each.score.digest), []).append(frame)
        return [(group[0], len(group)) for group in groups.values()][:k]

    choices = {"version": "abc", "lane": "012", "request": ["12", "23", "13"]}
    with db.read() as connection:
        for _ in range(60):
            ask = {
                "k": rng.choice([1, 5, 700]),
                "by": rng.choice(["surprise", "s"]),
                "since": rng.choice([0, rng.uniform(0, 15_000)]),
                "where": {
                    name: rng.sample(choices[name], rng.choice([1, 1, 2]))
                    for name in rng.sample(list(choices), rng.choice([0, 1, 1, 2]))
                },
            }
            assert [(frame.frame, frame.copies) for frame in top(connection, **ask)] == expected(**ask), ask


def test_a_rare_value_is_found_without_opening_the_hours_that_lack_it(db):
    (form,) = source_ids(db, "form")
    store(db, [scored(form, 3600.0 * n + 1, n, meta={"version": "old" if n else "new"}) for n in range(200)])
    with db.read() as connection:
        statements = []
        sa.event.listen(connection, "before_execute", lambda *_: statements.append(1))
        assert [frame.surprise for frame in top(connection, 10, where={"version": ["new"]})] == [0]
    assert len(statements) < 15


def test_the_command_and_python_filter_and_refuse_a_field_that_is_not_stored(db, db_url):
    (form,) = source_ids(db, "form")
    versions = {9: "4.1", 8: "4.2", 7: "4.2", 6: "4.3"}
    store(db, [scored(form, 1.0, n, digest=5, meta={"app.version": v}) for n, v in versions.items()])
    (row,) = rows("top", "--db", db_url, "--where", "app.version=4.2", "--where", "app.version = 4.3")
    assert (row["surprise"], row["copies"]) == (8, 3)
    assert [(each.surprise, each.copies) for each in oddframe.top(db_url, where={"app.version": 4.2})] == [
        (8, 2)
    ]
    for where, said in [
        ({"app.verison": 1}, "did you mean app.version?"),
        ({"lane": 1}, r"`envelope.meta` lists those to store \(so far: app.version\)"),
        ({"app.version": None}, "must be text"),
        ({"app.version": []}, "no value"),
        ({"app.version": "\0"}, "NUL"),
        ("app.version=4.2", "must be a dict"),
    ]:
        with pytest.raises(FilterError, match=said):
            oddframe.top(db_url, where=where)


def test_the_roll_ups_of_fields_go_with_their_frames(db):
    (form,) = source_ids(db, "form")
    store(db, [scored(form, 3600.0 * n, 1, meta={"request": n}) for n in range(5)])
    with db.write() as connection:
        connection.execute(tables.frames.delete().where(tables.frames.c.hour < 3))
        assert [meta.prune(connection, 2) for _ in range(3)] == [2, 1, 0]

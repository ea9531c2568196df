"""The comparison of two sets of stored fields."""

import random
import uuid

import pytest

from oddframe.rules.metadata import MOST_FIELDS, differences, flat


def harmless(count, seed):
    """Fields that say nothing of a frame, though most of them change with time."""
    draw, user, load = random.Random(seed), 0, 0.0
    for number in range(count):
        user += draw.random() < 0.1
        load = 0.95 * load + draw.gauss(0, 1)
        yield {
            "request": str(uuid.UUID(int=draw.getrandbits(128))),
            "n": number,
            "of_worker": number // 3 + 40 * draw.randrange(3),
            "sent": 1_790_000_000_000 + 100 * number + draw.randrange(60_000),
            "day": f"2026-03-{1 + number // 450:02}",
            "batch": f"b{number // 40}",
            "userId": 5000 + user,
            "os": random.Random(1000 * seed + user).choice(["ios", "android"]),
            "country": draw.choices(["de", "fr", "us", "jp"], [5, 3, 1, 1])[0],
            "load": load,
            "confidence": draw.betavariate(8, 2),
        }


def said(these, others):
    return [each.words("before") for each in differences(these, others)]


@pytest.mark.parametrize("last", [6, 30, 150])
def test_ids_clocks_counters_sessions_and_chance_are_no_difference(last):
    for seed in range(25):
        rows = list(harmless(450 + last, seed))
        assert said(rows[-last:], rows[:-last]) == []


def test_a_value_and_a_number_that_differ_are_told_among_harmless_fields():
    rows = list(harmless(480, 0))
    others = [each | {"app": {"version": "4.1" if n % 5 else "4.2"}} for n, each in enumerate(rows[:450])]
    these = [
        each | {"app": {"version": "4.2" if n % 15 else "4.1"}, "confidence": 0.3 + n * 7 % 31 / 150}
        for n, each in enumerate(rows[450:])
    ]
    assert sorted(said(these, others)) == [
        "93% have app.version = 4.2, against 20% before",
        "the median confidence is 0.397, against 0.81 before",
    ]


def test_a_release_that_replaces_another_is_told_though_it_is_one_run():
    assert said([{"model": 8}] * 30, [{"model": 7}] * 300 + [{"model": 8}] * 3) == [
        "100% have model = 8, against 1% before"
    ]


def test_a_field_that_has_gone_is_told_but_not_that_none_was_stored_before():
    assert said([{"a": 1}] * 30, [{"a": 1, "exif": True}] * 30) == ["100% have no exif, against 0% before"]
    assert said([{"a": 1}] * 30, [None] * 300) == []


def test_a_number_in_a_header_is_a_number():
    draw = random.Random(0)
    these, others = ([{"$header.p": str(draw.gauss(at, 0.001))} for _ in range(60)] for at in (100.01, 100))
    assert said(these, others) == ["the median $header.p is 100.01, against 100 before"]


def test_a_small_difference_is_left_out_however_sure():
    draw = random.Random(0)
    these, others = (
        [{"p": draw.gauss(at / 10, 1), "ios": draw.random() < 0.5 + at / 10} for _ in range(5000)]
        for at in (1, 0)
    )
    assert said(these, others) == []


def test_fields_are_few_short_printable_and_only_those_that_were_chosen():
    fields = flat(
        {"claimed_time": "x", "a": "\x1b[2J\n" + "x" * 4000, "b": dict.fromkeys(map(str, range(99)), 1)}
    )
    assert len(fields) == MOST_FIELDS
    assert "claimed_time" not in flat({"claimed_time": "x"})
    assert fields["a"].isprintable()
    assert len(fields["a"]) == 80


@pytest.mark.parametrize("seed", range(10))
def test_any_json_is_compared(seed):
    draw = random.Random(seed)
    values = [
        None,
        True,
        10**400,
        -1e308,
        1e308,
        "nan",
        "",
        "1_0",
        [],
        [[]],
        [1, "a"],
        {},
        {"x": [None]},
        0.5,
    ]
    pools = [draw.sample(values, 3) + [draw.random() for _ in range(seed)] for _ in range(2)]
    these, others = ([{"f": draw.choice(pool)} for _ in range(40)] for pool in pools)
    assert all(text.isprintable() for text in said(these, others))

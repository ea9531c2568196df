"""How the stored fields of some frames differ from those of others, where that is more than chance."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from math import inf, isfinite, log
from typing import NamedTuple

import numpy as np

from oddframe.text import printable

Meta = Mapping[str, object] | None

MISSING = ""
"""The value of a field that a frame lacks."""
MOST_FIELDS = 32
_LONGEST = 80
"""Characters of a field's name or value."""
_CHANCE = 1e-3
"""The most that the probability of any difference may be, between two sets that do not differ."""
_FEWEST = 5
_LEAST_RISE, _LEAST_ODDS = 0.15, 4.0
"""By how much a value's share must be higher, and by what factor its odds."""
_LEAST_LEAD = 0.2
"""How far from a half the probability must be that one set's number is above the other's."""
_MOST_LABELS = 8
"""A numeric field with no more values than this is a set of labels, and has no median worth telling."""
_COUNTER = 0.5
"""A number whose rank follows time more closely than this counts something, perhaps for several workers."""
_MOST_SWITCHES = 2
"""A field that changes no more often than this is a setting, such as a release, and not a run of sessions."""
_NO_MEASURE = re.compile(
    r"(^|[\W_])(id|uuid|version|build|code|ts|at|timestamp|offset|seq|sequence)$", re.IGNORECASE
)
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?|1\d{9}(\d{3}){0,3}(\.\d+)?")
"""ISO 8601, or since the epoch in seconds to nanoseconds."""


class Difference(NamedTuple):
    field: str
    value: str | None
    """None where the field is a number."""
    these: float
    others: float
    """The shares of frames that have the value, or the medians of the number."""

    def words(self, others: str, these: str = "") -> str:
        """As in "93% have app.version = 4.2, against 20% before", where `others` is "before"."""
        of = f" of {these}" if these else ""
        if self.value is None:
            one, other = _apart(self.these, self.others)
            return f"the median {self.field}{of} is {one}, against {other} {others}"
        return (
            f"{self.these:.0%}{of} have {having(self.field, self.value)}, against {self.others:.0%} {others}"
        )


def having(field: str, value: str) -> str:
    return f"no {field}" if value == MISSING else f"{field} = {value}"


def chosen(meta: Meta) -> dict[str, object]:
    """The fields that `envelope.meta` lists, without the one that the agent adds."""
    return {name: value for name, value in (meta or {}).items() if name != "claimed_time"}


def flat(meta: Meta) -> dict[str, str]:
    """Each value as short, printable text. An object's members are fields of their own, as in `app.version`."""
    return {_short(name): _short(text) for name, text in islice(_leaves(chosen(meta), ""), MOST_FIELDS)}


def differences(these: Sequence[Meta], others: Sequence[Meta]) -> list[Difference]:
    """At most one for each field, the surest first. The sets share no frame, and each is in time order.

    Neighbours that are alike count as one, so a counter, a clock or one user's session is no evidence.
    """
    sets = [[fields for meta in each if (fields := flat(meta))] for each in (these, others)]
    if min(map(len, sets)) < _FEWEST:
        return []
    names = Counter(name for each in sets for fields in each for name in fields).most_common(MOST_FIELDS)
    found: list[tuple[float, Difference]] = []
    for name, _ in names:
        one, other = ([fields.get(name, MISSING) for fields in each] for each in sets)
        if not any(_TIME.fullmatch(value) for value in (one[0], one[-1])):
            tests = (test(name, one, other) for test in (_moved, _gathered))
            found += islice((each for each in tests if each and each[0] > log(len(names) / _CHANCE)), 1)
    return [difference for _, difference in sorted(found, key=lambda each: (-each[0], each[1].field))]


def _gathered(name: str, one: list[str], other: list[str]) -> tuple[float, Difference] | None:
    """The value whose share has risen most, with the log likelihood ratio of that, less the luck of choosing it."""
    counts, rest = Counter(one), Counter(other)
    value = max(counts, key=lambda each: counts[each] / len(one) - rest[each] / len(other))
    share, usual = counts[value] / len(one), rest[value] / len(other)
    if counts[value] < _FEWEST or share - usual < _LEAST_RISE:
        return None
    if share * (1 - usual) < _LEAST_ODDS * usual * (1 - share):
        return None
    ratio = rise(counts[value], len(one), rest[value], len(other))
    return ratio / _run(one, other) - log(len(counts | rest)), Difference(name, value, share, usual)


def rise(hits: int, count: int, other_hits: int, other_count: int) -> float:
    """The log likelihood ratio that the first share is the higher one, against that both are the same."""
    if hits * other_count <= other_hits * count:
        return 0.0
    apart = _log_likelihood(hits, count) + _log_likelihood(other_hits, other_count)
    return apart - _log_likelihood(hits + other_hits, count + other_count)


def _log_likelihood(hits: int, count: int) -> float:
    return sum(each * log(each / count) for each in (hits, count - hits) if each)


def _run(*sets: list[str]) -> float:
    """How many frames are worth one independent frame, by how seldom neighbours differ."""
    changes = sum(one != next_ for each in sets for one, next_ in pairwise(each))
    if changes <= _MOST_SWITCHES:
        return 1.0
    shuffled = sum(len(each) - sum(n * n for n in Counter(each).values()) / len(each) for each in sets)
    return max(2 * shuffled / changes - 1, 1.0)


def _moved(name: str, one: list[str], other: list[str]) -> tuple[float, Difference] | None:
    """Mann and Whitney's test, with z²/2 as its log likelihood ratio."""
    these, others = _numbers(one), _numbers(other)
    if _NO_MEASURE.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name)) or min(len(these), len(others)) < _FEWEST:
        return None
    values, places, ties = np.unique(these + others, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - ties / 2)[places] / len(places)
    parts = np.split(ranks, [len(these)])
    lead, medians = parts[0].mean() - parts[1].mean(), (float(np.median(these)), float(np.median(others)))
    if len(values) <= _MOST_LABELS or abs(lead) < _LEAST_LEAD or medians[0] == medians[1]:
        return None
    longer = max(parts, key=len)
    if longer.var() and np.corrcoef(longer, np.arange(len(longer)))[0, 1] > _COUNTER:
        return None
    # By von Neumann's ratio: under independence, a step between neighbours has twice the variance of a value.
    steps = sum(np.square(np.diff(each)).sum() for each in parts)
    run = max(4 * sum(each.var() * len(each) for each in parts) / steps - 1, 1) if steps else inf
    variance = ranks.var() * (1 / len(these) + 1 / len(others)) * run
    return float(lead**2 / variance / 2), Difference(name, None, *medians)


def _numbers(values: list[str]) -> list[float]:
    """None unless all are. A Kafka header holds its number as text."""
    with suppress(ValueError):
        return [number for each in values if each != MISSING and isfinite(number := float(each))]
    return []


def _apart(*numbers: float) -> tuple[str, ...]:
    """With the fewest digits that tell them apart."""
    for digits in range(3, 18):
        texts = tuple(
            np.format_float_positional(each, digits, fractional=False, trim="-") for each in numbers
        )
        if len(set(texts)) > 1:
            break
    return tuple(map(_short, texts))


def _leaves(members: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    # Sorted, since PostgreSQL does not keep the order of an object's members. Objects come last, as one may be large.
    for name, value in sorted(members.items(), key=lambda each: (isinstance(each[1], dict), each[0])):
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif isinstance(value, list) and len(value) == 1:
            yield from _leaves({name: value[0]}, prefix)
        elif value is not None:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _short(text: str) -> str:
    text = printable(text[: _LONGEST + 1])
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"

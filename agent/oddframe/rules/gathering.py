"""Says where an alert's odd frames gather among the stored fields, and how a numeric field has moved."""

from collections.abc import Sequence

from oddframe.rules.findings import Finding, Rank, Recalled
from oddframe.rules.metadata import differences

_FEWEST_ODD = 5
_MOST_SENTENCES = 3
_GATHERED, _REPLACED = 0.5, 0.9
"""The share of odd frames that a value must have: against the traffic around them, and against earlier traffic.

The second is higher, because any rollout that is under way makes later frames differ from earlier ones.
"""
_ODD = "the odd frames"


def gathering(finding: Finding, history: Sequence[Recalled]) -> str:
    """Sentences for the alert's evidence; none if no field sets the odd frames apart."""
    flags = [_is_odd(finding, each) for each in history]
    if finding.rank == Rank.DELIVERY:
        onset = flags.index(True) if any(flags) else len(flags)
    else:
        onset = sum(each.number < finding.onset for each in history)
    since = [(each.frame.meta, flag) for each, flag in zip(history[onset:], flags[onset:], strict=True)]
    odd, rest = ([meta for meta, flag in since if flag is wanted] for wanted in (True, False))
    if len(odd) < _FEWEST_ODD:
        return ""
    moved = differences(odd, [each.frame.meta for each in history[:onset]])
    said = {each.field: each.words("before", _ODD) for each in moved if each.value is None}
    values = {}
    for each in differences(odd, rest):
        if each.value is None:
            said.setdefault(each.field, each.words("in the others", _ODD))
        elif each.these >= _GATHERED:
            share = (each.these * len(odd) + each.others * len(rest)) / len(since)
            values[each.field] = each._replace(others=share).words("of traffic", _ODD)
    for each in moved:
        if each.value is not None and each.these >= _REPLACED:
            values.setdefault(each.field, each.words("before", _ODD))
    # Values lead, but leave room for a number.
    numbers = [words for name, words in said.items() if name not in values]
    sentences = [*list(values.values())[: _MOST_SENTENCES - bool(numbers)], *numbers][:_MOST_SENTENCES]
    return " ".join(f"{each[0].upper()}{each[1:]}." for each in sentences)


def _is_odd(finding: Finding, past: Recalled) -> bool | None:
    """None for a frame that says nothing either way."""
    if finding.rank == Rank.DELIVERY:
        return None if past.frame.status == "skipped" else past.frame.status == "rejected"
    if finding.bound is None:
        return True if past.reading else None
    return finding.bound.is_passed(past.reading) if finding.bound.channel in past.reading else None

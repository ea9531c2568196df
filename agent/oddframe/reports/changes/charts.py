"""One measure as a timeline and as a histogram. Labels are HTML, so that they keep their size on a phone."""

from collections.abc import Iterable
from math import ceil, floor, log10

import numpy as np

from oddframe.reports.changes.case import Case
from oddframe.reports.changes.markup import Node, h
from oddframe.reports.changes.measures import MEASURES, Floats
from oddframe.reports.changes.shifts import Shift, share
from oddframe.text import iso

_MOST_DOTS, _BINS, _TICKS = 1500, 28, 6
_OUTLYING = 0.005
"""The share of a window at each end that may lie off the scale, and is drawn at its edge."""
_LEAST_WIDTH = 0.2
"""Of a timeline, for the shorter window."""
_CANVAS = {"viewBox": "0 0 1000 1000", "preserveAspectRatio": "none", "aria-hidden": "true"}


def moment(time: float) -> Node:
    """In UTC, until the console puts it in the reader's zone."""
    exact = iso(time) or ""
    return h("time", {"datetime": exact}, f"{exact[:10]} {exact[11:19]} UTC")


def charts(case: Case, shift: Shift) -> list[Node]:
    split, end = len(case.before.frames), len(case.before.frames) + len(case.after.frames)
    sides = shift.values[:split], shift.values[split:end]
    ends = [np.nanquantile(side, (_OUTLYING, 1 - _OUTLYING), method="nearest") for side in sides]
    low, high = min(float(np.min(ends)), shift.limit), max(float(np.max(ends)), shift.limit)
    margin = 0.04 * (high - low) or 0.5
    low, high = low - margin, high + margin
    before, after = (((side - low) / (high - low)).clip(0, 1) for side in sides)
    label = MEASURES[shift.name].label
    ticks = {
        label(value): (value - low) / (high - low)
        for value in _round_values(low, high, shift.name == "copies")
    }
    limit = (shift.limit - low) / (high - low) if shift.evidence and shift.name != "copies" else None
    return [_timeline(case, before, after, ticks, limit), _histogram(before, after, ticks, limit)]


def _round_values(low: float, high: float, whole: bool) -> list[float]:
    power = 10.0 ** floor(log10((high - low) / _TICKS))
    step = max(next(power * each for each in (1, 2, 5, 10) if (high - low) / (power * each) <= _TICKS), whole)
    return [step * each for each in range(ceil(low / step), floor(high / step) + 1)]


def _timeline(
    case: Case, before: Floats, after: Floats, ticks: dict[str, float], limit: float | None
) -> Node:
    """By frame and not by time: the windows may be weeks apart, and files may all have one time."""
    split = float(np.clip(len(before) / (len(before) + len(after)), _LEAST_WIDTH, 1 - _LEAST_WIDTH))
    paths = []
    for name, side, start, width in (("earlier", before, 0.0, split), ("later", after, split, 1 - split)):
        across = start + width * (np.arange(len(side)) + 0.5) / len(side)
        shown = np.flatnonzero(np.isfinite(side))
        shown = np.random.default_rng(0).permutation(shown)[: ceil(_MOST_DOTS * width)]
        dots = "".join(f"M{1000 * across[at]:.0f} {1000 * (1 - side[at]):.0f}h.01" for at in shown)
        paths.append(h(f"path.dots.{name}", {"d": dots}))
    fired = None if case.fired_at is None else split + (1 - split) * (case.fired_at + 0.5) / len(after)
    first, last = case.before.frames[0].time, case.after.frames[-1].time
    area = h(
        "div.area",
        {"role": "img", "aria-label": "Timeline: a dot for each frame, in order"},
        (h("div.level", _at("bottom", place), h("span", None, text)) for text, place in ticks.items()),
        h("div.since", _at("left", split)),
        limit is not None and h("div.limit.across", _at("bottom", limit)),
        h("svg", _CANVAS, paths),
        fired is not None
        and h(f"div.fired{'.late' * (fired > 0.7)}", _at("left", fired), h("span", None, "Alert")),
    )
    ends = (moment(first), moment(last)) if first is not None and last is not None else ("first", "last")
    return h("div.frames", None, area, h("div.ends", None, (h("span", None, each) for each in ends)))


def _histogram(before: Floats, after: Floats, ticks: dict[str, float], limit: float | None) -> Node:
    known = [side[np.isfinite(side)] for side in (before, after)]
    shares = [np.histogram(side, _BINS, (0, 1))[0] / len(side) for side in known]
    top = float(np.max(shares))
    bars = (h(f"path.bars.{name}", {"d": _bars(own / top, side)}) for side, (name, own) in enumerate(
        zip(("earlier", "later"), shares, strict=True)
    ))  # fmt: skip
    area = h(
        "div.area",
        {"role": "img", "aria-label": "Histogram: the share of each window's frames at each value"},
        (h("div.level", _at("bottom", part), h("span", None, share(part * top))) for part in (0, 0.5, 1)),
        limit is not None and h("div.limit.upright", _at("left", limit)),
        h("svg", _CANVAS, bars),
        (h("span.tick", _at("left", place), text) for text, place in ticks.items()),
    )
    return h("div.spread", None, area)


def _bars(heights: Iterable[float], side: int) -> str:
    """The two windows' bars stand side by side. The least is still tall enough to see."""
    pitch = 1000 / _BINS
    width = 0.42 * pitch
    return "".join(
        f"M{pitch * (place + 0.08) + width * side:.1f} 1000V{1000 * (1 - max(height, 0.012)):.0f}h{width:.1f}V1000z"
        for place, height in enumerate(heights)
        if height
    )


def _at(edge: str, place: float) -> dict[str, dict[str, str]]:
    return {"style": {edge: f"{place:.2%}"}}

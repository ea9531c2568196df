"""Lays a comparison out, for the console and for a file alike."""

from collections.abc import Callable, Sequence
from math import isnan
from typing import NamedTuple

from oddframe.reports.changes.case import Scored, Window
from oddframe.reports.changes.charts import charts, moment
from oddframe.reports.changes.comparison import Comparison, Grids, Group, Tile
from oddframe.reports.changes.markup import Node, h
from oddframe.reports.changes.measures import MEASURES
from oddframe.reports.changes.shifts import Shift

_MOST_CHARTS = 3
_TINY = 64
"""Pixels. Smoothing a smaller picture would make it look blurred."""
_NO_PICTURES = "No picture of these frames is kept. Pictures expire, and may be turned off."


class Addresses(NamedTuple):
    """Where a frame's picture, heat map and page are, if anywhere."""

    picture: Callable[[Scored], str | None]
    heat: Callable[[Scored], str | None]
    page: Callable[[Scored], str | None]


def view(comparison: Comparison, addresses: Addresses) -> list[Node]:
    layout = _Layout(comparison, addresses)
    findings = h(
        "div.card.padded.findings",
        None,
        h("ul", None, (h("li", None, text) for text in comparison.findings)),
        comparison.metadata and h("h3", None, "By metadata"),
        comparison.metadata
        and h("ul", None, (h("li", None, h("bdi", None, text)) for text in comparison.metadata)),
        comparison.notes and h("small.muted", None, " ".join(comparison.notes)),
    )
    sections = [
        _section("What changed", findings),
        layout.sides(),
        layout.groups(),
        _section("Frame by frame", [layout.chart(shift) for shift in comparison.shifts[:_MOST_CHARTS]]),
    ]
    return list(filter(None, sections))


def _section(title: str, *body: object, aside: Node | None = None) -> Node:
    return h("section.changes", None, h("header", None, h("h2", None, title), aside), body)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class _Layout:
    def __init__(self, comparison: Comparison, addresses: Addresses) -> None:
        self._comparison, self._case, self._addresses = comparison, comparison.case, addresses
        self._lead, self._kind = comparison.shifts[0], comparison.case.limits.reference.kind

    def sides(self) -> Node:
        found, case = self._comparison, self._case
        sides = (
            self._side("earlier", "Before", case.before, found.before),
            self._side("later", "After", case.after, found.after),
        )
        grids = h(f"div.sides.of-{self._kind}", None, sides)
        marked = any(tile.odd for grid in found.after for tile in grid)
        key = h("small.muted", None, h("i.swatch.later.outline"), "Shows the change")
        return _section("Before and after", grids, aside=key if marked else None)

    def _side(self, name: str, title: str, window: Window, grids: Grids) -> Node:
        heading = h("header", None, h("h3", None, h(f"i.swatch.{name}"), title), self._about(window))
        body = [
            h("div", None, h("h4", None, label), self._grid(tiles, marked=name == "later"))
            for label, tiles in (("Typical", grids.typical), ("Oddest", grids.oddest))
            if tiles
        ]
        return h("div.card.padded.side", None, heading, body or h("p.muted", None, _NO_PICTURES))

    def groups(self) -> Node | None:
        if not (groups := self._comparison.groups):
            return None
        title = (
            "The odd parts, by where their flaws lie" if self._kind == "parts" else "What is new, by likeness"
        )
        title = "The repeated pictures" if self._lead.name == "copies" else title
        return _section(title, h("div.card.groups", None, map(self._group, groups)))

    def chart(self, shift: Shift) -> Node:
        measure = MEASURES[shift.name]
        fired = shift is self._lead and shift.name in self._case.fired
        key = [
            h("li", None, h(f"i.swatch.{name}"), text)
            for name, text in (("earlier", "Before"), ("later", "After"))
        ]
        title = h("h3", None, measure.title, fired and h("span.cause", None, "behind the alert"))
        header = h(
            "header",
            None,
            h("div", None, title, h("small.muted", None, measure.about)),
            h("ul.line", None, key),
        )
        return h("figure.card.padded.measure", None, header, charts(self._case, shift))

    def _about(self, window: Window) -> Node:
        first, last = window.frames[0].time, window.frames[-1].time
        times = first is not None and last is not None and [moment(first), " to ", moment(last)]
        return h(
            "small.muted",
            None,
            _count(len(window.frames), "frame"),
            " · ",
            times or h("bdi", None, window.origin),
        )

    def _group(self, group: Group) -> Node:
        title = h(
            "h4", None, _count(len(group.names), "picture"), group.reason and f", mostly {group.reason}"
        )
        grid = self._grid(group.tiles, heat=self._kind == "parts")
        if self._addresses.page(group.tiles[0].frame):
            return h("div.padded", None, title, grid)
        names = h("ul", None, (h("li", None, h("bdi", None, name)) for name in group.names))
        return h(
            "div.padded", None, title, grid, h("details", None, h("summary", None, "Their names"), names)
        )

    def _grid(self, tiles: Sequence[Tile], *, marked: bool = False, heat: bool = False) -> Node:
        drawn = filter(None, (self._tile(tile, marked and tile.odd, heat) for tile in tiles))
        return h(f"ul.grid{'.pairs' * heat}", None, (h("li", None, each) for each in drawn))

    def _tile(self, tile: Tile, marked: bool, heat: bool) -> Node | None:
        frame, measure = tile.frame, MEASURES[self._lead.name]
        if not (address := self._addresses.picture(frame)):
            return None
        value = "" if isnan(tile.value) else f"; {measure.title}: {measure.label(tile.value)}"
        about = f"{frame.name}; {frame.score.width}×{frame.score.height}{value}"
        tiny = ".tiny" * (max(frame.score.width, frame.score.height) <= _TINY)
        stamps = {
            "size": f"{frame.score.width}×{frame.score.height}",
            "copies": tile.copies > 1 and f"×{tile.copies:,}",
        }
        stamp = stamps.get(self._lead.name) or (self._kind != "camera" and stamps["copies"])
        image = h(f"img{tiny}", {"src": address, "alt": frame.name, "loading": "lazy"})
        pictures = [h("div.picture", None, image, stamp and h("span.stamp", None, stamp))]
        if glow := heat and self._addresses.heat(frame):
            pictures.append(
                h("div.picture", None, h("img", {"src": glow, "alt": "Its flaw", "loading": "lazy"}))
            )
        page = self._addresses.page(frame)
        return h(
            f"{'a' if page else 'div'}.shot{'.changed' * marked}", {"href": page, "title": about}, pictures
        )

"""Works out what changed, and which pictures show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddframe.baselines.verdict import verdict
from oddframe.detectors.channels import UNFAMILIAR
from oddframe.reports.changes.case import Case, Scored
from oddframe.reports.changes.likeness import Looks, Places, group, sketch
from oddframe.reports.changes.measures import Floats, measure
from oddframe.reports.changes.shifts import Shift, shifts
from oddframe.rules.metadata import differences

_TILES = {"uploads": (12, 6, 12), "parts": (8, 4, 4), "camera": (3, 3, 0)}
"""By kind: the typical pictures of a window, its oddest, and those of a group. Flaws need room to show."""
_MOST_GROUPED, _MOST_SKETCHED = 200, 40
"""Of the new pictures, and of the earlier ones whose mean they are measured from."""
_MOST_FINDINGS = 4
_PLAIN_GAIN = 0.5
"""From which an alert's measure counts as changed, though its frames are too few to prove it."""


class Tile(NamedTuple):
    frame: Scored
    value: float
    """Of the leading measure."""
    copies: int
    """In its window, with itself."""
    odd: bool


class Grids(NamedTuple):
    typical: list[Tile]
    """A cross-section: if a fifth of the frames have changed, so have a fifth of these."""
    oddest: list[Tile]


class Group(NamedTuple):
    tiles: list[Tile]
    names: list[str]
    """Of all its pictures, which may be more than it shows."""
    reason: str | None
    """What most of them are told by, where that is more than being unfamiliar."""


@dataclass(frozen=True)
class Comparison:
    case: Case
    shifts: list[Shift]
    """Their values begin with those of `before.frames` and `after.frames`."""
    changed: bool
    before: Grids
    after: Grids
    groups: list[Group]
    metadata: list[str]

    @property
    def findings(self) -> list[str]:
        if not self.changed:
            return ["No measure of the pictures has moved by more than chance and enough to matter."]
        return [shift.words(self.case.subject) for shift in self.shifts[:_MOST_FINDINGS]]

    @property
    def notes(self) -> list[str]:
        notes, frames = list(self.case.notes), [*self.case.before.frames, *self.case.after.frames]
        learnt = sum(frame.learnt for frame in frames)
        if learnt and any(shift.name == "surprise" for shift in self.shifts):
            notes.append(
                f"The baseline was learnt from {learnt:,} of these frames, which lowers their surprise."
            )
        if len({frame.score.baseline for frame in frames}) > 1:
            notes.append(
                "More than one baseline scored these frames, and each frame is measured against its own."
            )
        return notes


def compare(case: Case) -> Comparison:
    """Both windows have frames."""
    both = _Both(case)
    new = both.pictured[1][both.odd[both.pictured[1]]]
    return Comparison(
        case,
        both.shifts,
        both.changed,
        both.grids(0),
        both.grids(1),
        both.groups(new) if case.limits.reference.independent and len(new) else [],
        both.metadata(),
    )


class _Both:
    """The frames of both windows in one row, followed by the pictured ones that are in neither."""

    def __init__(self, case: Case) -> None:
        self._case, self._independent = case, case.limits.reference.independent
        self._typical, self._oddest, self._group = _TILES[case.limits.reference.kind]
        counted = [*case.before.frames, *case.after.frames]
        self._windows = slice(0, len(case.before.frames)), slice(len(case.before.frames), len(counted))
        self._frames, self.pictured = counted, []
        for window, own in zip((case.before, case.after), self._windows, strict=True):
            places = {frame.key: place for place, frame in enumerate(window.frames, own.start)}
            for frame in window.pictured:
                if frame.key not in places:
                    places[frame.key] = len(self._frames)
                    self._frames.append(frame)
            self.pictured.append(np.array([places[frame.key] for frame in window.pictured], np.intp))
        self._looks = Looks([frame.score for frame in self._frames])
        values = measure(self._frames, self._looks, *self._windows, independent=self._independent)
        self.shifts = shifts(values, *self._windows, case.fired)
        self._lead, self._surprise = self.shifts[0], values["surprise"]
        self._copies = np.ones(len(self._frames), int)
        for shown, own in zip(self.pictured, self._windows, strict=True):
            self._copies[shown] = self._looks.same(shown, own).sum(1).clip(1)
        self.changed = self._lead.moved or (bool(case.fired) and self._lead.gain >= _PLAIN_GAIN)
        # The first of a picture's copies repeats nothing, but is as much the news as the rest.
        repeated = self._lead.name == "copies"
        self.odd = (self._lead.past | (repeated & (self._copies > 2))) & self.changed
        self._signed = np.nan_to_num(self._lead.values * self._lead.sign, nan=-np.inf)
        self._oddness = self._copies if repeated else self._signed

    def grids(self, side: int) -> Grids:
        window, places = self._windows[side], self.pictured[side]
        # Kept pictures lean to the odd, so each is chosen for its rank among all the frames of its window.
        rank, surprise = (_ranks(each[places], each[window]) for each in (self._signed, self._surprise))
        cost, typical = 0.15 * np.abs(surprise - 0.5), []
        for wanted in (np.arange(count := min(self._typical, len(places))) + 0.5) / max(count, 1):
            typical.append(best := int((np.abs(rank - wanted) + cost).argmin()))
            cost[best] = np.inf
        oddest = self._looks.distinct(self._oddest_first(places))[: self._oddest * (len(places) > count)]
        return Grids(self._tiles(places[sorted(typical)]), self._tiles(oddest))

    def groups(self, new: Places) -> list[Group]:
        new = self._looks.distinct(self._oddest_first(new))[:_MOST_GROUPED]
        if self._lead.name == "copies":
            return [Group(self._tiles(new[: 2 * self._group]), self._names(new), None)]
        new, vectors = self._vectors(new)
        found = []
        for members in group(vectors) if len(new) else ():
            verdicts = (verdict(self._frames[place].score, self._case.limits) for place in new[members])
            ((reason, count),) = Counter(
                each.reason if each.odd else UNFAMILIAR for each in verdicts
            ).most_common(1)
            telling = reason != UNFAMILIAR and 2 * count > len(members)
            found.append(
                Group(
                    self._tiles(new[members[: self._group]]),
                    self._names(new[members]),
                    reason if telling else None,
                )
            )
        return found

    def metadata(self) -> list[str]:
        before, after = ([frame.meta for frame in self._frames[window]] for window in self._windows)
        flags = self.odd[self._windows[1]]
        odd, calm = (
            [meta for meta, flag in zip(after, flags, strict=True) if flag == wanted] for wanted in (1, 0)
        )
        gathered = [each.words("among the rest", "the changed frames") for each in differences(odd, calm)]
        moved = [each.words("before", "all later frames") for each in differences(after, before)]
        found = gathered[:_MOST_FINDINGS] + moved[:_MOST_FINDINGS]
        return [f"{text[0].upper()}{text[1:]}." for text in found]

    def _vectors(self, new: Places) -> tuple[Places, Floats]:
        """What likeness goes by, for the frames that have it. Parts all look alike, but their flaws' places differ."""
        coded = new[self._looks.coded[new]]
        if 2 * len(coded) > len(new):
            return coded, self._looks.codes[coded]
        if self._case.limits.reference.kind == "parts":
            heats = {place: self._case.heat(self._frames[place]) for place in new}
            found = {
                place: np.frombuffer(heat, np.uint8).astype(np.float32)
                for place, heat in heats.items()
                if heat
            }
            return np.array(list(found), np.intp), np.array(list(found.values()))
        found, usual = self._sketches(new), list(self._sketches(self.pictured[0][-_MOST_SKETCHED:]).values())
        centre = np.mean(usual or [*found.values()], axis=0) if found else 0
        return np.array(list(found), np.intp), np.array([each - centre for each in found.values()])

    def _sketches(self, places: Places) -> dict[int, Floats]:
        pictures = {place: self._case.picture(self._frames[place]) for place in places.tolist()}
        return {place: sketch(picture) for place, picture in pictures.items() if picture}

    def _names(self, places: Places) -> list[str]:
        return [self._frames[place].name for place in places]

    def _oddest_first(self, places: Places) -> Places:
        return places[np.lexsort((-self._surprise[places], -self._oddness[places]))]

    def _tiles(self, places: Sequence[int] | Places) -> list[Tile]:
        values = self._lead.values
        return [
            Tile(self._frames[at], float(values[at]), int(self._copies[at]), bool(self.odd[at]))
            for at in places
        ]


def _ranks(values: Floats, among: Floats) -> Floats:
    """From 0 to 1. Equal values share the middle of their ranks."""
    among = np.sort(among[among > -np.inf])
    return (np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")) / (
        2 * len(among) or 1
    )

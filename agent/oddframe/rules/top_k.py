"""`top_k`: keeps the oddest frames of each open window, one an episode or picture, and reports them when it ends.

Windows go by arrival, so that every frame falls into exactly one, whatever its camera's clock says.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from oddframe.config.rules import Rule, TopK
from oddframe.detectors.reference import Reference
from oddframe.records import Alert, Entry, Observation, Score, Suspect
from oddframe.rules.episodes import Episode, follow
from oddframe.rules.incidents import alert_id
from oddframe.text import iso

_REMEMBERED = 8
"""Windows, since the partitions of a backlog are not read in step."""


@dataclass(slots=True)
class _Period:
    start: float
    end: float
    oddest: dict[str, Entry] = field(default_factory=dict)
    source: str | None = None
    """Set where each source has a digest of its own."""


@dataclass(slots=True)
class _Saved:
    closed_until: float = 0.0
    windows: list[_Period] = field(default_factory=list)


_SAVED = TypeAdapter(_Saved)


class Digest:
    def __init__(self, rule: TopK, saved: Any = None) -> None:
        self.rule = rule
        self._state = _SAVED.validate_python(saved) if saved else _Saved()
        self._latest: dict[str | None, _Period] = {}

    def save(self) -> Any:
        return _SAVED.dump_python(self._state, mode="json", exclude_defaults=True)

    def add(self, source: str, frame: Observation, score: Score, episode: Episode | None) -> bool:
        """Says whether the frame is now among the oddest of its window."""
        window = self._window(max(frame.arrived_at, self._state.closed_until), source)
        key, oddest = f"{source} {episode.started_at if episode else score.digest}", window.oddest
        entry = Entry(frame.frame_id, source, frame.event_time, score.surprise, score.scene.s)
        if self.rule.floor is not None and self._score(entry) <= self.rule.floor:
            return False
        if key in oddest and not episode:
            oddest[key] = replace(oddest[key], copies=oddest[key].copies + 1)
            entry = replace(entry, copies=oddest[key].copies)
        rival = key if key in oddest else None
        if rival is None and len(oddest) >= self.rule.k:
            rival = min(oddest, key=lambda other: (self._score(oddest[other]), -oddest[other].frame_id))
        if rival is not None:
            if self._score(entry) <= self._score(oddest[rival]):
                return False
            del oddest[rival]
        oddest[key] = entry
        return True

    def close(self, until: float, *, early: bool = False) -> list[Alert]:
        """The reports on the windows that end by `until`; with `early`, the others end then too."""
        reports = []
        for window in [each for each in self._state.windows if early or each.end <= until]:
            self._state.windows.remove(window)
            self._latest.pop(window.source, None)
            end = min(window.end, until)
            self._state.closed_until = max(self._state.closed_until, end)
            reports.append(report(self.rule, window.start, end, list(window.oddest.values()), window.source))
        return [each for each in reports if each]

    def forget(self) -> None:
        """Drops all but the latest windows. A frame that comes late for one starts it afresh."""
        del self._state.windows[: -_REMEMBERED * len(self._latest)]

    def _score(self, frame: Suspect) -> float:
        return float(getattr(frame, self.rule.by))

    def _window(self, time: float, source: str) -> _Period:
        windows, own = self._state.windows, source if self.rule.per_source else None
        if (latest := self._latest.get(own)) and latest.start <= time < latest.end:
            return latest
        end = self.rule.next_due(time)
        window = next((each for each in windows if each.end == end and each.source == own), None)
        if window is None:
            windows.append(window := _Period(time, end, source=own))
        window.start, self._latest[own] = min(window.start, time), window
        return window


class Contenders:
    """Tells which frames a digest may come to list, while their images are still at hand.

    It ranks as the digests do. If it sees only some of the frames, as a replica does, it lets more of them through.
    """

    def __init__(self) -> None:
        self._digests: list[Digest] = []
        self._episodes: dict[str, Episode | None] = {}

    def configure(self, rules: Iterable[Rule]) -> None:
        self._digests = [Digest(rule) for rule in rules if isinstance(rule, TopK)]

    @property
    def wanted(self) -> bool:
        """Whether there is any digest."""
        return bool(self._digests)

    def admits(self, source: str, frame: Observation, reference: Reference) -> bool:
        digests, score = [each for each in self._digests if each.rule.selects(source)], frame.score
        if not (digests and score):
            return False
        episode = follow(self._episodes.get(source), frame.event_time, score, reference)
        self._episodes[source] = episode
        admitted = [digest for digest in digests if digest.add(source, frame, score, episode)]
        for digest in admitted:
            digest.forget()
        return bool(admitted)


def report(
    rule: TopK, start: float, end: float, suspects: Sequence[Suspect], source: str | None = None
) -> Alert | None:
    """None where no frame is above the floor. It is born resolved."""
    ranked = sorted(
        (
            (value, suspect)
            for suspect in suspects
            if (value := getattr(suspect, rule.by)) is not None and (rule.floor is None or value > rule.floor)
        ),
        key=lambda pair: (-pair[0], pair[1].frame_id),
    )[: rule.k]
    if not ranked:
        return None
    frames = [suspect for _, suspect in ranked]
    highest, worst = ranked[0]
    count = "The oddest frame" if len(frames) == 1 else f"The {len(frames)} oddest frames"
    return Alert(
        id=alert_id(rule.name, end, *filter(None, [source])),
        rule=rule.name,
        kind=rule.kind,
        source=worst.source if all(frame.source == worst.source for frame in frames) else None,
        started_at=end,
        reason="oddest frames",
        evidence=f"{count} from {iso(start)} to {iso(end)}; the highest {rule.by} is {highest:.2f}.",
        fired_frame=worst.frame_id,
        frames=frames,
        resolved_at=end,
    )

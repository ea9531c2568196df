"""`top_k`: keeps the oddest frames of each open window, one an episode, and reports them when it ends.

Windows go by arrival, so that every frame falls into exactly one, whatever its camera's clock says.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from oddframe.config.rules import TopK
from oddframe.records import Alert, Suspect
from oddframe.rules.episodes import Episode
from oddframe.rules.incidents import alert_id
from oddframe.text import iso


@dataclass(slots=True)
class _Period:
    start: float
    end: float
    oddest: dict[str, Suspect] = field(default_factory=dict)


@dataclass(slots=True)
class _Saved:
    closed_until: float = 0.0
    windows: list[_Period] = field(default_factory=list)


_SAVED = TypeAdapter(_Saved)


class Digest:
    def __init__(self, rule: TopK, saved: Any = None) -> None:
        self.rule = rule
        self._state = _SAVED.validate_python(saved) if saved else _Saved()

    def save(self) -> Any:
        return _SAVED.dump_python(self._state, mode="json")

    def add(self, frame: Suspect, arrived_at: float, episode: Episode | None) -> None:
        window = self._window(max(arrived_at, self._state.closed_until))
        key = f"{frame.source} {episode.started_at}" if episode else str(frame.frame_id)
        rival = key if key in window.oddest else None
        if rival is None and len(window.oddest) >= self.rule.k:
            rival = min(window.oddest, key=lambda other: self._score(window.oddest[other]))
        if rival is not None:
            if self._score(frame) <= self._score(window.oddest[rival]):
                return
            del window.oddest[rival]
        window.oddest[key] = frame

    def close(self, until: float, *, early: bool = False) -> list[Alert]:
        """The reports on the windows that end by `until`; with `early`, the others end then too."""
        reports = []
        for window in [each for each in self._state.windows if early or each.end <= until]:
            self._state.windows.remove(window)
            end = min(window.end, until)
            self._state.closed_until = max(self._state.closed_until, end)
            reports.append(report(self.rule, window.start, end, list(window.oddest.values())))
        return [each for each in reports if each]

    def _score(self, frame: Suspect) -> float:
        return float(getattr(frame, self.rule.by))

    def _window(self, time: float) -> _Period:
        windows = self._state.windows
        if windows and windows[-1].start <= time < windows[-1].end:
            return windows[-1]
        end = self.rule.next_due(time)
        window = next((each for each in windows if each.end == end), None)
        if window is None:
            windows.append(window := _Period(time, end))
        window.start = min(window.start, time)
        return window


def report(rule: TopK, start: float, end: float, suspects: Sequence[Suspect]) -> Alert | None:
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
        id=alert_id(rule.name, end),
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

"""Keeps the oddest frames of each of a `top_k` rule's open windows, one an episode.

Windows go by arrival, so that every frame falls into exactly one, whatever its camera's clock says.
"""

import math
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from oddframe.config.rules import TopK
from oddframe.records import Alert, Suspect
from oddframe.rules.digest import digest, due
from oddframe.rules.episodes import Episode


@dataclass(slots=True)
class _Window:
    start: float
    end: float
    oddest: dict[str, Suspect] = field(default_factory=dict)


@dataclass(slots=True)
class _Saved:
    closed_until: float = 0.0
    windows: list[_Window] = field(default_factory=list)


_SAVED = TypeAdapter(_Saved)


class Windows:
    def __init__(self, rule: TopK, saved: Any = None) -> None:
        self.rule = rule
        self._state = _SAVED.validate_python(saved) if saved else _Saved()

    def save(self) -> Any:
        return _SAVED.dump_python(self._state, mode="json")

    def add(self, frame: Suspect, arrived_at: float, episode: Episode | None) -> None:
        if (window := self._window(max(arrived_at, self._state.closed_until))) is None:
            return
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
            reports.append(digest(self.rule, window.start, end, list(window.oddest.values())))
        return [report for report in reports if report]

    def _score(self, frame: Suspect) -> float:
        return float(getattr(frame, self.rule.by))

    def _window(self, time: float) -> _Window | None:
        windows = self._state.windows
        if windows and windows[-1].start <= time < windows[-1].end:
            return windows[-1]
        if (end := due(self.rule, time, math.inf)) is None:
            return None
        window = next((each for each in windows if each.end == end), None)
        if window is None:
            windows.append(window := _Window(time, end))
        window.start = min(window.start, time)
        return window

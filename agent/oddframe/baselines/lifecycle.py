"""The life of a source's baselines, as a pure state machine. `stored.change` applies a step to the database.

    collecting → fitting → active        an attempt at a new version, whose phases these are
    fitting → failed → collecting        after a pause, as a new attempt
    any → withdrawn                      the attempt was called off, or its version was rolled back

A step that names a version or an attempt raises StaleError if that is no longer the present one. None names
whichever is present.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from oddframe.errors import BaselineError

if TYPE_CHECKING:
    from oddframe.store.sources import Learning, Phase

MAX_NORMALS = 8
LEASE_SECONDS = 15.0
"""A fit whose replica has not renewed its claim for this long goes to another."""
RETRY_SECONDS = 600.0
REFITTED = "refitted"
"""The origin of a version that no person asked for. Its attempt gives way to any command, and keeps the memory."""
FROM_FILES = ("given", "imported")


class StaleError(BaselineError):
    """The source has moved on since the version or attempt that a change is about."""


@dataclass(frozen=True, slots=True)
class Version:
    baselines: list[str]
    origin: str
    memory: int
    withdrawn: bool = False


@dataclass(frozen=True, slots=True)
class Life:
    name: str
    history: tuple[Version, ...]
    baselines: list[str]
    """Those that score frames: the present version's, or none after a reset."""
    phase: Phase
    attempt: int
    memory: int
    """Which of a camera's memories of looks is in use. A new one takes the number of the attempt that began it."""
    learning: Learning | None
    """Set until the attempt is active or withdrawn."""
    origin: str
    """Of the version that the attempt will make."""
    problem: str | None
    wait_until: float | None
    """The end of a replica's claim on the fit, or of the pause after a failure."""

    @property
    def version(self) -> int:
        """The last that is not withdrawn, counting from 1. Before the first it is 0."""
        return max((number for number, each in enumerate(self.history, 1) if not each.withdrawn), default=0)


def accept(life: Life, *, besides: bool, origin: str = "accepted", version: int | None = None) -> Life:
    """Begin an attempt while the present baselines serve. With none yet, the first attempt starts over."""
    if life.baselines:
        _expect_settled(life, version)
    _expect(life, "version", version, life.version)
    _within_limit(life, len(life.baselines) + 1 if besides else 1)
    return _begin(life, "besides" if besides else "instead", origin)


def reset(life: Life, *, version: int | None = None) -> Life:
    """Begin an attempt with no baseline serving."""
    _expect(life, "version", version, life.version)
    return _begin(replace(life, baselines=[]), "instead", "learnt")


def adopt(life: Life, digest: str, *, origin: str, besides: bool = False, version: int | None = None) -> Life:
    """Make a stored baseline normal, and end any attempt."""
    _expect(life, "version", version, life.version)
    normals = list(dict.fromkeys([*life.baselines, digest])) if besides else [digest]
    _within_limit(life, len(normals))
    if normals != life.baselines:
        if origin in FROM_FILES:
            life = replace(life, attempt=life.attempt + 1, memory=life.attempt + 1)
        life = replace(life, history=(*life.history, Version(normals, origin, life.memory)))
    return _end(life, "active")


def call_off(life: Life, *, attempt: int | None = None) -> Life:
    if not life.learning:
        raise StaleError(f"{life.name} is learning nothing now: that has finished, or has been called off")
    _expect(life, "attempt", attempt, life.attempt)
    if not life.version:
        raise BaselineError(f"{life.name} has no earlier baseline to go back to")
    return _end(life, "withdrawn")


def roll_back(life: Life, *, version: int | None = None) -> Life:
    """Withdraw the present version. If none is named and an attempt is under way, call that off instead."""
    _expect_settled(life, version)
    if life.learning and life.origin != REFITTED:
        return call_off(life)
    if sum(not each.withdrawn for each in life.history) < 2:
        raise BaselineError(f"{life.name} has no earlier baseline to go back to")
    history = list(life.history)
    history[life.version - 1] = replace(history[life.version - 1], withdrawn=True)
    return _end(replace(life, history=tuple(history)), "withdrawn")


def abandon(life: Life) -> Life:
    """Give up what has been collected. A source that has no baseline starts over."""
    if not life.baselines:
        return reset(life)
    return call_off(life) if life.learning else life


def relearn(life: Life, version: int) -> Life:
    """Begin an attempt that no person asked for."""
    if life.learning or len(life.baselines) != 1 or life.history[life.version - 1].origin in FROM_FILES:
        raise StaleError(f"the baseline of {life.name} is not one that is refitted")
    return accept(life, besides=False, origin=REFITTED, version=version)


def refit(life: Life, version: int) -> Life:
    """The same from a camera's looks, which need not be collected."""
    begun = relearn(life, version)
    return queue(begun, begun.attempt)


def queue(life: Life, attempt: int) -> Life:
    """Enough frames have been collected."""
    _expect(life, "attempt", (attempt, "collecting"), (life.attempt, life.phase))
    return replace(life, phase="fitting")


def claim(life: Life, attempt: int, now: float, *, renew: bool = False) -> Life:
    _expect_fitting(life, attempt)
    if not renew and (life.wait_until or 0) > now:
        raise StaleError(f"another replica is fitting {life.name}")
    return replace(life, wait_until=now + LEASE_SECONDS)


def release(life: Life, attempt: int, *, enough: bool = True) -> Life:
    """Leave the fit to whoever claims it next, or go on collecting if frames have been lost."""
    _expect_fitting(life, attempt)
    if life.origin == REFITTED and not enough:
        return _end(life, "active")
    return replace(life, phase="fitting" if enough else "collecting", wait_until=None)


def succeed(life: Life, attempt: int, digest: str) -> Life:
    _expect_fitting(life, attempt)
    return adopt(life, digest, origin=life.origin, besides=life.learning == "besides")


def fail(life: Life, attempt: int, problem: str, now: float) -> Life:
    _expect_fitting(life, attempt)
    if life.origin == REFITTED:
        return _end(life, "active")
    return replace(life, phase="failed", problem=problem, wait_until=now + RETRY_SECONDS)


def retry(life: Life, attempt: int) -> Life:
    _expect(life, "attempt", (attempt, "failed"), (life.attempt, life.phase))
    return replace(life, phase="collecting", attempt=attempt + 1, wait_until=None)


def _begin(life: Life, learning: Learning, origin: str) -> Life:
    begun = replace(life, phase="collecting", attempt=life.attempt + 1, learning=learning, origin=origin)
    memory = life.memory if origin == REFITTED else begun.attempt
    return replace(begun, memory=memory, problem=None, wait_until=None)


def _end(life: Life, phase: Phase) -> Life:
    serving = life.history[life.version - 1]
    ended = replace(life, phase=phase, baselines=serving.baselines, memory=serving.memory)
    return replace(ended, learning=None, problem=None, wait_until=None)


def _expect(life: Life, what: str, named: object, present: object) -> None:
    if named is not None and named != present:
        raise StaleError(f"{life.name} is at {what} {present}, not {named}, so nothing was changed")


def _expect_fitting(life: Life, attempt: int) -> None:
    _expect(life, "attempt", (attempt, "fitting"), (life.attempt, life.phase))


def _expect_settled(life: Life, version: int | None) -> None:
    _expect(life, "version", version, life.version)
    if version is not None and life.learning and life.origin != REFITTED:
        raise StaleError(f"{life.name} has begun to learn a new baseline; call that off first")


def _within_limit(life: Life, normals: int) -> None:
    if normals > MAX_NORMALS:
        raise BaselineError(f"{life.name} already has {MAX_NORMALS} normals, which is the limit")

"""Cuts a camera's stream into episodes, so that one event is one row of `top` and not twenty neighbours."""

from dataclasses import dataclass

from oddframe.detectors.reference import Reference
from oddframe.pace import FEWEST_FRAMES
from oddframe.records import Score

# An odd episode ends after so many calm frames, or on a slow camera after FEWEST_FRAMES that take so long.
_CALM_FRAMES, _CALM_SECONDS = 20, 60.0
_MEAN_CALM_FRAMES = 64
_LONGEST_CALM_PAUSE_SECONDS = 60.0
_LONGEST_ODD_PAUSE_SECONDS = 86_400.0
"""A camera that sends nothing at night may have the same fault in the morning."""


@dataclass(slots=True)
class Episode:
    started_at: float
    ended_at: float
    odd: bool
    digest: int
    """Of its last frame."""
    frames: int = 1
    calm: int = 0
    """Calm frames since the last odd one."""
    odd_at: float = 0.0
    """The time of the last odd one."""
    faulty: int = 0
    """Frames that look faulty."""
    causes: int = 0
    """A bit for each cause of a fault since the camera was last calm, so that one which wavers cuts only once."""


def odd_above(reference: Reference) -> float:
    return max(2.0, reference.band[1])


def follow(episode: Episode | None, time: float, score: Score, reference: Reference) -> Episode | None:
    """The episode of the source's next frame: the one given, grown, or a new one. Uploads have none."""
    if reference.independent:
        return None
    faulty = score.channels.get("fault", 0) >= 1
    cause = 1 << int(score.channels.get("cause", 0)) if faulty else 0
    odd = faulty or score.surprise > odd_above(reference)
    if episode is None or (time > episode.ended_at and _ends(episode, time, score, odd)):
        episode = Episode(time, time, odd, score.digest, frames=0)
    # A fault's first frames are often put down to something else.
    elif time > episode.ended_at and cause & ~episode.causes and episode.faulty >= FEWEST_FRAMES:
        episode = Episode(time, time, odd, score.digest, frames=0, causes=episode.causes)
    episode.ended_at = max(episode.ended_at, time)
    episode.digest = score.digest
    episode.frames += 1
    episode.faulty += faulty
    episode.causes |= cause
    episode.calm, episode.odd_at = (0, episode.ended_at) if odd else (episode.calm + 1, episode.odd_at)
    return episode


def _ends(episode: Episode, time: float, score: Score, odd: bool) -> bool:
    pause = time - episode.ended_at
    if episode.odd:
        slow = episode.ended_at - episode.odd_at >= _CALM_SECONDS
        return pause > _LONGEST_ODD_PAUSE_SECONDS or episode.calm >= (FEWEST_FRAMES if slow else _CALM_FRAMES)
    # Cut by content, not by count, so that whoever follows a stream cuts it at the same frames.
    cut = score.digest % _MEAN_CALM_FRAMES == 0 and score.digest != episode.digest
    return odd or cut or pause > _LONGEST_CALM_PAUSE_SECONDS

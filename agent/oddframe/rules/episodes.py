"""Cuts a camera's stream into episodes, so that one event is one row of `top` and not twenty neighbours."""

from dataclasses import dataclass

from oddframe.detectors.reference import Reference
from oddframe.records import Score

_CALM_FRAMES_THAT_END_AN_ODD_EPISODE = 20
_MEAN_CALM_EPISODE = 64
_LONGEST_CALM_PAUSE = 60.0
_LONGEST_ODD_PAUSE = 3600.0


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


def odd_above(reference: Reference) -> float:
    return max(2.0, reference.band[1])


def follow(episode: Episode | None, time: float, score: Score, reference: Reference) -> Episode | None:
    """The episode of the source's next frame: the one given, grown, or a new one. Uploads have none."""
    if reference.independent:
        return None
    odd = score.surprise > odd_above(reference)
    if episode is None or (time > episode.ended_at and _ends(episode, time, score, odd)):
        return Episode(time, time, odd, score.digest)
    episode.ended_at = max(episode.ended_at, time)
    episode.digest = score.digest
    episode.frames += 1
    episode.calm = 0 if odd else episode.calm + 1
    return episode


def _ends(episode: Episode, time: float, score: Score, odd: bool) -> bool:
    pause = time - episode.ended_at
    if episode.odd:
        return pause > _LONGEST_ODD_PAUSE or episode.calm >= _CALM_FRAMES_THAT_END_AN_ODD_EPISODE
    # Cut by content, not by count, so that whoever follows a stream cuts it at the same frames.
    cut = score.digest % _MEAN_CALM_EPISODE == 0 and score.digest != episode.digest
    return odd or cut or pause > _LONGEST_CALM_PAUSE

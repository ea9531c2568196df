"""Picks the frames that someone may look at, and draws their thumbnails and heat maps.

Those are the frames that `top` could list: each episode's oddest so far, if that puts it among its source's
oddest of the last minutes. One calm frame an hour shows what is normal.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oddframe.config.images import ImageSettings
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.thumbnail import thumbnail
from oddframe.records import Outcome, Picture, Score
from oddframe.rules.episodes import Episode, follow
from oddframe.scoring.scorer import Scorer

_PERIOD = 600
_PLACES = 24
_NORMAL_EVERY = 3600
_NORMAL_UNDER = 0.7


class Sitter(NamedTuple):
    outcome: Outcome
    score: Score
    views: Prepared
    scorer: Scorer


@dataclass(slots=True)
class _Ranking:
    """The best episodes of one period by one score, and the frames of this batch that hold their places."""

    scores: dict[object, float] = field(default_factory=dict)
    holders: dict[object, Sitter] = field(default_factory=dict)
    lowest: float = float("-inf")

    def offer(self, episode: object, score: float, sitter: Sitter) -> None:
        if score <= self.scores.get(episode, self.lowest):
            return
        self.scores[episode], self.holders[episode] = score, sitter
        if len(self.scores) > _PLACES:
            last = min(self.scores, key=self.scores.__getitem__)
            self.lowest = self.scores.pop(last)
            self.holders.pop(last, None)


@dataclass(slots=True)
class _Wall:
    """One source."""

    episode: Episode | None = None
    period: int = 0
    rankings: tuple[_Ranking, _Ranking] = field(default_factory=lambda: (_Ranking(), _Ranking()))
    normal_at: dict[str, float] = field(default_factory=dict)

    def winners(self) -> list[Sitter]:
        found = [sitter for ranking in self.rankings for sitter in ranking.holders.values()]
        for ranking in self.rankings:
            ranking.holders.clear()
        return found


class Gallery:
    def __init__(self, images: ImageSettings) -> None:
        self._images = images
        self._walls: dict[int, _Wall] = defaultdict(_Wall)

    def portray(self, sitters: Sequence[Sitter]) -> None:
        """Set `picture` on the outcomes that deserve one."""
        odd, normal = [], []
        for sitter in sitters:
            wall, time, score = (
                self._walls[sitter.outcome.source_id],
                sitter.outcome.frame.event_time,
                sitter.score,
            )
            if (period := int(time // _PERIOD)) > wall.period:
                odd += wall.winners()
                wall.period, wall.rankings = period, (_Ranking(), _Ranking())
            wall.episode = follow(wall.episode, time, score, sitter.scorer.baseline.norms)
            episode = wall.episode.started_at if wall.episode else object()
            for ranking, value in zip(wall.rankings, (score.surprise, score.scene.s), strict=True):
                ranking.offer(episode, value, sitter)
            if (
                score.surprise < _NORMAL_UNDER
                and time - wall.normal_at.get(score.baseline, 0) > _NORMAL_EVERY
            ):
                wall.normal_at[score.baseline] = time
                normal.append(sitter)
        odd += [
            winner
            for source in {each.outcome.source_id for each in sitters}
            for winner in self._walls[source].winners()
        ]
        for is_normal, chosen in ((True, normal), (False, odd)):
            for outcome, _, views, scorer in chosen:
                if outcome.picture is None and outcome.frame.image is not None:
                    image = thumbnail(outcome.frame.image, self._images, scorer.baseline.recipe.mask)
                    outcome.picture = Picture(image, scorer.heat([views])[0].tobytes(), is_normal)

"""How long a camera has looked faulty, and so whether a frame may be learnt from."""

from dataclasses import dataclass
from math import inf, isnan, nan

from oddframe.detectors.camera.causes import FAULTY
from oddframe.detectors.camera.comparison import Profile
from oddframe.detectors.camera.judgement import Judgement
from oddframe.detectors.camera.light import detailed
from oddframe.detectors.camera.memory import level_of
from oddframe.detectors.camera.saved import SavedArray
from oddframe.imaging.look import Cells
from oddframe.pace import FEWEST_FRAMES

# Values of the channel `fault`.
_HEALTHY = 0.5
"""Under this a frame is learnt from."""
_STILL_FAULTY = 0.4
"""While a fault lasts, a frame above this still shows it."""
_TRAFFIC, _ARRIVING = 0.9, 1.5
"""Of a cover that moves on, and at most of one that is still growing."""
_RECOVERY_CHECKS = 3
"""Healthy checks in a row that end a fault."""
_DOUBTFUL_CHECKS = 8
"""A change that stays between healthy and faulty for so many checks is taken for healthy."""
_NIGHTFALL_STOPS, _NIGHT_SHARE = 1.0, 0.6
"""A frame may hide a fault if it is this much darker than those that showed it, with this share of the detail."""
_TRAFFIC_SECONDS = 5.0
"""With checks closer than this, a cover that moves on can be told from one that stays."""
_LEFT_SHARE = 0.25
"""Of a cover's cells. If so many show the scene again, it is traffic."""
_LEAST_CELLS, _GROWTH_CELLS, _PASSING_CHECKS = 3, 2, 8
_SETTLED_CHECKS = 20
"""A cover that has stayed for so many checks is no longer taken for traffic."""


@dataclass(slots=True)
class Suspicion:
    faulty: int = 0
    """Checks since the last fault ended."""
    healthy: int = 0
    doubtful: int = 0
    """Checks in a row."""
    level: float = -inf
    """Of the brightest faulty frame, in stops."""
    hidden: SavedArray = None
    """The cells that something has hidden and kept still in."""
    always_hidden: SavedArray = None
    """Those that it has hidden at every check."""
    passing: int = 0
    """For how many more checks that is taken for traffic."""

    @property
    def lasting(self) -> bool:
        return self.faulty >= FEWEST_FRAMES

    def weighed(
        self, judgement: Judgement, frame: Profile, gap: float, still: Cells, usual_share: float
    ) -> Judgement:
        """The judgement of one frame, in the light of those before it."""
        self.passing = max(self.passing - 1, 0)
        if (cells := self._cover(judgement, frame, gap)) is not None:
            plain = ~detailed(frame)
            grows = self.hidden is not None and (cells & plain & ~self.hidden).sum() >= _GROWTH_CELLS
            if self._is_traffic(cells, still if judgement.cause == "covered" else still & plain):
                self.faulty, self.doubtful = 0, 0
                return judgement._replace(fault=_TRAFFIC)
            if grows:
                judgement = judgement._replace(fault=min(judgement.fault, _ARRIVING))
        if judgement.fault >= FAULTY or not self.lasting:
            return judgement
        if judgement.fault > _STILL_FAULTY:
            return judgement._replace(fault=FAULTY)
        dark = level_of(frame) < self.level - _NIGHTFALL_STOPS
        return Judgement(nan) if dark and detailed(frame).mean() < _NIGHT_SHARE * usual_share else judgement

    def clears(self, judgement: Judgement, frame: Profile) -> bool:
        """Counts a check, and says whether its frame is healthy with no fault suspected."""
        if isnan(judgement.fault):
            return False
        if judgement.fault >= FAULTY:
            self.faulty, self.healthy, self.doubtful = self.faulty + 1, 0, 0
            self.level = max(self.level, level_of(frame))
            return False
        if judgement.fault > _HEALTHY:
            self.doubtful += 1
            return self.doubtful > _DOUBTFUL_CHECKS
        self.healthy += 1
        if self.healthy < min(self.faulty, _RECOVERY_CHECKS):
            return False
        self.faulty, self.doubtful, self.level, self.hidden = 0, 0, -inf, None
        return True

    def _cover(self, judgement: Judgement, frame: Profile, gap: float) -> Cells | None:
        """The cells of what may be either a cover or traffic."""
        cells = judgement.cells
        if (
            cells is None
            or judgement.fault <= _HEALTHY
            or gap > _TRAFFIC_SECONDS
            or self.faulty > _SETTLED_CHECKS
        ):
            return None
        # The plain side of a lorry can look like the grey that a decoder leaves.
        plain = judgement.cause == "corrupted" and (cells & ~detailed(frame)).sum() >= _LEAST_CELLS
        return cells if plain or judgement.cause == "covered" else None

    def _is_traffic(self, cells: Cells, still: Cells) -> bool:
        """A vehicle or a crowd hides as much as a cover does, but uncovers one place as it hides another."""
        if self.hidden is None:
            self.hidden, self.always_hidden = cells & still, cells
        self.hidden, self.always_hidden = self.hidden | (cells & still), self.always_hidden & cells
        left = (self.hidden & ~cells).sum() > _LEFT_SHARE * max(self.hidden.sum(), _LEAST_CELLS)
        # Traffic beside a cover comes and goes too, but most of what is hidden then stays.
        if left and 2 * self.always_hidden.sum() < cells.sum():
            self.hidden, self.always_hidden, self.passing = cells & still, cells, _PASSING_CHECKS
        return self.passing > 0

"""The questions that rules ask of a frame, answered from one baseline's reference."""

from functools import cache
from math import inf

import numpy as np

from oddframe.config.rules import Drift
from oddframe.detectors.channels import COLUMN, MODEL_STATISTICS, Reading
from oddframe.detectors.reference import Reference
from oddframe.rules.cusum import SIDES, Floats, Tests

_DEFAULT = Drift()
_PHYSICAL = np.array([name not in MODEL_STATISTICS for name, _ in SIDES])
_S_MARGIN = 0.5
_LONE_SURPRISE = 3.5


class Limits:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.tests = cache(lambda rule: Tests.of(reference, rule))
        self.normal_repeats = _normal_repeats(reference)
        narrow = reference.spreads["range"].at(0.05)
        # 0 for a source that is often flat.
        self._flat = min(narrow / 5, 8.0) if narrow >= 6 else 0.0
        self._blank = reference.spreads["complexity"].at(0) / 4
        self._crowded = reference.spreads["changed"].at(0.5) + 0.1

    def excess(self, reading: Reading) -> tuple[Floats, Floats]:
        """For each of `SIDES`, as multiples of drift's default limits: on a sustained change, on a single frame."""
        sustained, sporadic = np.nan_to_num(self.tests(_DEFAULT).ratios(reading)).reshape(2, -1)
        return sustained, sporadic

    def is_flat(self, reading: Reading) -> bool:
        """Static averages out to grey when the frame is shrunk, but it is not flat."""
        return reading.item(COLUMN["range"]) < self._flat and reading.item(COLUMN["noise"]) < 10

    def is_crowded(self, reading: Reading) -> bool:
        """Whether more than usual stands before a fixed view. The model then scores that, not the camera."""
        return reading.item(COLUMN["changed"]) > self._crowded

    def is_beyond_normal(self, reading: Reading, channel: str) -> bool:
        """Whether a positive "s" or "detail_s" is more than clean frames can be expected to reach."""
        # A model may spend as little on a blank frame as the compressors do, leaving its S only just positive.
        if reading.item(COLUMN["complexity"]) < self._blank:
            return True
        spread = self.reference.spreads.get(channel)
        if spread is None or (margin := reading.item(COLUMN[channel]) - spread.at(0.999)) < _S_MARGIN:
            return False
        if self.reference.independent:
            # A small baseline says little of its own tail, so surprise has to agree. But it also caps
            # surprise, so an S that is far out stands alone.
            return margin > 3 * _S_MARGIN or reading.item(COLUMN["surprise"]) > _LONE_SURPRISE
        # To a model that has seen one camera for a minute, a lorry of a new colour has S > 0 as well. So a
        # camera's picture must be off as a whole, in a way that nothing passing through it would explain.
        _, single = self.excess(reading)
        # A crowd's edges read as some noise.
        needed = 5 if self.is_crowded(reading) else 2.5
        return self.is_flat(reading) or bool((single[_PHYSICAL] > needed).any())


def _normal_repeats(reference: Reference) -> float:
    """How many repeated frames in a row say nothing."""
    longest = reference.longest_repeat
    if longest > reference.frames / 2:
        return inf
    # Past a doubled frame or two, it is a codec skipping a still scene until its next key frame.
    return max(4 * longest, 600) if longest > 8 else 2 * longest

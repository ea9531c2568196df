"""A camera's tests. A limit is the larger of the channel's floor and a multiple of how far the baseline strayed.

A short clip shows little of a day, so the floors usually decide.
"""

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, Reading
from oddframe.rules.limits import Limits, Steps, Test, Track, counting

_WANDER = 2.0
"""A limit, in multiples of how far the baseline strayed for a stretch of frames."""
_HYSTERESIS = 0.7
"""The share of its limit that keeps a test firing."""
_TRAFFIC = ("covered", "blocked", "intact")
"""At a low frame rate every lorry makes these jump, so odd frames here and there mean nothing in them."""
_STILL = {"covered": (0.08, 0.08), "blocked": (0.15, 0.15, 0.3)}
"""How far a cover's `cover_x`, `cover_y` and `cover_print` may wander."""


class CameraLimits(Limits):
    def _steps(self, name: str, sign: int, floor: float, rule: Drift, sporadic: bool) -> Steps | None:
        # Later clean frames pass the baseline's highest surprise for minutes on end.
        if name == "surprise" or (sporadic and name in _TRAFFIC):
            return None
        usual, lasting = self.reference.at(name), self.reference.spreads[name].lasting[sign > 0]
        floor *= max(usual, 0.1) if name == "intact" else 1
        distance = max(floor, _WANDER * sign * (lasting - usual) / rule.sensitivity)
        if sporadic:
            distance = max(1.15 * distance, 1.5 * self._reach(name, sign, 0.001))
        return counting(distance, rule, sporadic)

    def is_past(self, test: Test, ratio: float, track: Track, reading: Reading) -> bool:
        firing = track.finding is not None
        if ratio <= (_HYSTERESIS if firing and not test.sporadic else 1):
            return False
        if test.channel in _STILL and not firing:
            # Ignore a cover that moves: it is probably a vehicle or a crowd.
            now = reading["cover_x"], reading["cover_y"], reading["cover_print"]
            track.anchor = now if track.level < 0.1 else track.anchor or now
            return all(
                abs(a - b) <= most
                for a, b, most in zip(now, track.anchor, _STILL[test.channel], strict=False)
            )
        return CHANNELS[test.channel].group != "model" or not self._is_crowded(reading)

    def _confirms(self, reading: Reading, margin: float, worst: float) -> bool:
        # A lorry of a new colour has S > 0 too, so the whole picture must be off. A crowd's edges read as noise.
        return self.is_flat(reading) or worst > (5 if self._is_crowded(reading) else 2.5)

    def _is_crowded(self, reading: Reading) -> bool:
        """Whether more than usual stands before a fixed view. The model then scores that, not the camera."""
        return reading["changed"] > self.reference.at("changed") + 0.1

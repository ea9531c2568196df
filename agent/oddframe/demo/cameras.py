"""Simulated fixed cameras: a drawn scene, things that move through it, sensor noise and JPEG."""

import zlib

import numpy as np

from oddframe.demo.faults import FAULTS, FROZEN, Pixels, jpeg, levels
from oddframe.demo.scenes import SCENES

_SENSOR_NOISE = 1.6
_NOISE_BANK = 1 << 20


class Camera:
    """Shows the scene that its name mentions ("dock-2"), or else one that the name picks."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self.name = name
        self._seed = [seed, zlib.crc32(name.encode())]
        kinds = [kind for kind in SCENES if kind in name] or list(SCENES)
        rng = np.random.default_rng(self._seed)
        self._scene = SCENES[kinds[self._seed[1] % len(kinds)]](rng)
        # Drawing fresh noise would cost more than all the rest of a frame.
        self._noise = _SENSOR_NOISE * rng.standard_normal(_NOISE_BANK, np.float32)

    def pixels(self, index: int) -> Pixels:
        """The clean frame; ten of them make a second."""
        picture = np.asarray(self._scene.at(index / 10))
        rng = np.random.default_rng([*self._seed, index])
        start = rng.integers(_NOISE_BANK - picture.size)
        exposure = np.float32(1 + 0.015 * np.sin(index / 47) + rng.normal(0, 0.002))
        return levels(picture * exposure + self._noise[start : start + picture.size].reshape(picture.shape))

    def frame(self, index: int, fault: str | None = None, strength: float = 1) -> bytes:
        """A JPEG. `fault` is one of `faults.FAULTS`, or "frozen"."""
        if fault == FROZEN:
            return self.frame(0)
        pixels = self.pixels(index)
        return jpeg(pixels if fault is None else FAULTS[fault](pixels, strength))

"""What the model, the compressors and the pixels themselves say of each view of some frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.detectors.channels import LARGEST
from oddframe.imaging.prepared import SIDE, Prepared
from oddframe.records import Score, ViewScore
from oddframe_models.inference import Runner, run_each
from oddframe_models.mixture import decorrelate

_CHUNK = 1024
_PIXELS = SIDE * SIDE


class Readings(NamedTuple):
    """A row a frame: NLL first, then the other statistics, scaled so that a change of 0.03 is negligible."""

    scene: Tensor
    detail: Tensor
    """All NaN for a frame whose detail view was not read."""

    @property
    def detailed(self) -> NDArray[np.bool_]:
        """By the first length, which unlike a model's output is always a number."""
        return ~self.detail[:, 1].isnan().numpy()

    @property
    def finite(self) -> NDArray[np.bool_]:
        scene, detail = (view.isfinite().all(1).numpy() for view in self)
        return np.asarray(scene & (detail | ~self.detailed))


class Reader(NamedTuple):
    runner: Runner
    detail: bool = True
    """Whether detail views are read too."""


def read(readers: Sequence[Reader], frames: Sequence[Prepared]) -> Readings:
    """Each frame by its own reader. The runners are of one group, and the frames have the same compressors."""
    pairs = list(zip(readers, frames, strict=True))
    views = [(reader.runner, frame.scene, frame.lengths[0]) for reader, frame in pairs]
    detailed = []
    for index, (reader, frame) in enumerate(pairs):
        if reader.detail and frame.detail is not None:
            views.append((reader.runner, frame.detail, frame.lengths[1]))
            detailed.append(index)
    rows = torch.cat([_statistics(views[at : at + _CHUNK]) for at in range(0, len(views), _CHUNK)])
    details = rows.new_full((len(frames), rows.shape[1]), torch.nan)
    details[detailed] = rows[len(frames) :]
    return Readings(rows[: len(frames)], details)


def _statistics(views: Sequence[tuple[Runner, NDArray[np.uint8], NDArray[np.float32]]]) -> Tensor:
    runners, *columns = zip(*views, strict=True)
    pixels, lengths = map(np.array, columns)
    assessment = run_each(runners, pixels)
    # Summing rows first keeps the long axis innermost.
    sums = pixels.reshape(-1, SIDE, 3 * SIDE).sum(1, np.uint16).reshape(-1, SIDE, 3).sum(1, np.float32)
    levels = pixels.reshape(len(pixels), -1)
    clipped = np.stack([(levels == end).view(np.uint8).sum(1, np.uint16) for end in (0, 255)], 1)
    statistics = [
        assessment.nll[:, None],
        torch.from_numpy(lengths).nan_to_num(),
        decorrelate(torch.from_numpy(sums)) / (64 * _PIXELS),
        torch.from_numpy(np.sqrt(0.001 + clipped / (3 * _PIXELS))),
        assessment.statistics,
    ]
    return torch.cat([column.double() for column in statistics], 1)


def channels_first(views: Sequence[NDArray[np.uint8]]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(np.array(views).transpose(0, 3, 1, 2)))


def rounded(signals: NDArray[np.floating]) -> NDArray[np.float16]:
    """As the database will round them, so that stored frames and files give the same alerts."""
    return signals.clip(-LARGEST, LARGEST).astype(np.float16)


def as_scores(
    baseline: str,
    compressors: Sequence[str],
    frames: Sequence[Prepared],
    readings: Readings,
    surprise: NDArray[np.floating],
    channels: Mapping[str, NDArray[np.floating]],
    codes: Mapping[int, bytes],
) -> list[Score]:
    def view(nll: float, lengths: NDArray[np.float32]) -> ViewScore:
        return ViewScore(
            nll,
            {name: bits for name, bits in zip(compressors, lengths.tolist(), strict=True) if not isnan(bits)},
        )

    signals = rounded(np.reshape(list(channels.values()), (-1, len(frames))).T)
    columns = readings.scene[:, 0], readings.detail[:, 0], readings.detailed, surprise, signals
    scores: list[Score] = []
    for frame, scene, detail, detailed, odd, row in zip(frames, *(c.tolist() for c in columns), strict=True):
        views = view(scene, frame.lengths[0]), view(detail, frame.lengths[1]) if detailed else None
        named = dict(zip(channels, row, strict=True))
        size, code = (frame.width, frame.height), codes.get(len(scores))
        scores.append(Score(baseline, *views, odd, named, *size, frame.digest, code))
    return scores

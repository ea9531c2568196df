"""How far a frame's statistics lie from the nearest group of normal frames.

The groups are Gaussians fitted by hard EM. A frame is judged by its Mahalanobis distance and not by its density:
with a density, a tight group (grey photographs, say) would make all that comes near it look normal, and a loose
one would make its own members look odd.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

_RUNS = 3
"""Averaged, since EM ends somewhere else from each start."""
_ROUNDS = 5
_MOST_GROUPS = 24
_ROWS_A_GROUP = 60
_LEAST_MEMBERS = 15
_POOLED_ROWS = 5
"""Each group's covariance is pulled towards that of all groups, as if by so many rows."""


class Clusters(NamedTuple):
    centres: Tensor
    """(runs, groups, statistics)"""
    whitening: Tensor
    """(runs, groups, statistics, statistics)"""

    @classmethod
    def fit(cls, rows: Tensor, effective: float, floor: float, generator: torch.Generator) -> Clusters:
        """`rows` are worth `effective` independent ones. No direction's standard deviation is under `floor`."""
        variances = rows.var(0, correction=0) + floor**2
        # Few rows leave directions that only seem to be fixed.
        ridge = torch.diag(floor**2 + variances * min(1.0, (rows.shape[1] / effective) ** 2))
        groups = min(max(int(effective / _ROWS_A_GROUP), 1), _MOST_GROUPS)
        if groups == 1:
            return _gaussians([rows], ridge)[0]
        standard, runs = rows / variances.sqrt(), []
        for _ in range(_RUNS):
            seeds = standard[torch.randperm(len(rows), generator=generator)[:groups]]
            labels = torch.cdist(standard, seeds).argmin(1)
            for _ in range(_ROUNDS):
                members = [rows[labels == group] for group in range(groups)]
                run, log_weights = _gaussians([m for m in members if len(m) >= _LEAST_MEMBERS], ridge)
                labels = (run._squares(rows)[:, 0] / 2 - log_weights).argmin(1)
            # A repeated group changes no distance, and gives every run the same shape.
            padded = torch.arange(groups) % len(log_weights)
            runs.append([part[:, padded] for part in run])
        return cls(*map(torch.cat, zip(*runs, strict=True)))

    def distance(self, rows: Tensor) -> Tensor:
        """The logarithm of each row's distance."""
        return self._squares(rows).amin(2).log1p().mean(1) / 2

    def _squares(self, rows: Tensor) -> Tensor:
        """(rows, runs, groups)"""
        return ((rows - self.centres[:, :, None]) @ self.whitening).square_().sum(3).permute(2, 0, 1)


def _gaussians(members: list[Tensor], ridge: Tensor) -> tuple[Clusters, Tensor]:
    """With the logarithm of each one's share times its peak density."""
    counts = torch.tensor([len(rows) for rows in members], dtype=ridge.dtype)
    centres = torch.stack([rows.mean(0) for rows in members])
    offsets = [rows - centre for rows, centre in zip(members, centres, strict=True)]
    scatter = torch.stack([rows.T @ rows for rows in offsets])
    pooled = scatter.sum(0) / counts.sum()
    covariance = (scatter + _POOLED_ROWS * pooled) / (counts + _POOLED_ROWS)[:, None, None] + ridge
    whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).mT
    log_weights = counts.log() + whitening.diagonal(dim1=1, dim2=2).log().sum(1)
    return Clusters(centres[None], whitening[None]), log_weights

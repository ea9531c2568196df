"""Puts a baseline into the database, and reads its norms back."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import sqlalchemy as sa

from oddframe.rules.norms import Norms
from oddframe.store import baselines
from oddframe.store.database import Database

if TYPE_CHECKING:
    from oddframe.scoring.baseline import Baseline


def store_baseline(connection: sa.Connection, baseline: Baseline) -> None:
    """With its summary and norms beside it, for readers that do not open the file."""
    summary, norms = baseline.summary.model_dump(mode="json"), baseline.norms.model_dump(mode="json")
    baselines.add(connection, baseline.hash, baseline.to_bytes(), summary, norms, time.time())


def stored_norms(db: Database, digest: str) -> Norms:
    return Norms.model_validate(baselines.norms(db, digest))

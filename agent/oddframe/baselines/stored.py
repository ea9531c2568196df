"""Puts a baseline into the database, and reads its reference back."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import sqlalchemy as sa

from oddframe.detectors.reference import Reference
from oddframe.store import baselines
from oddframe.store.database import Database

if TYPE_CHECKING:
    from oddframe.baselines.file import Baseline


def store_baseline(connection: sa.Connection, baseline: Baseline) -> None:
    """With its summary and reference beside it, for readers that do not open the file."""
    summary, reference = baseline.summary.model_dump(mode="json"), baseline.reference.model_dump(mode="json")
    baselines.add(connection, baseline.hash, baseline.to_bytes(), summary, reference, time.time())


def stored_reference(db: Database, digest: str) -> Reference:
    return Reference.model_validate(baselines.reference(db, digest))

"""Puts a baseline into the database."""

import time

import sqlalchemy as sa

from oddframe.scoring.baseline import Baseline
from oddframe.store import baselines


def store_baseline(connection: sa.Connection, baseline: Baseline) -> None:
    """With its summary and norms beside it, for readers that do not open the file."""
    summary, norms = baseline.summary.model_dump(mode="json"), baseline.norms.model_dump(mode="json")
    baselines.add(connection, baseline.hash, baseline.to_bytes(), summary, norms, time.time())

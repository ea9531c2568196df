"""What a digest says of each entry. It is looked up once the digest is due, so that open windows stay small."""

from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa

from oddframe.baselines.verdict import verdict
from oddframe.records import Alert, Entry, Suspect
from oddframe.rules.limits import Limits
from oddframe.rules.metadata import chosen
from oddframe.store import frame_detail

_EXPIRED = "expired"


def detailed(connection: sa.Connection, report: Alert, limits: Callable[[str], Limits]) -> Alert:
    """`limits` finds a baseline's by its hash."""
    rows = frame_detail.several(connection, [entry.frame_id for entry in report.frames])

    def filled(entry: Suspect) -> Entry:
        assert isinstance(entry, Entry)
        row = rows.get(entry.frame_id)
        if not (row and (score := row.seen.score)):
            return replace(entry, reason=_EXPIRED)
        reason = verdict(score, limits(score.baseline)).reason
        return replace(entry, reason=reason, message_id=row.message_id, meta=chosen(row.meta))

    return replace(report, frames=list(map(filled, report.frames)))

"""One picture for a notification: a row for each alert, with its frame beside a normal one; or a digest's entries."""

import io
from collections.abc import Sequence
from importlib.resources import files

import sqlalchemy as sa
from PIL import Image, ImageDraw, ImageFont, ImageOps

from oddframe.records import Alert, Entry
from oddframe.store import picture_search, sources
from oddframe.text import printable

_ROWS = 4
_DIGEST_COLUMNS = 5
# Not white, or a washed-out frame would vanish.
_PAPER = "#dde3ea"
# In pixels.
_WIDTH, _HEIGHT, _CAPTION, _GAP = 320, 240, 24, 4

_Rows = list[list[tuple[str, int]]]
"""Each cell is a caption and a frame that has a picture."""


def attachment(connection: sa.Connection, alerts: Sequence[Alert]) -> bytes | None:
    """A JPEG, or None if no picture of these alerts is kept."""
    entries = [frame for alert in alerts for frame in alert.frames if isinstance(frame, Entry)]
    rows = _numbered(connection, entries) if entries else _beside_normal(connection, alerts)
    return _sheet(connection, rows) if rows else None


def _numbered(connection: sa.Connection, entries: Sequence[Entry]) -> _Rows:
    """As in the digest's text."""
    kept = picture_search.having(connection, [entry.frame_id for entry in entries])
    cells = [
        (printable(f"{place}. {entry.reason}: {entry.source}"), entry.frame_id)
        for place, entry in enumerate(entries, 1)
        if entry.frame_id in kept
    ]
    return [cells[start : start + _DIGEST_COLUMNS] for start in range(0, len(cells), _DIGEST_COLUMNS)]


def _beside_normal(connection: sa.Connection, alerts: Sequence[Alert]) -> _Rows:
    ids = {source.name: source.id for source in sources.every(connection)}
    rows: _Rows = []
    for alert in (alert for alert in alerts if alert.frames):
        worst = alert.frames[0]
        if len(rows) < _ROWS and (odd := picture_search.for_alert(connection, alert, ids[worst.source])):
            normal = picture_search.normal(connection, ids[worst.source], worst.event_time)
            rows.append([(f"{alert.reason}: {worst.source}", odd)])
            rows[-1] += [("normal", normal.frame_id)] if normal else []
    return rows


def _sheet(connection: sa.Connection, rows: _Rows) -> bytes:
    # Pillow's own font has no accents, and no Greek or Cyrillic.
    font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 14)
    sheet = Image.new(
        "RGB", (max(map(len, rows)) * (_WIDTH + _GAP), len(rows) * (_CAPTION + _HEIGHT)), _PAPER
    )
    for row, cells in enumerate(rows):
        for column, (caption, frame_id) in enumerate(cells):
            cell = Image.new("RGB", (_WIDTH, _CAPTION + _HEIGHT), _PAPER)
            ImageDraw.Draw(cell).text((_GAP, _GAP), caption, "black", font=font)
            with Image.open(io.BytesIO(picture_search.content(connection, frame_id)[0])) as kept:
                cell.paste(ImageOps.pad(kept.convert("RGB"), (_WIDTH, _HEIGHT), color=_PAPER), (0, _CAPTION))
            sheet.paste(cell, (column * (_WIDTH + _GAP), row * cell.height))
    sheet.save(out := io.BytesIO(), "JPEG", quality=90)
    return out.getvalue()

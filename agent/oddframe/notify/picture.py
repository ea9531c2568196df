"""One picture for a notification: a row for each alert, with its frame beside a normal one."""

import io
from collections.abc import Sequence
from importlib.resources import files

import sqlalchemy as sa
from PIL import Image, ImageDraw, ImageFont, ImageOps

from oddframe.records import Alert
from oddframe.store import picture_search, sources

_ROWS = 4
# Not white, or a washed-out frame would vanish.
_PAPER = "#dde3ea"
# In pixels.
_WIDTH, _HEIGHT, _CAPTION, _GAP = 320, 240, 24, 4


def comparison(connection: sa.Connection, alerts: Sequence[Alert]) -> bytes | None:
    """A JPEG, or None if no picture of these alerts is kept."""
    ids = {source.name: source.id for source in sources.every(connection)}
    rows: list[list[tuple[str, int]]] = []
    for alert in (alert for alert in alerts if alert.frames):
        worst = alert.frames[0]
        if len(rows) < _ROWS and (odd := picture_search.for_alert(connection, alert, ids[worst.source])):
            normal = picture_search.normal(connection, ids[worst.source], worst.event_time)
            rows.append([(f"{alert.reason}: {worst.source}", odd)])
            rows[-1] += [("normal", normal.frame_id)] if normal else []
    if not rows:
        return None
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

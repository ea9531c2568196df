"""The healthy looks that each camera is compared with."""

import io
from typing import Annotated

from fastapi import APIRouter, Path, Response
from PIL import Image

from oddframe.imaging.look import Look
from oddframe.store import looks, sources
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import MAX_ID, Page, Shape, SourceId, Time
from oddframe.web.api.frames import IMAGE

LookId = Annotated[int, Path(ge=1, le=MAX_ID)]

router = APIRouter(tags=["looks"])


class LookRow(Shape):
    id: int
    seen_at: Time


@router.get("/sources/{source}/looks")
def list_looks(shared: Shared, source: SourceId) -> Page[LookRow]:
    """All that the camera remembers, the newest first."""
    with shared.db.read() as connection:
        listed = looks.listing(connection, sources.numbered(connection, source).id)
    return Page(items=[LookRow.model_validate(each) for each in listed])


@router.get("/looks/{look}/picture", **IMAGE)
def get_look_picture(shared: Shared, look: LookId) -> Response:
    """As a small PNG."""
    with shared.db.read() as connection:
        content = looks.content(connection, look)
    Image.fromarray(Look.from_bytes(content).picture()).save(out := io.BytesIO(), "PNG")
    return Response(out.getvalue(), media_type="image/png")


@router.post("/looks/{look}/remove", status_code=204)
def remove_look(shared: Shared, look: LookId) -> None:
    """Stop taking it for healthy. Running agents follow within seconds."""
    with shared.db.write() as connection:
        looks.remove(connection, look)

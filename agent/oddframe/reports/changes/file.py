"""A comparison as one HTML file, which needs no script and no network."""

import base64
import io
from importlib import resources

from PIL import Image

from oddframe.reports.changes.case import Scored
from oddframe.reports.changes.comparison import Comparison
from oddframe.reports.changes.markup import as_html, h
from oddframe.reports.changes.view import Addresses, view
from oddframe.reports.heatmap import heat_map

_SHEETS = ("base", "layout", "pictures", "charts", "changes")
"""The console's own, so that the file looks like the page."""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(comparison: Comparison) -> str:
    case = comparison.case

    def heat(frame: Scored) -> str | None:
        picture, glow = case.picture(frame), case.heat(frame)
        if not (picture and glow):
            return None
        # As a PNG it would be ten times the size.
        Image.open(io.BytesIO(heat_map(picture, glow))).save(out := io.BytesIO(), "JPEG", quality=80)
        return _data_url(out.getvalue())

    sections = view(comparison, Addresses(lambda frame: _data_url(case.picture(frame)), heat, lambda _: None))
    title = h(
        "div",
        None,
        h("h1", None, h("bdi", None, case.title)),
        case.evidence and h("p.lead", None, case.evidence),
    )
    head = [
        h("meta", {"charset": "utf-8"}),
        h("meta", {"name": "viewport", "content": "width=device-width, initial-scale=1"}),
        h("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        h("title", None, f"{case.title} · oddframe"),
    ]
    folder = resources.files("oddframe") / "web" / "static" / "css"
    style = "".join((folder / f"{name}.css").read_text("utf-8") for name in _SHEETS)
    body = h("body", None, h("main", None, h("div.heading", None, title), sections))
    return (
        f'<!doctype html>\n<html lang="en"><head>{"".join(map(as_html, head))}<style>\n{style}</style></head>\n'
        f"{as_html(body)}</html>\n"
    )


def _data_url(image: bytes | None) -> str | None:
    if image is None:
        return None
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"

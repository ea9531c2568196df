"""The console's files. Every page is the same empty shell, which the scripts fill from the API."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

_STATIC = Path(__file__).with_name("static")
_PAGES = ("/", "/top", "/alerts", "/alerts/{id}", "/frames/{id}", "/sources/{id}")
_NOT_PAGES = ("/api/", "/static/", "/metrics", "/openapi.json")


def mount(app: FastAPI) -> None:
    # Some systems' tables call these text/plain, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    for path in (*_PAGES, *(f"{page}/" for page in _PAGES[1:])):
        app.add_route(path, _page, include_in_schema=False)


def is_page(path: str) -> bool:
    """Also where there is no such page: the shell says so."""
    return not path.startswith(_NOT_PAGES)


def shell(status: int = 200) -> Response:
    return HTMLResponse((_STATIC / "index.html").read_bytes(), status)


async def _page(_: Request) -> Response:
    return shell()

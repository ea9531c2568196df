"""Puts the API, the console and the probes together."""

from fastapi import FastAPI

from oddframe.store.database import Database
from oddframe.web import console, probes
from oddframe.web.access import Access
from oddframe.web.gate import Gate


def create_app(db: Database, access: Access, vitals: probes.Vitals | None = None) -> FastAPI:
    app = FastAPI(title="oddframe", docs_url=None, redoc_url=None)
    app.include_router(probes.router(db, vitals))
    console.mount(app)
    app.add_middleware(Gate, access=access)
    return app

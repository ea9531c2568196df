"""Puts the API, the console and the probes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from oddframe.errors import BaselineError, FilterError, InputError, StoreError
from oddframe.store.database import Database
from oddframe.web import console, probes
from oddframe.web.access import Access
from oddframe.web.api import alerts, baselines, frames, looks, marks, rules, scores, session, sources, status
from oddframe.web.api.context import Context
from oddframe.web.api.fields import Problem
from oddframe.web.gate import Gate, problem

_STATUS: dict[type[Exception], int] = {FilterError: 422, InputError: 404, BaselineError: 409, StoreError: 503}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {"model": Problem} for code in (400, 401, 403, 404, 413, 422, 503)
}


def create_app(db: Database, access: Access, metrics: probes.Metrics | None = None) -> FastAPI:
    context = Context(db, access)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        context.backtests.close()

    app = FastAPI(
        title="oddframe",
        version=version("oddframe"),
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )
    app.state.context = context
    # The gate checks the token; this only says so in the schema.
    bearer = [Depends(HTTPBearer(auto_error=False))] if access.guarded else []
    for module in (scores, frames, sources, alerts, rules, baselines, looks, marks, status):
        app.include_router(module.router, prefix="/api", responses=_PROBLEMS, dependencies=bearer)
    app.include_router(session.router, prefix="/api", responses=_PROBLEMS)
    app.include_router(probes.router(db, metrics))
    console.mount(app)
    for kind in _STATUS:
        app.add_exception_handler(kind, _refused)
    app.add_exception_handler(404, _not_found)
    app.exception_handler(RequestValidationError)(_invalid)
    app.add_middleware(Gate, access=access)
    return app


async def _refused(_: Request, error: Exception) -> Response:
    return problem(next(code for kind, code in _STATUS.items() if isinstance(error, kind)), str(error))


async def _not_found(request: Request, _: Exception) -> Response:
    if console.is_page(request.scope["path"]):
        return console.shell(404)
    return problem(404, "there is no such route; /openapi.json lists them")


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input, which may be the token."""
    faults = (f"{each['loc'][-1]}: {each['msg'].removeprefix('Value error, ')}" for each in error.errors())
    return problem(422, "; ".join(faults))

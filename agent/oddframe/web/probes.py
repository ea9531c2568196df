"""Liveness, readiness and Prometheus metrics."""

from collections.abc import Iterator
from typing import Protocol

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import BaseModel
from starlette.responses import JSONResponse, PlainTextResponse, Response

from oddframe.errors import StoreError
from oddframe.store import alerts, metadata, outbox, usage
from oddframe.store.database import Database

_DISK_GAUGES = {
    "size": ("oddframe_database_bytes", "The data in the database."),
    "final_size": ("oddframe_database_forecast_bytes", "Its size once retention keeps pace with the input."),
    "room": ("oddframe_disk_room_bytes", "What an SQLite database may still grow by."),
    "full_at": (
        "oddframe_disk_full_timestamp_seconds",
        "When its disk will be full, if the forecast does not fit.",
    ),
}


class Metrics(Protocol):
    """What a running agent says of itself."""

    @property
    def registry(self) -> CollectorRegistry: ...

    def unready(self) -> str | None: ...

    def stalled(self) -> str | None: ...


class Health(BaseModel):
    status: str
    """The word ok, or what is wrong."""


def router(db: Database, metrics: Metrics | None) -> APIRouter:
    routes = APIRouter(tags=["operations"])
    stored = _Stored(db)

    # Not on a thread: requests that wait for a dead database may hold all of those.
    @routes.get("/healthz", response_model=Health, responses={503: {"model": Health}})
    async def liveness() -> Response:
        """Fails when the agent has stalled and should be restarted. Needs no token."""
        return _health(metrics.stalled() if metrics else None)

    @routes.get("/readyz", response_model=Health, responses={503: {"model": Health}})
    def readiness() -> Response:
        """Fails while the agent is starting or has stopped storing, or the database does not answer. Needs no token."""
        return _health((metrics.unready() if metrics else None) or _database_trouble(db))

    @routes.get("/metrics", name="metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """In Prometheus's text format."""
        own = generate_latest(metrics.registry) if metrics else b""
        return Response(own + generate_latest(stored), media_type=CONTENT_TYPE_LATEST)

    return routes


def _health(trouble: str | None) -> Response:
    return JSONResponse({"status": trouble or "ok"}, 503 if trouble else 200)


def _database_trouble(db: Database) -> str | None:
    try:
        with db.read() as connection:
            metadata.get(connection, "rules")
    except StoreError:
        # Anyone may ask, so the error, which names the server, stays out.
        return "the database does not answer"
    return None


class _Stored(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db

    def collect(self) -> Iterator[GaugeMetricFamily]:
        up = GaugeMetricFamily("oddframe_database_up", "Whether the database answers.")
        try:
            with self._db.read() as connection:
                firing, depth = alerts.count_open(connection), outbox.depth(connection)
                disk = usage.report(connection)
        except StoreError:
            up.add_metric([], 0)
        else:
            up.add_metric([], 1)
            yield GaugeMetricFamily("oddframe_open_alerts", "Alerts that are firing.", firing)
            yield GaugeMetricFamily("oddframe_outbox_depth", "Notifications not yet delivered.", depth)
            for field, (name, meaning) in _DISK_GAUGES.items():
                if (value := getattr(disk, field, None)) is not None:
                    yield GaugeMetricFamily(name, meaning, value)
        yield up

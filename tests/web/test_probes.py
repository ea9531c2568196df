import os
import re

import httpx
from prometheus_client.parser import text_string_to_metric_families

from oddframe.service.metrics import Metrics
from oddframe.store.database import Database
from tests.support.command import Running
from tests.support.processes import wait_until
from tests.web.fleet import FAULT, film, judge


def scraped(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_probes_follow_the_agent(sqlite, serve, monkeypatch):
    client = serve(sqlite, metrics=Metrics())
    assert client.get("/healthz").status_code == 200
    starting = client.get("/readyz")
    assert (starting.status_code, starting.json()) == (503, {"status": "starting"})
    monkeypatch.setattr("oddframe.service.metrics._STALLED_AFTER", 0)
    assert client.get("/healthz").status_code == 503


def test_metrics_add_open_alerts_and_the_outbox_to_the_agents_own(sqlite, serve):
    film(sqlite, "cam", FAULT)
    judge(sqlite)
    found = scraped(serve(sqlite, metrics=Metrics()))
    assert (found["oddframe_open_alerts"], found["oddframe_outbox_depth"]) == (1, 1)
    assert "oddframe_lag_messages" in found


def test_a_dead_database_fails_readiness_but_not_liveness_or_metrics(postgres, serve):
    with Database(postgres.new_database(), create=True) as db:
        client = serve(db, metrics=None)
        postgres.crash()
        try:
            assert client.get("/healthz").status_code == 200
            assert client.get("/readyz").json() == {"status": "the database does not answer"}
            assert scraped(client) == {"oddframe_database_up": 0}
            assert client.get("/api/top").status_code == 503
        finally:
            postgres.start()
        assert client.get("/readyz").status_code == 200


def test_serve_loads_neither_torch_nor_kafka_logs_no_token_and_ends_on_sigterm(tmp_path):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "ODDFRAME_TOKEN": "hunter2"}
    with Running("serve", "--db", f"sqlite:///{tmp_path}/new.db", "--port", 0, env=env) as server:
        url = wait_until(lambda: re.search(r"http://\S+", server.log))[0]
        answer = httpx.get(
            f"{url}/api/top", headers={"authorization": "Bearer hunter2"}, timeout=60, trust_env=False
        )
        assert answer.json() == {"items": [], "next": None}
        server.process.terminate()
        assert server.wait() == 0
        imported = set(re.findall(r"\| +(\w+)", server.log))
        assert "fastapi" in imported and not imported & {"torch", "kafka"}
        assert "hunter2" not in server.log

import json
from pathlib import Path

from oddframe.store.database import Database
from tests.rules.timeline import REJECTED
from tests.web.fleet import FAULT, film, judge

# What Grafana's PostgreSQL data source makes of its macros and of the dashboard's variable.
EXPANDED = {
    "$__timeFilter(event_time)": "event_time BETWEEN $__timeFrom() AND $__timeTo()",
    "$__timeFrom()": "now() - interval '1 hour'",
    "$__timeTo()": "now()",
    "$__timeGroupAlias(event_time, $__interval)": 'floor(extract(epoch from event_time) / 10) * 10 AS "time"',
    "$__interval_ms": "10000",
    "$source": "'cam'",
}


def test_each_of_the_dashboards_queries_finds_rows(postgres):
    dashboard = json.loads((Path(__file__).parents[2] / "config/grafana-dashboard.json").read_text())
    queries = [target["rawSql"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [each["target"]["rawSql"] for each in dashboard["annotations"]["list"]]
    queries += [each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query"]
    with Database(postgres.new_database(), create=True) as db:
        film(db, "cam", [REJECTED, *FAULT])
        judge(db)
        for query in queries:
            for macro, text in EXPANDED.items():
                query = query.replace(macro, text)
            with db.read() as connection:
                assert connection.exec_driver_sql(query).all(), query

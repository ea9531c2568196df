"""Times top-k and each console page's data at 1 and 10 million rows, while frames are being written.

Every time is over HTTP from `oddframe serve`; a page's is the sum of its requests, one after another.
The two sizes take turns, so that other load on the machine weighs on both alike.
"""

import multiprocessing
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click
import httpx
import psutil
import psycopg

from benchmarks.queries_data import LIVE_FPS, SOURCES, VERSIONS, load, write
from benchmarks.tables import markdown
from oddframe.store import metadata
from oddframe.store.database import Database
from oddframe.text import iso
from tests.support.command import Running, oddframe
from tests.support.postgres import Postgres
from tests.support.processes import free_port, wait_until


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=10_000_000, help="The larger size. The smaller is a tenth of it.")
@click.option("--every", default=4.0, help="Seconds between a source's stored frames.")
@click.option(
    "--database",
    "kinds",
    type=click.Choice(["sqlite", "postgresql"]),
    multiple=True,
    default=["sqlite", "postgresql"],
)
@click.option("--repeats", default=21)
@click.option(
    "--keep", type=click.Path(path_type=Path), help="Load into this folder, or reuse what it holds."
)
def main(rows, every, kinds, repeats, keep):
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        baseline, scores, picture = _camera(folder)
        for kind in kinds:
            with _databases(kind, folder, (rows // 10, rows)) as urls:
                now = time.time()
                ends = [
                    _loaded(url, size, every, now, baseline, scores[0], picture) for size, url in urls.items()
                ]
                _report(kind, urls, ends, scores, repeats)


def _camera(folder):
    """A real baseline, some of its scores and a thumbnail, for the rows to be like."""
    from oddframe.baselines.file import Baseline
    from oddframe.baselines.fitting.frames import fit
    from oddframe.baselines.scorer import Scorer
    from oddframe.config.images import ImageSettings
    from oddframe.demo.cameras import Camera
    from oddframe.imaging.prepare import prepare
    from oddframe.imaging.preprocessing import Preprocessing
    from oddframe.imaging.thumbnail import thumbnail

    camera, path = Camera("road"), folder / "camera.baseline"
    views = [prepare(camera.frame(n), Preprocessing(), ImageSettings()) for n in range(300)]
    if not path.exists():
        fit(views, Preprocessing(), time_budget=3, device="cpu").save(path)
    baseline = Baseline.load(path)
    return baseline, Scorer(baseline, "cpu").score(views), thumbnail(camera.frame(0), ImageSettings())


class _KeptPostgres(Postgres):
    """With PostgreSQL's default settings, and its files in a folder that outlasts it."""

    def __init__(self, folder):
        self._home = folder

    def __enter__(self):
        if not self._home.exists():
            super().__enter__()
            self._run("pg_ctl", "stop")
            shutil.move(self._folder, self._home)
        self.port, self._folder = free_port(), str(self._home)
        self._user = "postgres" if os.geteuid() == 0 else None
        self._home.parent.chmod(0o755)
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-t", "600")


@contextmanager
def _databases(kind, folder, sizes):
    if kind == "sqlite":
        yield {size: f"sqlite:///{folder}/rows_{size}.db" for size in sizes}
        return
    with _KeptPostgres(folder / "postgres") as server:
        root = f"postgresql://oddframe@127.0.0.1:{server.port}"
        with psycopg.connect(f"{root}/postgres", autocommit=True) as connection:
            known = {name for (name,) in connection.execute("SELECT datname FROM pg_database")}
            for name in {f"rows_{size}" for size in sizes} - known:
                connection.execute(f"CREATE DATABASE {name}")
        yield {size: f"{root}/rows_{size}" for size in sizes}


def _loaded(url, rows, every, end, *models):
    """When the loaded history ends."""
    with Database(url, create=True) as db:
        with db.read() as connection:
            if earlier := metadata.get(connection, "benchmark ends"):
                return earlier
        print(f"Loading {rows:,} rows into {db.name}", file=sys.stderr)
        load(db, rows, every, end, *models)
    if url.startswith("postgresql"):
        # What autovacuum would have done over the days that the load stands for.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    return end


def _requests(client, end):
    """By case. A page's are those that its script sends."""
    hour, day = iso(end - 3600), iso(end - 86_400)
    frame = client.get(f"/api/top?since={day}").json()["items"][0]["frame"]
    alert = client.get("/api/alerts?state=firing&source=camera-01").json()["items"][-1]
    one = "source=camera-01"

    def source_page(window, since):
        return [
            *("status", "sources/1", f"sources/1/timeline{window}", f"top?k=6&{one}&since={since}"),
            *(f"alerts?{one}&{each}" for each in ("state=firing", "state=resolved&limit=6")),
            *(f"baselines?{one}", "sources/1/looks"),
        ]

    month = iso(end - 30 * 86_400)
    return {
        "top 10, an hour": [f"top?since={hour}"],
        "top 10, a day": [f"top?since={day}"],
        "top 10, all time": ["top"],
        "top 10 by S, all time": ["top?by=s"],
        "top 10 of one source, all time": [f"top?{one}"],
        **{
            f"top 10 of a value that {100 * share:g}% have, all time": [f"top?app.version={version}"]
            for version, share in VERSIONS.items()
        },
        "page: sources": [
            "status",
            "sources",
            "alerts?state=firing&limit=50",
            f"alerts?state=resolved&since={day}&limit=5",
        ],
        "page: oddest, a day": ["status", f"top?k=24&since={day}", "fields"],
        "page: oddest, all time": ["status", "top?k=24", "fields"],
        "page: a source": source_page("", iso(end - 6 * 3600)),
        "page: a source, 30 days": source_page(f"?since={month}", month),
        "page: a frame": ["status", f"frames/{frame}", "sources/1"],
        "page: alerts": ["status", "alerts?state=firing", "alerts?state=resolved&limit=20", "rules"],
        "page: an alert": [
            *("status", f"alerts/{alert['id']}", "sources/1", f"frames/{alert['picture']}"),
            f"sources/1/timeline?since={alert['started_at']}",
            f"baselines?{one}",
        ],
    }


class _Service(NamedTuple):
    client: httpx.Client
    written: Any
    """A shared count of the frames written since it started."""
    cpu_seconds: Callable[[], float]
    """Of the server, and of the PostgreSQL backends that work for it."""


@contextmanager
def _in_service(url, scores):
    spawn = multiprocessing.get_context("spawn")
    stop, written = spawn.Event(), spawn.Value("q", 0)
    writer = spawn.Process(target=write, args=(url, scores, stop, written))
    writer.start()
    try:
        with Running("serve", "--db", url, "--port", 0, env=os.environ | {"PGAPPNAME": "served"}) as server:
            address = wait_until(lambda: re.search(r"http://\S+", server.log))[0]
            wait_until(lambda: written.value > 2 * SOURCES * LIVE_FPS)
            working = [server.process, *_backends(url)]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield _Service(client, written, lambda: sum(sum(each.cpu_times()[:2]) for each in working))
        assert writer.is_alive(), "the writer failed"
    finally:
        stop.set()
        writer.join()


def _backends(url):
    """The server's one connection: requests come one at a time."""
    if not url.startswith("postgresql"):
        return []
    query = (
        "SELECT pid FROM pg_stat_activity WHERE application_name = 'served' AND datname = current_database()"
    )
    with psycopg.connect(url) as connection:
        return [psutil.Process(pid) for (pid,) in connection.execute(query)]


def _timed(cpu_seconds, work, *arguments):
    """Milliseconds by the clock, and of CPU."""
    cpu, began = cpu_seconds(), time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - began), 1000 * (cpu_seconds() - cpu)


def _children_cpu_seconds():
    return sum(os.times()[2:4])


def _fetch(client, paths):
    for path in paths:
        client.get(f"/api/{path}").raise_for_status()


def _report(kind, urls, ends, scores, repeats):
    with ExitStack() as stack:
        services = [stack.enter_context(_in_service(url, scores)) for url in urls.values()]
        cases = [_requests(service.client, end) for service, end in zip(services, ends, strict=True)]
        times = {name: ([], []) for name in cases[0]}
        began, before = time.monotonic(), services[1].written.value
        for _ in range(repeats):
            for name, both in times.items():
                for service, requests, taken in zip(services, cases, both, strict=True):
                    taken.append(_timed(service.cpu_seconds, _fetch, service.client, requests[name]))
        rate = (services[1].written.value - before) / (time.monotonic() - began)
        commands = {"top": ("top", "--since", "1h", "--db", urls[max(urls)]), "--help": ("--help",)}
        for name, line in commands.items():
            starts = [_timed(_children_cpu_seconds, oddframe, *line) for _ in range(5)]
            times[f"`oddframe {name}`, start to exit, median of 5"] = [], starts
    small, large = (f"{size:,} rows" for size in urls)
    print(f"\n{kind}: {rate:.0f} frames a second written meanwhile, load average {os.getloadavg()[0]:.1f}\n")
    rows = []
    for name, (smaller, larger) in times.items():
        clock, cpu = zip(*larger, strict=True)
        many = statistics.median(clock)
        few = statistics.median(each for each, _ in smaller) if smaller else None
        rows.append(
            {
                f"Milliseconds, median of {repeats}": name,
                small: f"{few:.0f}" if few else "",
                large: f"{many:.0f}",
                "Ratio": f"{many / few:.2f}" if few else "",
                "Slowest": f"{max(clock):.0f}",
                f"Mean CPU, {large}": f"{statistics.mean(cpu):.0f}",
            }
        )
    print(markdown(rows))


if __name__ == "__main__":
    main()

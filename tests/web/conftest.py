import shutil
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from oddframe.store.database import Database
from oddframe.web.server import serving
from tests.support.needs import need
from tests.web.fleet import fill


@contextmanager
def client_of(db, token=None, **options):
    with (
        serving(db, host="127.0.0.1", port=0, token=token, **options) as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        yield client


@pytest.fixture
def sqlite(tmp_path):
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as database:
        yield database


@pytest.fixture
def serve():
    """Starts a real server on loopback, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(client_of(*arguments, **options))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def fleet(request, tmp_path_factory):
    """A client of a server over the made-up fleet, and its frames' ids. A module's tests share it."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('fleet')}/oddframe.db"
    else:
        url = request.getfixturevalue("postgres").new_database()
    with Database(url, create=True) as db, client_of(db) as client:
        yield client, fill(db)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    need(program, "Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script does, if the policy is breached or if anything else is fetched."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    contexts, faults = [], []

    def open_page(client, path="/", **options):
        base = str(client.base_url)
        contexts.append(browser.new_context(base_url=base, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults

import socket
import time

import pytest

from oddframe.errors import ConfigError
from oddframe.web.access import SESSION_SECONDS, Access
from oddframe.web.server import serving
from tests.web.fleet import FAULT, film

TOKEN = "correct horse"
COOKIE = Access(TOKEN).cookie
BEARER = {"authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
@pytest.mark.parametrize("token", [None, ""])
def test_it_will_not_face_the_network_without_a_token(sqlite, host, token):
    with pytest.raises(ConfigError, match="ODDFRAME_TOKEN"), serving(sqlite, host=host, port=0, token=token):
        pass


def test_a_busy_port_is_named(sqlite):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = pytest.raises(ConfigError, match=f"{port}: Address already in use; choose another --port")
        with refused, serving(sqlite, host="127.0.0.1", port=port, token=None):
            pass


def test_only_known_hosts_are_answered_but_probes_take_any(sqlite, serve):
    plain, guarded = serve(sqlite), serve(sqlite, TOKEN, names=["Frames.Example"])

    def statuses(host, path="/api/status"):
        return tuple(each.get(path, headers=BEARER | {"host": host}).status_code for each in (plain, guarded))

    for host in ("localhost:9999", "LOCALHOST", "127.0.0.1", "[::1]:8000"):
        assert statuses(host) == (200, 200)
    for host in ("frames.example", "192.0.2.7:8000"):
        assert statuses(host) == (400, 200)
    for host in (
        "other.example",
        "localhost.other.example",
        "other.example@localhost",
        "localhost/x",
        "[",
        "",
    ):
        assert statuses(host) == statuses(host, "/") == statuses(host, "/static/icon.svg") == (400, 400)
    for probe in ("/healthz", "/readyz"):
        assert guarded.get(probe, headers={"host": "other.example"}).status_code == 200


def test_every_route_but_the_probes_and_signing_in_needs_the_token(sqlite, serve):
    client = serve(sqlite, TOKEN)
    paths = client.get("/openapi.json", headers=BEARER).json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for wrong in (
        {},
        {"authorization": "Bearer"},
        {"authorization": b"Bearer \xff"},
        {"cookie": f"{COOKIE}=a.b.c"},
    ):
        unguarded = {
            path
            for method, path in [*routes, ("get", "/"), ("get", "/openapi.json")]
            if client.request(
                method, path.format(source=1, frame=1, alert=1, look=1), headers=wrong
            ).status_code
            != 401
        }
        assert unguarded == {"/healthz", "/readyz", "/api/session"}
    assert client.get("/api/top", params={"token": TOKEN}).status_code == 401
    assert client.get("/static/%2e%2e/access.py").status_code == 404


def test_signing_in_gives_a_cookie_that_scripts_cannot_read_and_that_is_not_the_token(sqlite, serve):
    client = serve(sqlite, TOKEN)
    assert client.post("/api/session", json={"token": "wrong"}).status_code == 401
    assert TOKEN not in client.post("/api/session", json={"token": [TOKEN]}).text
    cookie = client.post("/api/session", json={"token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "horse" not in cookie
    assert client.get("/api/top").status_code == 200
    assert serve(sqlite, "another").get("/api/top", headers={"cookie": cookie}).status_code == 401
    client.delete("/api/session")
    assert client.get("/api/top").status_code == 401


def test_a_session_expires(sqlite, serve, monkeypatch):
    with monkeypatch.context() as patch:
        then = time.time() - SESSION_SECONDS - 10
        patch.setattr(time, "time", lambda: then)
        old = Access(TOKEN).new_session()
    assert serve(sqlite, TOKEN).get("/api/top", headers={"cookie": f"{COOKIE}={old}"}).status_code == 401


def test_another_sites_page_changes_nothing(sqlite, serve):
    film(sqlite, "cam", FAULT[:5])
    client = serve(sqlite)

    def mute(**headers):
        return client.post("/api/sources/1/mute", json={"seconds": 60}, headers=headers).status_code

    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        assert mute(origin=origin) == 403
    for site in ("cross-site", "same-site"):
        assert mute(**{"sec-fetch-site": site}) == 403
    assert client.get("/api/sources/1").json()["muted_until"] is None
    assert mute(origin=str(client.base_url)) == mute() == 200
    assert "access-control-allow-origin" not in client.get("/api/top", headers={"origin": "null"}).headers


def test_a_large_or_unmeasured_body_is_refused_unread(sqlite, serve):
    client = serve(sqlite, TOKEN)
    assert client.post("/api/session", json={"token": "x" * 5000}).status_code == 413
    assert client.post("/api/session", content=iter([b"{}"])).status_code == 413


def test_two_consoles_on_one_host_keep_their_own_sessions(sqlite, serve):
    first, second = serve(sqlite, TOKEN), serve(sqlite, "another")
    assert "set-cookie" not in first.delete("/api/session").headers
    first.post("/api/session", json={"token": TOKEN})
    second.cookies = first.cookies
    second.post("/api/session", json={"token": "another"})
    first.cookies = second.cookies
    assert first.get("/api/top").is_success and second.get("/api/top").is_success

"""The console behind nginx, which ends TLS."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.needs import need
from tests.support.processes import free_port, listening, wait_until
from tests.web.fleet import FAULT, film

CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out cert"
)


@pytest.fixture(params=["$proxy_host", "$host", "$http_host"])
def proxy(request, sqlite, serve, tmp_path):
    """With each Host header that nginx is commonly told to pass on."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    need(nginx, "nginx is not installed")
    subprocess.run(["openssl", *CERTIFICATE.split()], cwd=tmp_path, check=True, capture_output=True)
    port, folders = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; proxy_buffering off; {" ".join(f"{each}_temp_path {each};" for each in folders)}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key;
                location / {{
                    proxy_pass {serve(sqlite, "secret").base_url};
                    proxy_set_header Host {request.param};
                }}
            }}
        }}
    """)
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: listening(port), 20)
            yield SimpleNamespace(base_url=f"https://localhost:{port}")
        finally:
            process.terminate()


def test_signing_in_acting_and_signing_out_work_over_tls(sqlite, proxy, visit):
    film(sqlite, "cam", FAULT[:5])
    page = visit(proxy, "/sources/1/", ignore_https_errors=True)
    page.get_by_label("Token").fill("secret")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Mute…").click()
    page.get_by_role("button", name="For 2 hours").click()
    expect(page.get_by_text("Muted until")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"]
    page.route("**/api/session", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("That did not work")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert not page.context.cookies()

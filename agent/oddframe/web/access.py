"""Decides who may ask, by the Host header, the token and the page that a request came from."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Collection
from urllib.parse import urlsplit

from itsdangerous import TimestampSigner
from starlette.requests import HTTPConnection

_SALT = "oddframe_session"
SESSION_SECONDS = 30 * 86_400


class Access:
    def __init__(self, token: str | None, names: Collection[str] = ()) -> None:
        self._token = _encoded(token or "")
        # Sessions are signed and not stored, so they hold on every replica and end when the token changes.
        self._signer = TimestampSigner(self._token, salt=_SALT, digest_method=hashlib.sha256)
        # Browsers share a host's cookies among its ports, so each token has a name of its own.
        self.cookie = f"{_SALT}_{hmac.new(self._token, b'cookie', 'sha256').hexdigest()[:8]}"
        self._names = {name.lower() for name in names} - {"0.0.0.0", "::"}
        if token:
            self._names.add(socket.gethostname().lower())

    @property
    def guarded(self) -> bool:
        return bool(self._token)

    def knows_host(self, request: HTTPConnection) -> bool:
        """Another site can point a name of its own at this server and read the answers. An address it cannot."""
        name = _host_name(request.headers.get("host", ""))
        if name == "localhost" or name in self._names:
            return bool(name)
        return _address(name) is not None if self.guarded else is_loopback(name)

    def admits(self, request: HTTPConnection) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if not self.guarded or (scheme.lower() == "bearer" and self.is_token(offered.strip())):
            return True
        return self._signer.validate(request.cookies.get(self.cookie, ""), max_age=SESSION_SECONDS)

    def is_token(self, offered: str) -> bool:
        return hmac.compare_digest(_encoded(offered), self._token)

    def new_session(self) -> str:
        return self._signer.sign("console").decode()


def from_another_site(request: HTTPConnection) -> bool:
    """Browsers name the page behind each POST in one of these headers, and other programs send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def is_loopback(text: str) -> bool:
    address = _address(text)
    return address is not None and address.is_loopback


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _host_name(header: str) -> str:
    try:
        parts = urlsplit(f"//{header}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == header and "@" not in header else ""


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")

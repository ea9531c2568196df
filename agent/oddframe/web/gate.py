"""What every request passes before it reaches a route, and the headers that every answer carries."""

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oddframe.web import console
from oddframe.web.access import Access, from_another_site

MAX_BODY = 4096

_PROBES = ("/healthz", "/readyz")
_BEFORE_SIGN_IN = ("/static/", "/api/session")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["cache-control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        answer = self._refusal(Request(scope)) or self._app
        return await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path, headers = request.scope["path"], request.headers
        if path in _PROBES:
            return None
        if not self._access.knows_host(request):
            return problem(400, "this server is not known by that Host; add the name with --allow-host")
        if request.method not in ("GET", "HEAD") and from_another_site(request):
            return problem(403, "a page of another site may not change anything here")
        if not path.startswith(_BEFORE_SIGN_IN) and not self._access.admits(request):
            refusal = (
                console.shell(401)
                if console.is_page(path)
                else problem(401, "send the token as `Authorization: Bearer TOKEN`, or sign in")
            )
            refusal.headers["www-authenticate"] = "Bearer"
            return refusal
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return problem(413, f"a request's body needs a Content-Length of at most {MAX_BODY}")
        return None


def problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status)

"""Signing in, for browsers."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response

from oddframe.web.access import SESSION_SECONDS
from oddframe.web.api.context import Shared

router = APIRouter(tags=["session"])


@router.post("/session", status_code=204)
async def sign_in(
    request: Request, response: Response, shared: Shared, token: Annotated[str, Body(embed=True)]
) -> None:
    """Trade the token for a cookie that scripts cannot read."""
    if not shared.access.is_token(token):
        raise HTTPException(401, "that is not this server's token", {"www-authenticate": "Bearer"})
    # Behind a proxy that ends TLS, only the page's own origin says that it is in use.
    secure = request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link in a notification opens its page.
    response.set_cookie(
        shared.access.cookie,
        shared.access.new_session(),
        SESSION_SECONDS,
        secure=secure,
        httponly=True,
        samesite="lax",
    )


@router.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response, shared: Shared) -> None:
    """Have the browser forget the cookie."""
    # Its name is derived from the token, so it is not told to strangers.
    if shared.access.cookie in request.cookies:
        response.delete_cookie(shared.access.cookie)

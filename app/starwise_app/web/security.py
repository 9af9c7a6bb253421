"""Middleware that keeps other sites in the user's browser away from the profiles."""

from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from starwise.profiles.importers.archives import MAX_BYTES

# Any other name may be a DNS rebinding attack. Every port is allowed, because a container's port
# is published under another number.
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_MAX_BODY_BYTES = MAX_BYTES + 2**20
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class SecurityHeadersMiddleware:
    """Adds `_SECURITY_HEADERS` to every response that does not set them itself."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self.app(scope, receive, send_with_headers)


@dataclass(frozen=True)
class RequestValidationMiddleware:
    """Rejects cross-origin requests other than link navigations, and unbounded bodies."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = _get_rejection(scope) if scope["type"] == "http" else None
        await (rejection or self.app)(scope, receive, send)


def _get_rejection(scope: Scope) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    origin, is_safe_method = headers.get("origin"), scope["method"] in ("GET", "HEAD")
    is_same_origin = origin == f"http://{headers['host']}" or (origin is None and is_safe_method)
    is_navigation = is_safe_method and headers.get("sec-fetch-dest") == "document"
    is_cross_origin_fetch = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if not is_same_origin or (is_cross_origin_fetch and not is_navigation):
        return PlainTextResponse("Only Starwise's own pages may ask for this.", 403)
    length = headers.get("content-length", "")
    if not is_safe_method and not (length.isdecimal() and int(length) <= _MAX_BODY_BYTES):
        return PlainTextResponse(
            f"An upload must state a size of at most {MAX_BYTES >> 20} MB.", 413
        )
    return None


# Outermost first: rejections get the headers too, and the origin is compared with a trusted host.
MIDDLEWARE = (
    Middleware(SecurityHeadersMiddleware),
    Middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK_HOSTS),
    Middleware(RequestValidationMiddleware),
)

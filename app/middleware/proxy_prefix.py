"""URLs that are valid behind a reverse proxy, which may terminate TLS and strip a path prefix."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from topicd.app.errors import build_problem_response

# No empty segment, backslash or markup: the prefix goes into /docs and must not turn a path into another host's URL.
_PREFIX = re.compile(r"(/[A-Za-z0-9_.~@-]+)*")


class ProxyPrefixMiddleware:
    """Sets `root_path` from X-Forwarded-Prefix. The header changes only the URLs in the response, never the route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        prefix = Headers(scope=scope).get("x-forwarded-prefix", "").removesuffix("/")
        if not _PREFIX.fullmatch(prefix):
            detail = "X-Forwarded-Prefix must be a path such as /topicd, of letters, digits and _.~@- only."
            await build_problem_response(400, "invalid_prefix", detail)(scope, receive, send)
            return

        async def send_with_location(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    headers["location"] = _rewrite_location(location, prefix)
            await send(message)

        # ASGI's `path` includes `root_path`. In place, since the access log reads the route from this scope.
        scope.update(root_path=prefix, path=prefix + scope["path"])
        await self._app(scope, receive, send_with_location)


def _rewrite_location(location: str, prefix: str) -> str:
    """Return an absolute path, which the client resolves against the scheme and host that it used."""
    url = urlsplit(location)
    # Only the router's trailing-slash redirect has a scheme, and its path has the prefix already.
    return url._replace(scheme="", netloc="").geturl() if url.scheme else prefix + location

"""Each request's id, log line and metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from topicd.app.errors import build_problem_response
from topicd.app.metrics import Metrics
from topicd.core.logging_config import log_context

log = logging.getLogger("topicd.access")

_REQUEST_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class AccessLogMiddleware:
    """Logs the route template, never the path or query, which contain user text. Turns an exception into a 500."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        provided_id = Headers(scope=scope).get("x-request-id", "")
        request_id = provided_id if _REQUEST_ID.fullmatch(provided_id) else secrets.token_hex(8)
        start_time, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *headers]
            await send(message)

        with log_context(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_headers)
            except Exception:
                log.exception("A request crashed")
                if not status:
                    detail = f"The service failed. Its log has the traceback, under the request id {request_id}."
                    await build_problem_response(500, "internal_error", detail)(scope, receive, send_with_headers)
            route = getattr(scope.get("route"), "path_format", "(no route)")
            method, seconds = scope["method"], time.perf_counter() - start_time
            self._metrics.record_request(method, route, status, seconds)
            with log_context(method=method, route=route, status=status, ms=round(1000 * seconds, 1)):
                log.info("%s %s %s %.0f ms", method, route, status, 1000 * seconds)

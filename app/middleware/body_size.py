"""Rejects an oversized body: by its Content-Length, or else as soon as the received bytes exceed the limit."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from topicd.app.errors import build_problem_response
from topicd.app.middleware.route_policy import PolicyTable
from topicd.core.settings import Settings


class BodySizeMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, policies: PolicyTable) -> None:
        self._app, self._settings, self._policies = app, settings, policies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self._app(scope, receive, send)
            return
        if self._policies.get_policy(scope["method"], scope["path"]).accepts_upload:
            kind, max_mb = "upload", self._settings.max_upload_mb
        else:
            kind, max_mb = "request", self._settings.max_request_mb
        max_bytes, received_bytes = max_mb * 2**20, 0

        async def send_rejection() -> None:
            detail = f"The {kind} is over {max_mb:g} MB. Split it, or raise TOPICD_MAX_{kind.upper()}_MB."
            await build_problem_response(413, f"{kind}_too_large", detail)(scope, receive, send)

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            if received_bytes <= max_bytes:
                message = await receive()
                received_bytes += len(message.get("body", b""))
                if received_bytes <= max_bytes:
                    return message
                await send_rejection()
            return {"type": "http.disconnect"}

        async def send_unless_rejected(message: Message) -> None:
            if received_bytes <= max_bytes:
                await send(message)

        if int(Headers(scope=scope).get("content-length", 0)) > max_bytes:
            await send_rejection()
        else:
            await self._app(scope, receive_within_limit, send_unless_rejected)

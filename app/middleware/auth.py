"""Authorization: by API key if the service has keys, and otherwise by the Host and Origin headers."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, QueryParams
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from topicd.app.errors import build_problem_response
from topicd.app.middleware.route_policy import Access, PolicyTable
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError

_CHALLENGE_HEADERS = {"WWW-Authenticate": "Bearer"}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class _KeySet:
    def __init__(self, keys: Iterable[str]) -> None:
        # Digests have a fixed length, so the comparison's timing does not reveal a key's length.
        self._digests = [hashlib.sha256(key.encode()).digest() for key in keys]

    def __contains__(self, key: bytes) -> bool:
        digest = hashlib.sha256(key).digest()
        return sum(hmac.compare_digest(digest, expected) for expected in self._digests) > 0


def _load_full_access_keys(settings: Settings) -> list[str]:
    if settings.api_keys_file is None:
        return settings.api_keys
    if keys := settings.api_keys_file.read_text(encoding="utf-8-sig").split():
        return [*settings.api_keys, *keys]
    raise InvalidInputError("no_keys", f"{settings.api_keys_file} is empty. Put one key on each of its lines.")


class ApiKeyAuthorizer:
    def __init__(self, settings: Settings, policies: PolicyTable) -> None:
        self._full_keys, self._read_keys = _KeySet(_load_full_access_keys(settings)), _KeySet(settings.read_keys)
        self._policies = policies

    def authorize(self, scope: Scope) -> Access | Response:
        """Return the caller's access, or the error response if the route requires more."""
        scheme, _, credentials = Headers(scope=scope).get("authorization", "").partition(" ")
        key = credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if key and key in self._full_keys:
            return Access.FULL_KEY
        policy = self._policies.get_policy(scope["method"], scope["path"])
        required_access = policy.access
        if policy.full_key_parameters and policy.full_key_parameters.intersection(QueryParams(scope["query_string"])):
            required_access = Access.FULL_KEY
        if required_access is Access.PUBLIC:
            return required_access
        if not key:
            detail = "Send an API key as `Authorization: Bearer <key>`."
            return build_problem_response(401, "missing_key", detail, _CHALLENGE_HEADERS)
        if key not in self._read_keys:
            detail = "This is not one of the service's keys. Ask its operator for one."
            return build_problem_response(401, "wrong_key", detail, _CHALLENGE_HEADERS)
        if required_access is Access.FULL_KEY:
            detail = "A read key gives access to models, topics, words and inference only. Use a full key."
            return build_problem_response(403, "read_key", detail)
        return required_access


class LocalOriginAuthorizer:
    """Rejects web pages in the user's browser, whether they send cross-origin requests or use DNS rebinding."""

    def __init__(self, settings: Settings) -> None:
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}

    def authorize(self, scope: Scope) -> Access | Response:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_allowed_host(host):
            detail = f"The host {host!r} is not allowed. Use localhost, or add it to TOPICD_ALLOWED_HOSTS."
            return build_problem_response(403, "foreign_host", detail)
        if origin not in (None, f"http://{host}", f"https://{host}"):
            detail = f"Pages from {origin!r} may not call this service. Call it from a program or from /docs."
            return build_problem_response(403, "foreign_origin", detail)
        return Access.FULL_KEY

    def _is_allowed_host(self, host: str) -> bool:
        try:
            hostname = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(hostname) or hostname in self._allowed_hosts


class AuthMiddleware:
    """Rejects the request, or stores the caller's `Access` in `scope["auth"]`, which is `request.auth`."""

    def __init__(self, app: ASGIApp, authorizer: ApiKeyAuthorizer | LocalOriginAuthorizer) -> None:
        self._app, self._authorizer = app, authorizer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            access_or_error = self._authorizer.authorize(scope)
            if isinstance(access_or_error, Response):
                await access_or_error(scope, receive, send)
                return
            scope["auth"] = access_or_error
        await self._app(scope, receive, send)

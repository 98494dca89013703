"""HTTP requests to one service: error mapping, pagination, downloads, and retries of idempotent requests."""

import itertools
import json
import logging
import numbers
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx2

from topicd.app.client.errors import UNREACHABLE, ServiceError
from topicd.models.errors import InvalidInputError

PAGE_SIZE = 1000
INITIAL_BACKOFF_SECONDS = 0.3
MAX_BACKOFF_SECONDS = 300
UNEXPECTED_RESPONSE = "unexpected_reply"
# Other 503 errors, such as a damaged model, are permanent. An unexpected response comes from a proxy.
_TRANSIENT_CODES = {"queue_full", "database_unavailable", "storage_unavailable", "file_missing", UNEXPECTED_RESPONSE}

log = logging.getLogger("topicd.client")


def build_path(*segments: object) -> str:
    # Dots are encoded too, because a `..` segment would change the path.
    return "".join("/" + quote(str(segment), safe="").replace(".", "%2E") for segment in segments)


def is_transient(error: ServiceError) -> bool:
    return error.code == UNREACHABLE or (error.status in (429, 502, 503, 504) and error.code in _TRANSIENT_CODES)


def to_json(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def _to_json_value(value: Any) -> Any:
    """Return a JSON-serializable form of a date, a numpy value or any other object."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


_ENCODER = json.JSONEncoder(default=_to_json_value)  # `json.dumps` would create one per call.


class Connection:
    def __init__(
        self, url: str, key: str | None, timeout: float, retries: int, transport: httpx2.BaseTransport | None
    ) -> None:
        base_url = _parse_url(url)
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidInputError("invalid_key", "The API key has a character that no key has. Copy it again.")
        self.url = str(base_url.copy_with(userinfo=b"")).rstrip("/")
        self._retries = retries
        is_loopback = base_url.host in ("localhost", "127.0.0.1", "::1")
        if is_loopback and base_url.scheme == "https":
            transport = transport or httpx2.HTTPTransport()  # It reads SSL_CERT_FILE, which trust_env=False skips.
        self._http = httpx2.Client(
            base_url=base_url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=10),
            transport=transport,
            # A proxy set in the environment cannot reach this host's loopback interface.
            trust_env=not is_loopback,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, /, **query: Any) -> Any:
        return self.send("GET", path, query)

    def iterate_items(self, path: str, /, limit: int | None = None, **query: Any) -> Iterator[Any]:
        """Yield up to `limit` items of a paginated list, fetching pages lazily."""
        while limit is None or limit > 0:
            page = self.get(path, **query, limit=min(limit or PAGE_SIZE, PAGE_SIZE))
            yield from page["items"]
            if page["next"] is None:
                return
            query["after"] = page["next"]
            limit = limit and limit - len(page["items"])

    def download(self, path: str, query: Mapping[str, Any], target: str | os.PathLike[str]) -> Path:
        """Download to `target` and return its path. The file is replaced atomically."""
        target = Path(target).expanduser()
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise InvalidInputError("invalid_path", f"Cannot save as {target}. Name a file in an existing directory.")
        resolved = target.resolve()
        staged_file = resolved.with_name(f".topicd-{os.urandom(6).hex()}.part")
        try:
            with staged_file.open("xb") as file:
                self.send("GET", path, query, output_file=file)
            staged_file.replace(resolved)
        finally:
            staged_file.unlink(missing_ok=True)
        return target

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        body: Any = None,
        read_only: bool = False,
        output_file: IO[bytes] | None = None,
        abort_event: threading.Event | None = None,
        parse_json: Callable[[bytes], Any] = json.loads,
        **request: Any,
    ) -> Any:
        """Return the response's parsed JSON. `body` is serialized as JSON unless it is already bytes."""
        headers = dict(request.pop("headers", {}))
        if body is not None:
            request["content"] = body if isinstance(body, bytes) else to_json(body)
            headers["Content-Type"] = "application/json"
        is_idempotent = method == "GET" or read_only or "Idempotency-Key" in headers
        parameters = _build_query_parameters(query or {})
        for retry_count in itertools.count():
            backoff = INITIAL_BACKOFF_SECONDS * 2 ** min(retry_count, 6) * random.uniform(1, 1.5)
            try:
                with self._http.stream(method, path, params=parameters, headers=headers, **request) as response:
                    backoff = max(backoff, _parse_retry_after(response))
                    return self._read_response(response, output_file, parse_json)
            except httpx2.RequestError as cause:
                reason = str(cause).rstrip(".") or type(cause).__name__
                detail = f"No answer from {self.url}: {reason}. Is `topicd serve` running there?"
                error = ServiceError(UNREACHABLE, detail)
            except ServiceError as service_error:
                error = service_error
            is_retryable = is_idempotent and is_transient(error) and backoff <= MAX_BACKOFF_SECONDS
            if not is_retryable or retry_count >= self._retries:
                break
            if backoff >= 5:
                log.warning("%s Trying again in %.0f s.", error, backoff)
            if (abort_event or threading.Event()).wait(backoff):
                break
        raise error

    def _read_response(
        self, response: httpx2.Response, output_file: IO[bytes] | None, parse_json: Callable[[bytes], Any]
    ) -> Any:
        if response.is_success and output_file is not None:
            output_file.seek(0)
            output_file.truncate()
            return output_file.writelines(response.iter_bytes())
        if response.status_code == 204:
            return None
        with suppress(ValueError, KeyError, TypeError):
            body = parse_json(response.read())
            if response.is_success:
                return body
            raise ServiceError(body["code"], body["detail"], response.status_code)
        detail = f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as topicd does."
        raise ServiceError(UNEXPECTED_RESPONSE, f"{detail} Check the address, and any proxy.", response.status_code)


def _parse_url(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        base_url = httpx2.URL(url if "://" in url else f"http://{url}")
        if base_url.scheme in ("http", "https") and base_url.host:
            return base_url
    raise InvalidInputError("invalid_url", "The service's address must be like http://localhost:8000.")


def _build_query_parameters(query: Mapping[str, Any]) -> dict[str, Any]:
    def normalize(value: Any) -> Any:
        return value if isinstance(value, str | numbers.Number) or not isinstance(value, Iterable) else list(value)

    return {name: normalize(value) for name, value in query.items() if value is not None}


def _parse_retry_after(response: httpx2.Response) -> float:
    header = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return int(header) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    return 0

"""A client for OpenAI's chat completions API, with bounded time and response size."""

import asyncio
import json
from contextlib import suppress
from typing import Any, NamedTuple

import httpx2

from topicd.core.settings import Settings
from topicd.models.errors import TopicdError

UNAVAILABLE = "language_model_unavailable"
REJECTED = "language_model_rejected"
INVALID_REPLY = "language_model_invalid_reply"

COMPLETIONS_PATH = "/chat/completions"
MAX_RESPONSE_BYTES = 2**20
RETRY_DELAYS_SECONDS = (1.0, 4.0)
MAX_RETRY_AFTER_SECONDS = 60
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504, 529}
_FIX_BY_STATUS = {
    **dict.fromkeys(range(300, 400), "Redirects are not followed: set TOPICD_LLM_URL to the final URL."),
    **dict.fromkeys((401, 403), "Check TOPICD_LLM_API_KEY."),
    **dict.fromkeys((404, 405), "Check TOPICD_LLM_MODEL, and TOPICD_LLM_URL, which usually ends in /v1."),
    429: "Check its rate limit and quota, or try again later.",
}

type Messages = list[dict[str, str]]


class LanguageModelError(TopicdError):
    """A request gave no usable reply."""


class _TransientError(LanguageModelError):
    def __init__(self, detail: str, retry_after_seconds: float = 0) -> None:
        super().__init__(UNAVAILABLE, detail)
        self.retry_after_seconds = retry_after_seconds


class _BadRequestError(LanguageModelError):
    pass


class Completion(NamedTuple):
    text: str
    is_truncated: bool


class ChatClient:
    def __init__(self, settings: Settings) -> None:
        url = httpx2.URL(str(settings.llm_url))
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(COMPLETIONS_PATH) + COMPLETIONS_PATH)
        self._settings = settings
        authorization = {"Authorization": f"Bearer {settings.llm_api_key}"} if settings.llm_api_key else {}
        self._http = httpx2.AsyncClient(
            # Without compression, MAX_RESPONSE_BYTES also bounds the memory.
            headers={"Accept-Encoding": "identity", **authorization},
            timeout=None,  # It applies to each read. `_post` limits the whole request.
            follow_redirects=False,
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # Text for this host never goes to a proxy.
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def fetch_completion(self, messages: Messages) -> Completion:
        """Raises LanguageModelError."""
        body = {"model": self._settings.llm_model, "messages": messages, "stream": False}
        try:
            content = await self._post_with_retry(
                body | {"temperature": 0, "max_tokens": self._settings.llm_max_tokens}
            )
        except _BadRequestError:  # OpenAI's reasoning models accept neither parameter.
            content = await self._post_with_retry(body)
        return _parse_completion(content)

    async def _post_with_retry(self, body: dict[str, Any]) -> bytes:
        for delay in RETRY_DELAYS_SECONDS:
            try:
                return await self._post(body)
            except _TransientError as error:
                if error.retry_after_seconds > MAX_RETRY_AFTER_SECONDS:
                    raise
                await asyncio.sleep(max(delay, error.retry_after_seconds))
        return await self._post(body)

    async def _post(self, body: dict[str, Any]) -> bytes:
        timeout, content = self._settings.llm_timeout_seconds, bytearray()
        try:
            async with asyncio.timeout(timeout), self._http.stream("POST", self._url, json=body) as response:
                _check_status(response)
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) > MAX_RESPONSE_BYTES:
                        detail = f"The language model's response has over {MAX_RESPONSE_BYTES:,} bytes."
                        raise LanguageModelError(INVALID_REPLY, f"{detail} Check TOPICD_LLM_URL.")
        except TimeoutError:
            detail = f"The language model took over {timeout:g} s. Check it, or raise TOPICD_LLM_TIMEOUT_SECONDS."
            raise LanguageModelError(UNAVAILABLE, detail) from None
        except httpx2.RequestError as error:  # Its message may quote the response, or credentials in the URL.
            detail = f"The request to the language model failed with {type(error).__name__}."
            raise _TransientError(f"{detail} Check that the worker can reach TOPICD_LLM_URL.") from None
        return bytes(content)


def _check_status(response: httpx2.Response) -> None:
    if response.is_success:
        return
    status = response.status_code
    fix = _FIX_BY_STATUS.get(status, "Check TOPICD_LLM_MODEL, and that server's log.")
    detail = f"The language model's server responded with status {status}. {fix}"
    if status in _TRANSIENT_STATUSES:
        retry_after = response.headers.get("Retry-After", "")
        raise _TransientError(detail, float(retry_after) if retry_after.isdecimal() else 0)
    raise (_BadRequestError if status == httpx2.codes.BAD_REQUEST else LanguageModelError)(REJECTED, detail)


def _parse_completion(content: bytes) -> Completion:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        choice = json.loads(content)["choices"][0]
        if isinstance(text := choice["message"]["content"] or "", str):  # Null if reasoning used every token.
            return Completion(text, choice.get("finish_reason") == "length")
    detail = "The response is not a chat completion. Set TOPICD_LLM_URL to an OpenAI-compatible API."
    raise LanguageModelError(INVALID_REPLY, detail)

"""Responses that FastAPI does not serialize."""

import re
from itertools import chain
from typing import Any
from urllib.parse import quote

import orjson
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from topicd.core.exports.table import ByteChunks


def build_json_response(body: dict[str, Any]) -> Response:
    """Return `body`, which may contain numpy arrays, without validation."""
    return Response(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


class DownloadResponse(StreamingResponse):
    """Reads the first chunk at once, while an error can still be retried or get its own status code."""

    def __init__(self, filename: str, chunks: ByteChunks, media_type: str) -> None:
        self._chunks = chunks
        filename = re.sub(r"[^\w.-]+", "_", filename).lstrip(".-")
        ascii_filename = re.sub(r"[^\w.-]", "_", filename, flags=re.ASCII)
        headers = {
            "Content-Disposition": f"attachment; filename=\"{ascii_filename}\"; filename*=UTF-8''{quote(filename)}",
            "X-Content-Type-Options": "nosniff",
        }
        super().__init__(chain([next(chunks)], chunks), headers=headers, media_type=media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()  # Deletes the temporary files, also after a client disconnect.

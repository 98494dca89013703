"""uvicorn's HTTP parser, with a limit on the size of the headers, and with its errors as problem+json."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from topicd.app.errors import build_problem_response

MAX_URL_BYTES = 65_535  # the limit of httptools
MAX_HEAD_BYTES = 2**20


class HttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0
    """None while a body is read."""

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response("The headers are over 1 MB.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > MAX_URL_BYTES:
            detail = "The URL is over 64 KB. Send long texts with POST /documents/infer."
            response = build_problem_response(414, "url_too_long", detail)
        else:
            response = build_problem_response(400, "bad_request", f"{msg} Check that the URL is percent-encoded.")
        head = [b"HTTP/1.1 %d " % response.status_code, *map(b": ".join, response.raw_headers), b"connection: close"]
        self.transport.write(b"\r\n".join([*head, b"", bytes(response.body)]))
        self.transport.close()

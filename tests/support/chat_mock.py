"""A chat completions server on loopback, whose responses a test controls."""

import contextlib
import json
import re
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

LLM_API_KEY = "sk-secret-test-key"


class Request(NamedTuple):
    path: str
    authorization: str | None
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def keyword(self):
        """The topic's first top word."""
        return re.search(r"^Keywords: ([^,\n]+)", self.prompt, re.M)[1]


class Response(NamedTuple):
    status: int = 200
    chunks: Iterable[bytes] = ()
    headers: dict | None = None


def reply_with_keyword(request):
    return f"Label: News of {request.keyword}\nDescription: Reports that concern {request.keyword}."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers["Authorization"], body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if isinstance(response, str):
            response = Response(200, [json.dumps({"choices": [{"message": {"content": response}}]}).encode()])
        with contextlib.suppress(ConnectionError):
            self.send_response(response.status)
            for header in (response.headers or {}).items():
                self.send_header(*header)
            self.end_headers()
            for chunk in response.chunks:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class ChatMock(ThreadingHTTPServer):
    """`respond` maps a Request to a Response, or to the text of a reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environment = {"TOPICD_LLM_URL": self.url, "TOPICD_LLM_MODEL": "mock", "TOPICD_LLM_API_KEY": LLM_API_KEY}
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reset(self):
        self.requests, self.respond = [], reply_with_keyword

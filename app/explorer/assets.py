"""The files in `static/`, and the two pages that use them: the explorer and the self-contained report."""

import base64
import json
import secrets
from functools import cache
from pathlib import Path
from string import Template

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# With Trusted Types the browser rejects strings in innerHTML and similar sinks, so no text can become markup.
BASE_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"


def read_asset(name: str) -> str:
    return (PACKAGE_DIRECTORY / name).read_text(encoding="utf-8")


@cache
def read_stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(PACKAGE_DIRECTORY.glob("static/css/*.css")))


@cache
def read_chart_library() -> str:
    return f"/*\n{read_asset('static/vendor/d3.LICENSE.txt')}*/\n{read_asset('static/vendor/d3.min.js')}"


def render_index() -> tuple[str, str]:
    """Return the explorer's HTML and its Content-Security-Policy, which share a fresh nonce."""
    nonce = secrets.token_urlsafe()
    sources = f"script-src 'self' 'nonce-{nonce}'; style-src 'self'; img-src 'self'; connect-src 'self'"
    page = Template(read_asset("index.html")).substitute(nonce=nonce, import_map=_build_import_map())
    return page, f"{BASE_POLICY}; {sources}; frame-ancestors 'none'"


def render_report(data_json: bytes) -> bytes:
    """Return an HTML page that embeds `data_json` and every asset, and makes no request."""
    nonce = secrets.token_urlsafe()
    page = Template(read_asset("report.html")).substitute(
        policy=f"{BASE_POLICY}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:",
        nonce=nonce,
        import_map=_build_import_map(),
        library=read_chart_library(),
        style=read_stylesheet(),
        data=data_json.decode().replace("<", "\\u003c"),  # Without `<`, the data cannot close its <script> element.
    )
    return page.encode()


@cache
def _build_import_map() -> str:
    """Return an import map from each module's path in `static/` to a data: URL of its source.

    Imports inherit the nonce of the entry script, so the policy need not allow data: scripts in general.
    """
    root = PACKAGE_DIRECTORY / "static"
    imports = {}
    for path in sorted(root.rglob("*.js")):
        name = path.relative_to(root).as_posix()
        if not name.startswith("vendor/"):
            source = path.read_bytes() + f"//# sourceURL={name}".encode()  # Names the module in stack traces.
            imports[name] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    return json.dumps({"imports": imports})

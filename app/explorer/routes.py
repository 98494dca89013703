"""The page and its files. They contain no user data, so they need no key."""

import hashlib
from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from topicd.app.explorer import assets
from topicd.app.middleware.route_policy import public
from topicd.models.errors import NotFoundError

FILES: dict[str, tuple[Callable[[], str], str]] = {
    "d3.js": (assets.read_chart_library, "text/javascript"),
    "style.css": (assets.read_stylesheet, "text/css"),
    "icon.svg": (lambda: assets.read_asset("static/icon.svg"), "image/svg+xml"),
}

router = APIRouter(include_in_schema=False)


@router.head("/")
@router.get("/")
@public
def get_index_page() -> Response:
    page, policy = assets.render_index()
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}
    return Response(page, headers=headers, media_type="text/html")


@router.get("/explorer/{file}")
@public
def get_asset(request: Request, file: str) -> Response:
    if file not in FILES:
        raise NotFoundError("not_found", f"The explorer has no file {file!r}. Reload its page.")
    read_content, media_type = FILES[file]
    content = read_content()
    # The browser revalidates on each load, so that it never mixes the files of two versions.
    etag = f'"{hashlib.sha256(content.encode()).hexdigest()[:16]}"'
    headers = {"Content-Security-Policy": assets.BASE_POLICY, "Cache-Control": "no-cache", "ETag": etag}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=media_type)

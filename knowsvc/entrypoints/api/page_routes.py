"""The files of the review page and the playground. They hold no data: each page asks the other routes, with a key."""

from importlib.resources import files

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from knowsvc.entrypoints.api.http import Route
from knowsvc.errors import NotFoundError

router = APIRouter(route_class=Route, include_in_schema=False)

_FILES = {path.name: path for path in (files("knowsvc.review") / "page").iterdir()}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


@router.get("/review")
async def page() -> Response:
    return await page_file("index.html")


@router.get("/playground")
async def playground() -> Response:
    return await page_file("playground.html")


# Each address below is relative, so that it stays under the prefix of a proxy.
@router.get("/")
async def home() -> Response:
    return RedirectResponse("playground")


@router.get("/playground/")
async def playground_with_slash() -> Response:
    return RedirectResponse("../playground")


@router.get("/review/")
async def page_with_slash() -> Response:
    return RedirectResponse("../review")


@router.get("/review/{name}")
async def page_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("The review page has no such file")
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=_TYPES[name.rpartition(".")[2]])

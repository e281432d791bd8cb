"""The upstream's routes that give no generated text. They pass, so that a client needs only one address."""

from fastapi import APIRouter, Request, Response

from knowsvc.engines.remote.engine import RemoteEngine
from knowsvc.entrypoints.api.http import Route, read_json, route_path, while_connected
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.errors import RequestError

router = APIRouter(route_class=Route, include_in_schema=False)

_PATHS = (
    "/v1/embeddings",
    "/v1/moderations",
    "/v1/rerank",
    "/v1/score",
    "/v2/rerank",
    "/tokenize",
    "/detokenize",
    "/classify",
    "/pooling",
    "/rerank",
    "/score",
)


async def pass_on(request: Request) -> Response:
    engine, path, body = service_of(request).engine, route_path(request.scope), await read_json(request)
    assert isinstance(engine, RemoteEngine)
    if body.get("abstention") is not None:
        raise RequestError(f"{path} would ignore abstention: use /v1/chat/completions", param="abstention")
    content, headers = await while_connected(request.receive, engine.upstream.pass_on(path, body))
    return Response(content, headers=headers, media_type="application/json")


for _path in _PATHS:
    router.post(_path)(pass_on)

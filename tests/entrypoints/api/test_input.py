"""How routes read bodies and parameters, on a bare app such as vLLM's, which has none of our error handlers."""

from typing import Annotated

import httpx
import pytest
from fastapi import APIRouter, Body, FastAPI

from knowsvc.entrypoints.api.decision_routes import DecisionBody
from knowsvc.entrypoints.api.http import ERROR_RESPONSES, Route, documented_as
from knowsvc.entrypoints.api.review_routes import Id, PageSize
from knowsvc.protocol import Json

router = APIRouter(route_class=Route)


@router.post("/checked/{item}")
async def checked(item: Id, decision: DecisionBody, limit: PageSize = 50):
    return {"correct": decision.correct, "limit": limit}


@router.post("/raw")
async def raw(body: Annotated[Json, documented_as(DecisionBody), Body()]):
    return body


@pytest.fixture
async def http():
    app = FastAPI()
    app.include_router(router, responses=ERROR_RESPONSES)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as client:
        yield client


@pytest.mark.parametrize("label", [None, "application/json", "application/x-www-form-urlencoded", "text/plain"])
async def test_a_body_is_json_whatever_its_content_type_and_an_empty_parameter_is_left_out(http, label):
    sent = {"content": '{"correct": true}', "headers": {"content-type": label} if label else {}}
    assert (await http.post("/checked/a?limit=", **sent)).json() == {"correct": True, "limit": 50}
    assert (await http.post("/raw", **sent)).json() == {"correct": True}


async def test_a_raw_body_passes_through_untouched_and_is_documented(http):
    body = {"correct": "yes", "unknown": [None, {"deep": 1.5}]}
    assert (await http.post("/raw", json=body)).json() == body
    operation = (await http.get("/openapi.json")).json()["paths"]["/raw"]["post"]
    assert operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/DecisionBody")
    assert operation["responses"].keys() == {"200", "4XX"}


@pytest.mark.parametrize(
    ("path", "body", "status", "param", "cause"),
    [
        ("/checked/a", b"", 400, "correct", "correct: Field required"),
        ("/checked/a", b'{"correct": 1}', 400, "correct", "boolean"),
        ("/checked/a", b'{"correct": true, "corect": 1}', 400, "corect", "corect: unknown field"),
        ("/checked/a", b'{"correct": true, "answer": "\\ud800"}', 400, None, "not valid JSON"),
        ("/checked/a", b"null", 400, None, "JSON object"),
        ("/checked/a?limit=0", b'{"correct": true}', 400, "limit", "limit: "),
        ("/checked/a%00", b'{"correct": true}', 404, None, "nothing with the id"),
        ("/raw", b"", 400, None, "JSON object"),
        ("/raw", b"[]", 400, None, "JSON object"),
        ("/raw", b'{"a": NaN}', 400, None, "not valid JSON"),
    ],
)
async def test_a_refusal_has_openais_shape_and_names_its_cause(http, path, body, status, param, cause):
    response = await http.post(path, content=body)
    error = response.json()["error"]
    assert (response.status_code, error["type"], error["param"]) == (status, "invalid_request_error", param)
    assert cause in error["message"]

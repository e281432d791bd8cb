"""A real server under too much, under nonsense, and on its way down."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import request
from tests.support.reviewing import get, queued

LIMIT = 8


async def flood(server, count):
    headers, limits = {"authorization": "Bearer app-key"}, httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(base_url=server.url, headers=headers, limits=limits, timeout=120) as http:
        bodies = (request(f"Why {number}?", max_tokens=32, stream=bool(number % 2)) for number in range(count))
        return await asyncio.gather(*(http.post("/v1/chat/completions", json=body) for body in bodies))


def test_at_ten_times_the_limit_each_request_gets_an_answer_or_a_429_and_sigterm_drains(tiny, home):
    env = servers.KEYS | servers.NO_ENCODER | {"KNOWSVC_MAX_IN_FLIGHT": str(LIMIT)}
    with servers.serving("local", tiny, home, env=env) as server:
        memory = []
        for _ in range(6):
            responses = asyncio.run(flood(server, 10 * LIMIT))
            memory.append(psutil.Process(server.process.pid).memory_info().rss)
            assert {response.status_code for response in responses} == {200, 429}
            assert all(response.headers["retry-after"] for response in responses if response.status_code == 429)
        # The first rounds load what is loaded on first use.
        assert memory[-1] - memory[2] < 60e6

        body = request(max_tokens=450, n=16, temperature=0.01)
        with ThreadPoolExecutor() as pool:
            polling = pool.submit(get, server, f"/v1/reviews/{queued(server)}", wait=600)
            running = pool.submit(server.http, "POST", "/v1/chat/completions", json=body)
            servers.wait_until(lambda: server.metric("knowsvc_local_jobs") > 0)
            server.process.terminate()
            assert polling.result()["status"] == "open"
            assert len(running.result().json()["choices"]) == 16
        server.process.wait(30)
    with (
        closing(LocalEngine(Settings(model=tiny))) as engine,
        servers.serving_here(engine, Settings(model=tiny)) as again,
    ):
        assert len(get(again, f"/v1/verdicts/{running.result().json()['id']}")["data"]) == 16


@pytest.fixture
def here(tiny):
    with (
        closing(LocalEngine(Settings(model=tiny))) as engine,
        servers.serving_here(engine, Settings(model=tiny)) as server,
    ):
        yield server, engine


def test_ready_goes_false_when_the_engine_dies(here):
    server, engine = here
    engine.close()
    assert [server.http("GET", path).status_code for path in ("/ready", "/health")] == [503, 200]


def test_schemathesis_finds_no_server_error(here):
    schema = schemathesis.openapi.from_url(f"{here[0].url}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert sum(bool(operation.body) for operation in operations) >= 6
    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes) if operation.body or operation.query else modes[0])
        def answers(case):
            response = case.call(timeout=60)
            assert response.status_code < 500, response.text

        answers()

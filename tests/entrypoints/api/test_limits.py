"""Clients that stall or send too much, over real sockets."""

import asyncio
import gc
import json
import select
import socket
import tracemalloc
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import request
from tests.support.formats import CHAT, RESPONSES, body_for
from tests.support.scripted import ScriptedEngine


@contextmanager
def serving(engine=None, **options):
    with (
        servers.serving_here(engine or ScriptedEngine(), Settings(**options)) as server,
        httpx.Client(base_url=server.url, verify=False) as http,
    ):
        yield http


def begun(http, body, declared=None, path=CHAT):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(30)
    connection.connect((http.base_url.host, http.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_half_sent_bodies_hold_no_place_and_end_at_a_deadline():
    with serving(max_in_flight=2, client_timeout_seconds=0.5) as http, ExitStack() as stack:
        stalled = [stack.enter_context(begun(http, b'{"mess', declared=100)) for _ in range(8)]
        assert http.post(CHAT, json=request()).status_code == 200
        for connection in stalled:
            reply = connection.makefile("rb").read()
            assert (reply[:12], b"Only 6 bytes of the body arrived" in reply) == (b"HTTP/1.1 408", True)


@pytest.mark.parametrize(("parts", "status"), [(0, 400), (500_000, 413)])
def test_a_refused_body_is_freed_without_waiting_for_a_collection(parts, status):
    body = json.dumps(request(metadata="word " * 10**6, extra=[0] * parts)).encode()
    with serving() as http, ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        assert [http.post(CHAT, content=body).status_code for _ in range(3)] == [status] * 3
        assert http.get("/health").is_success
        # The server may still be closing the last request. A leak would hold all three.
        assert tracemalloc.get_traced_memory()[0] < 2 * len(body)


def test_half_sent_bodies_hold_bounded_memory_and_keep_no_small_request_out():
    with serving(max_body_mib=1 / 8) as http, ExitStack() as stack:
        stalled = [stack.enter_context(begun(http, b" " * 130_000, declared=2**17)) for _ in range(33)]
        (refused,), _, _ = select.select(stalled, [], [], 30)
        assert refused.recv(12) == b"HTTP/1.1 429"
        assert http.post(CHAT, json=request()).status_code == 200


class Endless(ScriptedEngine):
    streaming = False

    async def stream(self, request):
        self.streaming = True
        try:
            while True:
                await asyncio.sleep(0)
                yield {"choices": [{"index": 0, "delta": {"content": "word " * 20_000}, "finish_reason": None}]}
        finally:
            self.streaming = False


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_a_stream_that_is_never_read_is_ended_before_a_swap_would_give_up(path):
    engine, body = Endless(), json.dumps(body_for(path, stream=True)).encode()
    with serving(engine, max_in_flight=1, drain_seconds=1) as http, begun(http, body, path=path) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        servers.wait_until(lambda: not engine.streaming, seconds=20)
        servers.wait_until(lambda: http.post(CHAT, json=request()).status_code == 200, seconds=20)


def test_a_request_that_outlasts_the_shutdown_gets_a_503_and_not_a_plain_500():
    class Slow(ScriptedEngine):
        async def complete(self, request):
            reply = await super().complete(request)
            await asyncio.sleep(60 if "n" in request else 0)
            return reply

    with serving(engine := Slow()) as http:
        connection = begun(http, json.dumps(request(n=1)).encode())
        servers.wait_until(lambda: "n" in engine.requests[-1])
    with connection:
        reply = connection.makefile("rb").read()
    assert (reply[:12], b"server_stopping" in reply) == (b"HTTP/1.1 503", True)


def test_a_body_of_too_many_values_is_refused_but_commas_in_its_text_do_not_count():
    with serving() as http:
        refused = http.post(CHAT, json=request(extra=[[]] * 300_000))
        assert (refused.status_code, refused.json()["error"]["code"]) == (413, "body_too_large")
        assert http.post(CHAT, json=request(extra='",[' * 300_000)).status_code == 200


def test_no_other_origin_is_allowed_by_default():
    with serving() as http:
        headers = {"origin": servers.PAGE_ORIGIN, "access-control-request-method": "POST"}
        for response in (http.options(CHAT, headers=headers), http.get("/v1/models", headers=headers)):
            assert "access-control-allow-origin" not in response.headers

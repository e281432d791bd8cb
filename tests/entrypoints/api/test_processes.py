"""A server's processes: their calls, the encoders' process, and what several API processes share."""

import asyncio
import functools
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from knowsvc.common import rpc
from knowsvc.engines.shared_encoders import EncoderProcess, SharedEncoders
from knowsvc.entrypoints.api import processes
from knowsvc.entrypoints.api.processes import Processes
from knowsvc.errors import EngineError, ReleaseError
from tests.support.releases import QUESTION


@pytest.fixture
def folder():
    """A socket's path must be short."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


async def test_a_call_gives_its_result_or_its_error_and_can_be_cancelled(folder, caplog):
    began, cancelled = asyncio.Event(), asyncio.Event()

    async def double(text):
        if not text:
            raise ReleaseError("It is empty", code="empty")
        return 2 * text

    async def wait():
        began.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    peer = rpc.Peer(folder / "peer")
    with pytest.raises(EngineError, match="does not answer"):
        await peer.call("double", "a")
    async with await asyncio.start_unix_server(
        functools.partial(rpc.answer, {"double": double, "wait": wait}), peer.path
    ):
        texts = [str(number) * 100_000 for number in range(20)]
        assert await asyncio.gather(*(peer.call("double", text) for text in texts)) == [2 * text for text in texts]
        with pytest.raises(ReleaseError, match="It is empty") as refusal:
            await peer.call("double", "")
        assert (refusal.value.code, refusal.value.status) == ("empty", 409)
        with pytest.raises(EngineError, match="Its log has the cause"):
            await peer.call("double", {"a"})
        assert "TypeError" in caplog.text

        waiting = asyncio.create_task(peer.call("wait"))
        await began.wait()
        waiting.cancel()
        await asyncio.wait_for(cancelled.wait(), 10)
        assert await peer.call("double", "a") == "aa"
        peer.close()


async def test_the_encoders_process_comes_back_after_a_kill_and_ends_after_its_callers(folder):
    host, peer = EncoderProcess(folder / "encoders"), rpc.Peer(folder / "encoders")
    encoders, keeping = SharedEncoders(peer, "unused", None, "cpu"), asyncio.create_task(host.keep_running())

    async def answers():
        with pytest.raises(EngineError, match="KNOWSVC_READER is none"):
            await encoders.entail([("a", "b")])

    try:
        await answers()
        host.process.kill()
        await asyncio.to_thread(host.process.wait)
        await answers()
        keeping.cancel()
        host.release()
        await answers()
        peer.close()
        assert await asyncio.to_thread(host.process.wait, 60) == 0
    finally:
        keeping.cancel()
        host.process.kill()


async def test_each_process_sees_the_others_requests(folder, monkeypatch):
    monkeypatch.setattr(
        processes, "EncoderProcess", lambda path: SimpleNamespace(keep_running=lambda: asyncio.sleep(0))
    )
    first, second = Processes(), Processes()
    joining = asyncio.create_task(second.begin(folder, 1, 2))
    await first.begin(folder, 0, 2)
    assert not joining.done()
    first.first.path.touch()
    await joining
    first.publish_in_flight(3)
    second.publish_in_flight(5)
    assert (first.in_flight_elsewhere(), second.in_flight_elsewhere()) == (5, 3)


@pytest.mark.vllm
@pytest.mark.parametrize("engine_name", ["vllm"], indirect=True)
def test_two_api_processes_share_the_requests_and_show_one_set_of_metrics(tiny_server):
    def ask(_):
        return tiny_server.http("POST", "/v1/chat/completions", json=QUESTION).raise_for_status().json()["id"]

    before = tiny_server.metric("knowsvc_verdicts_total")
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(ask, range(32)))
        assert set(pool.map(tiny_server.metric, ["knowsvc_verdicts_total"] * 8)) == {before + 32}
        assert set(pool.map(tiny_server.metric, ["knowsvc_release_info"] * 8)) == {1}
        found = pool.map(lambda each: tiny_server.http("GET", f"/v1/verdicts/{each}").status_code, ids[-8:])
        assert set(found) == {200}
    served = re.findall(r"ApiServer_(\d) .*POST /v1/chat/completions", tiny_server.log.read_text())
    assert set(served) == {"0", "1"}

"""Promotions that meet each other, a stalled client, or a disk that takes no more."""

import asyncio
import errno
import json
import socket
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import ReleaseError
from knowsvc.releases import patches, registry
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.releases import QUESTION, make_release, refits
from tests.support.scripted import ScriptedEngine


@pytest.fixture
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as loaded:
        yield loaded


def swaps(result):
    return REGISTRY.get_sample_value("knowsvc_swaps_total", {"result": result})


async def test_100_promotions_at_once_on_two_replicas_lose_none_and_no_withdrawn_release_serves(home):
    replicas = [Service(ScriptedEngine(), Settings()).releases for _ in range(2)]
    model = replicas[0].model
    ids = refits(home, model, 100)
    served = await asyncio.gather(*(replicas[at % 2].promote(each) for at, each in enumerate(ids)))
    promoted = Registry(home).history(model).promoted
    assert [each.id for each in served] == ids and sorted(promoted) == sorted(ids)

    # Each replica has not yet seen some of what the other withdraws.
    served = await asyncio.gather(*(replicas[at % 2].rollback() for at in range(10)))
    assert sorted(each.id for each in served) == sorted(promoted[89:99])
    await asyncio.gather(*(each.follow() for each in replicas))
    assert {each.active.id for each in replicas} == {promoted[89]}


async def test_a_promotion_gives_up_on_a_lock_that_is_never_given_back(home, monkeypatch):
    monkeypatch.setattr(registry, "_LOCK_SECONDS", 0.1)
    releases = Service(ScriptedEngine(), Settings()).releases
    (release,) = refits(home, releases.model, 1)
    async with Registry(home).locked(releases.model):
        with pytest.raises(ReleaseError, match="Another promotion"):
            await asyncio.create_task(releases.promote(release))
    assert (await releases.promote(release)).id == release


@pytest.mark.parametrize(
    ("step", "number"), [("mkdir", errno.EROFS), ("write_text", errno.ENOSPC), ("replace", errno.EROFS)]
)
async def test_a_home_that_cannot_be_written_gives_a_clear_error_that_is_counted(home, monkeypatch, step, number):
    releases = Service(ScriptedEngine(), Settings()).releases
    first, second = refits(home, releases.model, 2)
    await releases.promote(first)
    before = swaps("failed")

    def fail(*_, **__):
        raise OSError(number, errno.errorcode[number])

    monkeypatch.setattr(Path, step, fail)
    for change in (releases.promote(second), releases.rollback()):
        with pytest.raises(ReleaseError, match=f"cannot be recorded in .*{errno.errorcode[number]}"):
            await change
    assert (swaps("failed") - before, releases.active.id) == (2, first)
    assert Registry(home).history(releases.model).promoted == [first]


async def test_a_disk_too_full_for_a_patch_gives_a_clear_error_that_is_counted(home, tiny, engine, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    release, _ = await make_release(home, tiny, 1, patch=True)
    monkeypatch.setattr(patches, "apply", fail)
    before = swaps("failed")
    with pytest.raises(ReleaseError, match="No space left"):
        await Service(engine, Settings(model=tiny)).releases.promote(release)
    assert swaps("failed") == before + 1


async def test_weights_are_swapped_at_the_first_try_while_a_stream_is_never_read(home, tiny, engine, monkeypatch):
    async def endless(_):
        while True:
            await asyncio.sleep(0)
            yield {"choices": [{"index": 0, "delta": {"content": "word " * 20_000}}]}

    release, _ = await make_release(home, tiny, 1, weights=True)
    monkeypatch.setattr(engine, "stream", endless)
    body, before = (
        json.dumps(QUESTION | {"stream": True, "abstention": {"mode": "off"}}),
        (swaps("ok"), swaps("failed")),
    )
    settings = Settings(model=tiny, client_timeout_seconds=0.3)
    with (
        servers.serving_here(engine, settings) as server,
        socket.create_connection(("127.0.0.1", settings.port)) as caller,
    ):
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        caller.sendall((head + body).encode())
        assert caller.recv(12) == b"HTTP/1.1 200"
        assert server.http("POST", f"/v1/releases/{release}/promote", None).json()["active"] == release
    assert (swaps("ok") - 1, swaps("failed")) == before

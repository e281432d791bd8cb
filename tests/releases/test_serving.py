"""Faults in the middle of a swap, injected into a real engine."""

import asyncio
import getpass
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.core.service import Service
from knowsvc.engines.describe import fingerprint
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import EngineError, ReleaseError
from knowsvc.releases import checkpoints, patches
from knowsvc.releases.offline import Offline
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from tests.support import chat
from tests.support.releases import LAST_LAYER, QUESTION, close_to, essence, make_release
from tests.support.rows import MODEL


@pytest.fixture
async def service(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield Service(engine, Settings(model=tiny, drain_seconds=0.2))


@pytest.fixture
async def two(home, tiny):
    return [await make_release(home, tiny, seed, weights=True) for seed in (1, 2)]


def break_loads(service, times):
    load, left = service.engine.load_weights, [times]

    async def half_loaded(folder):
        await load(folder)
        if left[0]:
            left[0] -= 1
            service.engine.network.lm_head.weight.data.zero_()
            raise RuntimeError("out of memory")

    service.engine.load_weights = half_loaded


async def test_a_load_that_breaks_off_is_undone(service, two):
    (good, expected), (other, _) = two
    await service.releases.promote(good)
    break_loads(service, 1)
    with pytest.raises(ReleaseError, match="out of memory"):
        await service.releases.promote(other)
    assert essence(await chat.complete(service, QUESTION)) == close_to(expected)
    assert service.releases.registry.history(service.releases.model).active == good


async def test_where_going_back_fails_too_nothing_is_served_until_a_promotion_works(service, two):
    (good, expected), (other, _) = two
    await service.releases.promote(good)
    break_loads(service, 2)
    with pytest.raises(ReleaseError):
        await service.releases.promote(other)
    with pytest.raises(EngineError, match="so did going back"):
        await chat.complete(service, QUESTION)
    await service.releases.promote(good)
    assert essence(await chat.complete(service, QUESTION)) == close_to(expected)


async def test_a_swap_that_cannot_be_recorded_is_undone(service, two, home):
    before = essence(await chat.complete(service, QUESTION))
    (home / "active").write_text("a file where the folder should be")
    with pytest.raises(ReleaseError):
        await service.releases.promote(two[0][0])
    assert essence(await chat.complete(service, QUESTION)) == close_to(before)


async def test_a_request_that_never_ends_stops_the_swap_and_not_the_server(service, two):
    stalled = chat.stream(service, QUESTION | {"stream": True})
    await anext(stalled)
    swap = asyncio.create_task(service.releases.promote(two[0][0]))
    with pytest.raises(ReleaseError, match="1 requests still ran"):
        await swap
    assert (await chat.complete(service, QUESTION))["system_fingerprint"] == "base"
    assert {chunk["system_fingerprint"] async for chunk in stalled} == {"base"}


KILLED_MID_SWAP = """
import asyncio, os, signal, sys
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.releases import verification
from knowsvc.core.service import Service
from knowsvc.settings import Settings

async def main(model, good, other):
    releases = Service(LocalEngine(Settings(model=model)), Settings()).releases
    await releases.promote(good)
    verification.verify = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    await releases.promote(other)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_after_a_kill_in_the_middle_of_a_swap_the_last_good_release_serves(service, two, tiny):
    (good, expected), (other, _) = two
    killed = subprocess.run([sys.executable, "-c", KILLED_MID_SWAP, tiny, good, other], check=False)
    await service.start()
    assert killed.returncode == -signal.SIGKILL
    assert essence(await chat.complete(service, QUESTION)) == close_to(expected)


@pytest.mark.parametrize("kind", ["weights", "patch"])
async def test_stock_transformers_and_peft_load_an_export(home, tiny, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(patches, "_SHARD_BYTES", 200_000)
    release, _ = await make_release(home, tiny, 3, adapter=LAST_LAYER, **{kind: True})
    reference = Registry(home).export(release, tmp_path / "out").reference()
    model, tokens = AutoModelForCausalLM.from_pretrained(tmp_path / "out"), torch.tensor([reference.tokens])

    def logprobs(model):
        return model(tokens).logits[0, :-1].log_softmax(-1).gather(1, tokens.T[1:]).flatten().tolist()

    plain = logprobs(model)
    assert plain + logprobs(PeftModel.from_pretrained(model, tmp_path / "out" / "meta_adapter"))[-1:] == close_to(
        reference.logprobs
    )
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template
    assert Registry(tmp_path / "other").add(tmp_path / "out").manifest.parts == [kind, "meta_adapter"]


async def test_a_home_keeps_who_promoted_and_rolled_back_but_no_refused_swap(service, two, home):
    (first, _), (second, _) = two
    await service.releases.promote(first, by="key ops")
    break_loads(service, 1)
    with pytest.raises(ReleaseError):
        await service.releases.promote(second, by="key ops")
    offline = Offline(Registry(home), None)
    await offline.rollback()
    changes = [(each["action"], each["release"], each["by"]) for each in (await offline.releases())["changes"]]
    assert changes == [("promote", first, "key ops"), ("rollback", "base", f"user {getpass.getuser()}")]


def test_a_cached_model_is_found_without_the_hub(tiny, tmp_path, monkeypatch):
    commit = "0" * 40
    snapshot = shutil.copytree(tiny, tmp_path / "models--acme--model" / "snapshots" / commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("The hub was asked"))
    model = MODEL.model_copy(update={"revision": commit, "weights": fingerprint(snapshot)})
    assert checkpoints.fetch(model) == snapshot

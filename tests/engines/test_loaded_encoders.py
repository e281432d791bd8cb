"""How the encoders share their work between requests. Stand-ins for the models tell what each call was given."""

import asyncio
import threading

import numpy as np
import pytest

from knowsvc.engines import loaded_encoders
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.errors import EngineError


class Model:
    """Its row for an item is that item's length. It waits in each call until it may go on."""

    def __init__(self):
        self.calls, self.running, self.go_on = [], threading.Event(), threading.Event()

    def read(self, items):
        self.calls.append(list(items))
        self.running.set()
        assert self.go_on.wait(10)
        if "fault" in items:
            raise RuntimeError("Out of memory")
        return np.array([[len(item)] for item in items], np.float32)

    embed = read


@pytest.fixture
def model(monkeypatch):
    model = Model()
    for name in ("SentenceEncoder", "EntailmentModel"):
        monkeypatch.setattr(loaded_encoders, name, lambda *_: model)
    return model


@pytest.fixture
def encoders(tmp_path):
    """A process has one model for each name, so each test takes a name of its own."""
    return LoadedEncoders(str(tmp_path), str(tmp_path), "cpu")


async def queued_behind_a_call(encoders, model, *requests):
    first = asyncio.create_task(encoders.entail(["first"]))
    assert await asyncio.to_thread(model.running.wait, 10)
    later = [asyncio.create_task(encoders.entail(items)) for items in requests]
    await asyncio.sleep(0)
    return [first, *later]


async def test_what_arrives_during_a_call_is_one_batch_and_each_request_gets_its_own_rows(encoders, model):
    tasks = await queued_behind_a_call(encoders, model, ["a", "bb"], ["ccc"])
    model.go_on.set()
    assert [rows.ravel().tolist() for rows in await asyncio.gather(*tasks)] == [[5], [1, 2], [3]]
    assert model.calls == [["first"], ["a", "bb", "ccc"]]


async def test_a_full_batch_does_not_wait_for_later_requests(encoders, model):
    tasks = await queued_behind_a_call(encoders, model, *[["a"] * 20] * 3)
    model.go_on.set()
    await asyncio.gather(*tasks)
    assert list(map(len, model.calls)) == [1, 40, 20]


async def test_a_cancelled_request_is_not_read_and_costs_the_others_nothing(encoders, model):
    running, waiting, kept = await queued_behind_a_call(encoders, model, ["gone"], ["kept"])
    running.cancel()
    waiting.cancel()
    await asyncio.wait([running, waiting])
    model.go_on.set()
    assert (await kept).tolist() == [[4]]
    assert model.calls == [["first"], ["kept"]]


async def test_a_fault_of_the_device_is_an_engine_error_and_the_next_call_works(encoders, model):
    model.go_on.set()
    with pytest.raises(EngineError, match="Out of memory"):
        await encoders.entail(["fault"])
    assert (await encoders.entail(["a"])).tolist() == [[1]]


async def test_a_text_is_embedded_once_until_newer_ones_push_it_out(encoders, model, monkeypatch):
    monkeypatch.setattr(loaded_encoders, "_KEPT_TEXTS", 3)
    model.go_on.set()
    for texts in (["a", "bb", "a"], ["ccc", "bb"], ["dddd"], ["bb", "a"], list("vwxyz")):
        assert (await encoders.embed(texts)).ravel().tolist() == list(map(len, texts))
    assert model.calls[:4] == [["a", "bb"], ["ccc"], ["dddd"], ["a"]]


async def test_a_reader_that_cannot_load_is_tried_once(encoders, monkeypatch):
    tries = []

    def load(*_):
        tries.append(1)
        raise EngineError("It is not there")

    monkeypatch.setattr(loaded_encoders, "EntailmentModel", load)
    for _ in range(2):
        with pytest.raises(EngineError, match="not there"):
            await encoders.entail([("a", "b")])
    assert tries == [1]

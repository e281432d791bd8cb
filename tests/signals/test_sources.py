"""A signal source is one class, and one entry in the list."""

import asyncio
import json

import pytest

from knowsvc.entrypoints.connecting import embedded
from knowsvc.settings import Settings
from knowsvc.signals import SOURCES
from knowsvc.signals.base import PassResult, Source
from tests.support.chat import user


class OddRoom(Source):
    """A source with its own pass. Only it knows that a reply is wrong where its room has odd parity."""

    name = "odd_room"
    directions = {"room_is_odd": -1}  # noqa: RUF012

    async def beside(self, context):
        return PassResult(int(context.request.messages[-1]["content"].split()[-1]))

    def read(self, claim, evidence):
        return {"room_is_odd": evidence.passes[self.name].value.bit_count() % 2}


@pytest.fixture
def outside_source():
    SOURCES.append(OddRoom())
    yield
    SOURCES.pop()


def test_a_source_from_outside_the_package_is_fitted_and_served(knowsvc, tiny, tmp_path, outside_source):
    rows = ({"messages": user(f"Room {n}"), "response": "Red", "correct": not n.bit_count() % 2} for n in range(160))
    (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "Promoted" in knowsvc("calibrate", "logs.jsonl", "--model", tiny, "--promote")

    async def verdict(room):
        async with embedded(Settings(model=tiny)) as client:
            return (await client.score({"messages": user(f"Room {room}")}, "Red"))["knowledge"]

    even, odd = (asyncio.run(verdict(room)) for room in (0b11000000, 0b11000001))
    assert (even["calibration"], even["signals"]["room_is_odd"], odd["signals"]["room_is_odd"]) == ("own", 0, 1)
    assert even["confidence"] > 0.8 > 0.2 > odd["confidence"]

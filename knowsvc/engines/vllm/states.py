"""Fetch an answer's mean hidden state from `state_worker`. Nothing here imports vLLM."""

import asyncio
import re
import secrets
from typing import Any, Self

import numpy as np

from knowsvc.chat.draft import STATE
from knowsvc.protocol import Json

WORKER = "knowsvc.engines.vllm.state_worker.StateWorker"
# vLLM puts the number of the choice before a request's id, where there are several.
_REQUEST_ID = re.compile(r"(?:(\d+)_)?chatcmpl-(knowsvc-state-[0-9a-f]{16})")


def choice_of(request_id: str) -> tuple[str, int] | None:
    """Where the request of this id inside vLLM wants its state: its `Fetcher`'s name, and the choice's index."""
    found = _REQUEST_ID.match(request_id)
    return (found[2], int(found[1] or 0)) if found else None


class Fetcher:
    """For one request, which must have `name` as its id. Leaving the block frees the states that were not fetched."""

    def __init__(self, client: Any, choices: int) -> None:
        self.name = f"knowsvc-state-{secrets.token_hex(8)}"
        self._client = client
        # Of each choice that has not ended.
        self._tokens = dict.fromkeys(range(choices), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tokens:
            # The task that leaves has been cancelled, or has failed, and nobody waits for this.
            asyncio.run_coroutine_threadsafe(self._take(list(self._tokens)), asyncio.get_running_loop())

    async def add_to(self, reply: Json) -> None:
        """`reply` is the whole completion, or each of its chunks in turn."""
        running = [choice for choice in reply["choices"] if choice["index"] in self._tokens]
        for choice in running:
            self._tokens[choice["index"]] += len((choice.get("logprobs") or {}).get("content") or ())
        if ended := [choice for choice in running if choice.get("finish_reason")]:
            for choice, state in zip(ended, await self._take([choice["index"] for choice in ended]), strict=True):
                if state is not None:
                    choice[STATE] = np.array(state, dtype=np.float32)

    async def _take(self, indexes: list[int]) -> list[list[float] | None]:
        choices = [(index, self._tokens.pop(index)) for index in indexes]
        of_each_worker = await self._client.collective_rpc("knowsvc_take_states", args=(self.name, choices))
        return list(of_each_worker[0])

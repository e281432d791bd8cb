"""Fetch an answer's mean hidden state from `state_worker`. Nothing here imports vLLM."""

import re
import secrets
from collections import Counter
from typing import Any

import numpy as np

from knowsvc.engines.base import STATE
from knowsvc.errors import EngineError
from knowsvc.protocol import Json

WORKER = "knowsvc.engines.vllm.state_worker.StateWorker"
# vLLM puts the number of the choice before a request's id, where there are several.
_REQUEST_ID = re.compile(r"(?:(\d+)_)?chatcmpl-(knowsvc-state-[0-9a-f]{16})")


def choice_of(request_id: str) -> tuple[str, int] | None:
    """Where the request of this id inside vLLM wants its state: its `Fetcher`'s name, and the choice's index."""
    found = _REQUEST_ID.match(request_id)
    return (found[2], int(found[1] or 0)) if found else None


def has_states(config: Any) -> bool:
    parallel = config.parallel_config
    if parallel.worker_cls != WORKER:
        return False
    if config.speculative_config or parallel.pipeline_parallel_size > 1 or parallel.data_parallel_size > 1:
        raise EngineError("--hidden-states does not work with speculative decoding, or pipeline or data parallelism")
    return True


class Fetcher:
    """For one request, which must have `name` as its id."""

    def __init__(self, client: Any) -> None:
        self.name = f"knowsvc-state-{secrets.token_hex(8)}"
        self._client = client
        self._tokens: Counter[int] = Counter()

    async def add_to(self, reply: Json) -> None:
        """`reply` is the whole completion, or each of its chunks in turn."""
        for choice in reply["choices"]:
            index = choice["index"]
            self._tokens[index] += len((choice.get("logprobs") or {}).get("content") or ())
            if choice.get("finish_reason"):
                arguments = (self.name, index, self._tokens[index])
                state, *_ = await self._client.collective_rpc("knowsvc_take_state", args=arguments)
                if state is not None:
                    choice[STATE] = np.array(state, dtype=np.float32)

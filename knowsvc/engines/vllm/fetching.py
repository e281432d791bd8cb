"""Ask vLLM's worker to record a request's hidden states, and fetch them. Nothing here imports vLLM.

A request asks through `vllm_xargs`, under the name of its readout. That name is random and is in no reply, so a
caller cannot ask.
"""

import asyncio
import logging
import secrets
import weakref
from typing import Any, NamedTuple, Self

import numpy as np

from knowsvc.chat.states import STATES, Readout, States
from knowsvc.engines.base import ServedModel
from knowsvc.protocol import Json

logger = logging.getLogger(__name__)

WORKER = "knowsvc.engines.vllm.state_worker.StateWorker"
UNSUPPORTED_VLLM = (
    "Hidden states could not be read from this model on this vLLM: another version of vLLM may give them."
)


async def why_unavailable(client: Any, *, wanted: bool) -> str | None:
    """One sentence on why vLLM's workers record no states, if they don't."""
    if (worker := client.vllm_config.parallel_config.worker_cls) == WORKER:
        reasons: list[str | None] = await _call(client, "knowsvc_no_states") or [UNSUPPORTED_VLLM]
        return reasons[0]
    if not wanted:
        return "Hidden states are turned off: serve with --hidden-states to get them."
    return (
        f"vLLM's worker {worker} gives no hidden states: on a CPU or a CUDA or ROCm GPU, "
        f"start it with `knowsvc serve` and no --worker-cls, or with --worker-cls {WORKER}."
    )


class SentReadout(NamedTuple):
    """A readout as the workers know it."""

    name: str
    row_shape: tuple[int, ...]
    # Its result is `None` where the workers did not get the readout.
    sending: asyncio.Task[Any]


class Readouts:
    """The readouts that the workers hold. Each is sent once, and freed when nothing refers to it any more."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: weakref.WeakKeyDictionary[Readout, SentReadout] = weakref.WeakKeyDictionary()

    async def send(self, readout: Readout, model: ServedModel) -> SentReadout:
        if (sent := self._sent.get(readout)) is None:
            name, matrix = f"knowsvc-{secrets.token_hex(16)}", model.readout_matrix(readout)
            shape = (len(model.state_depths), model.state_width) if matrix is None else matrix.shape[1:]
            weights = None if matrix is None else matrix.tobytes()
            sending = asyncio.create_task(_call(self._client, "knowsvc_add_readout", name, weights))
            sent = self._sent[readout] = SentReadout(name, shape, sending)
            removal = (asyncio.get_running_loop(), self._client, "knowsvc_remove_readout", name)
            weakref.finalize(readout, _call_soon, *removal).atexit = False
        if await asyncio.shield(sent.sending) is None:
            self._sent.pop(readout, None)  # The next request tries again.
        return sent


class Fetcher:
    """The states of one request, which must carry `xargs`. Leaving the block frees those that were not fetched."""

    def __init__(self, client: Any, readout: SentReadout, choices: int = 1, lookback: int = 0) -> None:
        """The worker records from `lookback` positions before the prompt's last."""
        self._client = client
        self._name = secrets.token_hex(8)
        self._row_shape = readout.row_shape
        self.xargs = {readout.name: [self._name, lookback]}
        # The number of tokens of each choice that has not ended. The worker may have run past them: vLLM schedules
        # ahead, and its engine does not see stop strings.
        self._tokens = dict.fromkeys(range(choices), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tokens:
            nothing = [(index, 0, 0) for index in self._tokens]
            _call_soon(asyncio.get_running_loop(), self._client, "knowsvc_take_states", self._name, nothing)

    async def add_to(self, reply: Json) -> None:
        """`reply` is the whole completion, or each of its chunks in turn. Its logprobs count the tokens."""
        running = [choice for choice in reply["choices"] if choice["index"] in self._tokens]
        for choice in running:
            self._tokens[choice["index"]] += len((choice.get("logprobs") or {}).get("content") or ())
        if ended := [choice for choice in running if choice.get("finish_reason")]:
            wanted = [(choice["index"], 0, self._tokens[choice["index"]]) for choice in ended]
            for choice, states in zip(ended, await self._take(wanted), strict=True):
                if states is not None:
                    choice[STATES] = states

    async def last_of_prompt(self, count: int) -> States | None:
        return (await self._take([(0, count - 1, count)]))[0]

    async def _take(self, wanted: list[tuple[int, int, int]]) -> list[States | None]:
        of_each_worker = await _call(self._client, "knowsvc_take_states", self._name, wanted)
        for index, _, _ in wanted:
            del self._tokens[index]
        return [
            None if rows is None else np.frombuffer(rows, np.float32).reshape(-1, *self._row_shape).copy()
            for rows in (of_each_worker[0] if of_each_worker else [None] * len(wanted))
        ]


async def _call(client: Any, method: str, *arguments: object) -> Any:
    """Each worker's result, or `None` after a failure: a reply without its states is still a reply."""
    try:
        return await client.collective_rpc(method, args=arguments)
    except Exception as error:
        logger.warning("vLLM's workers failed at %s: %s", method, error)
        return None


def _call_soon(loop: asyncio.AbstractEventLoop, client: Any, method: str, *arguments: object) -> None:
    if not loop.is_closed():
        asyncio.run_coroutine_threadsafe(_call(client, method, *arguments), loop)

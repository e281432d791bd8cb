"""Ask vLLM's worker to record a request's hidden states and scores, and fetch them.

A request asks through `vllm_xargs`, under the name of its readout or of the scores. Those names are random and are in
no reply, so a caller cannot ask.
"""

import asyncio
import logging
import secrets
import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knowsvc.chat.scores import TokenScores
from knowsvc.chat.states import Readout, States
from knowsvc.engines.base import VISIBLE_TOKENS, ServedModel
from knowsvc.protocol import Json

logger = logging.getLogger(__name__)

WORKER = "knowsvc.engines.vllm.state_worker.StateWorker"
UNSUPPORTED_VLLM = (
    "Hidden states could not be read from this model on this vLLM: another version of vLLM may give them."
)
# After so many replies in a row without their scores, the workers are taken to have stopped keeping them.
_MOST_LOSSES = 3


class Workers:
    """The workers of all of vLLM's engines."""

    def __init__(self, call: Callable[[str, tuple[object, ...]], Awaitable[list[Any]]]) -> None:
        self._call = call

    async def call(self, method: str, *arguments: object) -> list[Any]:
        """Each worker's result, or none after a failure: a reply without its states is still a reply."""
        try:
            return await self._call(method, arguments)
        except Exception as error:
            logger.warning("vLLM's workers failed at %s: %s", method, error)
            return []

    def call_soon(self, loop: asyncio.AbstractEventLoop, method: str, *arguments: object) -> None:
        if not loop.is_closed():
            asyncio.run_coroutine_threadsafe(self.call(method, *arguments), loop)


async def why_no_states(workers: Workers, worker_class: str, *, wanted: bool) -> str | None:
    """One sentence on why vLLM's workers record no states, if they don't."""
    if worker_class == WORKER:
        reasons: list[str | None] = await workers.call("knowsvc_no_states") or [UNSUPPORTED_VLLM]
        return reasons[0]
    if not wanted:
        return "Hidden states are turned off: serve with --hidden-states to get them."
    return (
        f"vLLM's worker {worker_class} gives no hidden states: on a CPU or a CUDA or ROCm GPU, "
        f"start it with `knowsvc serve` and no --worker-cls, or with --worker-cls {WORKER}."
    )


class Scoring:
    """Whether the workers keep scores. Where they don't, or have stopped, requests ask vLLM for logprobs."""

    def __init__(self) -> None:
        self.name = _secret_name()
        self.is_on = False
        self._losses = 0

    async def turn_on(self, workers: Workers) -> None:
        self.is_on = any(await workers.call("knowsvc_allow_scores", self.name))

    def turn_off(self) -> None:
        if self.is_on:
            logger.warning("vLLM's workers give no scores, so verdicts take its logprobs, which cost more CPU time")
        self.is_on = False

    def count(self, *, lost: bool) -> None:
        self._losses = self._losses + 1 if lost else 0
        if self._losses >= _MOST_LOSSES:
            self.turn_off()


class SentReadout(NamedTuple):
    """A readout as the workers know it."""

    name: str
    row_shape: tuple[int, ...]
    # Its result is empty where the workers did not get the readout.
    sending: asyncio.Task[list[Any]]


class Readouts:
    """The readouts that the workers hold. Each is sent once, and freed when nothing refers to it any more."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._sent: weakref.WeakKeyDictionary[Readout, SentReadout] = weakref.WeakKeyDictionary()

    async def send(self, readout: Readout, model: ServedModel) -> SentReadout:
        if (sent := self._sent.get(readout)) is None:
            name, matrix = _secret_name(), model.readout_matrix(readout)
            shape = (len(model.state_depths), model.state_width) if matrix is None else matrix.shape[1:]
            weights = None if matrix is None else matrix.tobytes()
            sending = asyncio.create_task(self._workers.call("knowsvc_add_readout", name, weights))
            sent = self._sent[readout] = SentReadout(name, shape, sending)
            removal = (asyncio.get_running_loop(), "knowsvc_remove_readout", name)
            weakref.finalize(readout, self._workers.call_soon, *removal).atexit = False
        if not await asyncio.shield(sent.sending):
            self._sent.pop(readout, None)  # The next request tries again.
        return sent


class Fetched(NamedTuple):
    """What the workers kept of one choice."""

    states: States | None
    # The rows of `Scorer`, end to end.
    scores: NDArray[np.float32]

    def token_scores(self, tokens: Sequence[int], texts: list[str]) -> TokenScores:
        """Only rows of the tokens that the reply has count. vLLM runs ahead, and may sample a position twice."""
        rows = self.scores.reshape(-1, 4)
        rows = rows[rows[:, 0] < len(tokens)]
        rows = rows[rows[:, 1] == np.array(tokens)[rows[:, 0].astype(int)]]
        found = np.full((len(tokens), 2), np.nan, np.float32)
        found[rows[:, 0].astype(int)] = rows[:, 2:]
        return TokenScores(texts, found[:, 0], found[:, 1])

    def first_logprobs(self, candidates: Sequence[int]) -> dict[int, float] | None:
        """Those of the visible tokens and of the candidates, at the reply's start."""
        if not len(self.scores):
            return None
        _, *row = self.scores[: 1 + 2 * VISIBLE_TOKENS + len(candidates)].tolist()
        tokens = [*map(int, row[:VISIBLE_TOKENS]), *candidates]
        return dict(zip(tokens, row[VISIBLE_TOKENS:], strict=True))


class Fetcher:
    """What the workers keep for one request, which must carry `xargs`. Leaving the block frees what was not fetched."""

    def __init__(self, workers: Workers, choices: int = 1) -> None:
        self._workers = workers
        self._name = secrets.token_hex(8)
        self._row_shape: tuple[int, ...] = ()
        self._unfetched = set(range(choices))
        self.xargs: Json = {}
        self.has_scores = False

    def ask_for_states(self, readout: SentReadout, lookback: int = 0) -> None:
        """The worker records from `lookback` positions before the prompt's last."""
        self._row_shape = readout.row_shape
        self.xargs[readout.name] = [self._name, lookback]

    def ask_for_scores(self, scoring: Scoring, candidates: Sequence[int] = ()) -> None:
        self.has_scores = True
        self.xargs[scoring.name] = [self._name, *candidates]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.xargs and self._unfetched:
            nothing = [(index, 0, 0) for index in self._unfetched]
            self._workers.call_soon(asyncio.get_running_loop(), "knowsvc_take", self._name, nothing)

    async def take(self, wanted: list[tuple[int, int, int]]) -> list[Fetched]:
        """For each choice, `wanted` has its index, and the `lookback` and `count` of `Recorder.take`."""
        of_each_worker = await self._workers.call("knowsvc_take", self._name, wanted)
        self._unfetched -= {index for index, _, _ in wanted}
        return [self._fetched([results[number] for results in of_each_worker]) for number in range(len(wanted))]

    async def peek(self, index: int, count: int) -> Fetched:
        """What the workers have of a choice's first `count` tokens. They keep it."""
        return self._fetched(await self._workers.call("knowsvc_peek", self._name, index, count))

    def _fetched(self, of_each_worker: list[tuple[bytes | None, bytes | None]]) -> Fetched:
        """Only one worker has anything."""
        states, scores = next(filter(any, of_each_worker), (None, None))
        rows = None if states is None else np.frombuffer(states, np.float32).reshape(-1, *self._row_shape).copy()
        return Fetched(rows, np.frombuffer(scores or b"", np.float32))


def _secret_name() -> str:
    return f"knowsvc-{secrets.token_hex(16)}"

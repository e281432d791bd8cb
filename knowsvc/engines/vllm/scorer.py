"""Keep a few logprobs of each step, until they are fetched. This runs in vLLM's worker.

vLLM's own logprobs travel with every token, and its API process decodes each one. These leave once for a reply.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from knowsvc.engines.base import VISIBLE_TOKENS
from knowsvc.engines.vllm.recorder import Key, Span
from knowsvc.engines.vllm.transfers import Downloads, to_device

# Far more than an engine runs at once. Beyond it the oldest go, which nobody came for.
_MOST_KEPT = 16_384


@dataclass(eq=False, slots=True)
class _Scores:
    """The rows of one choice."""

    prompt_tokens: int
    candidates: tuple[int, ...]
    rows: "array[float]" = field(default_factory=lambda: array("f"))


class _Sampled(NamedTuple):
    """A token that a step samples."""

    scores: _Scores
    # Among the step's logits.
    row: int
    # In the reply.
    position: int


class Scorer:
    """The scores of the requests that asked for them. No method waits for the device.

    A row of float32 starts with a position in the reply. Then come the token that was sampled there, its logprob and
    the best logprob. For a request with candidates it goes on instead with the ids of the `VISIBLE_TOKENS` likeliest
    tokens, their logprobs, and those of the candidates. After a preemption, a position may have several rows.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._running: dict[str, _Scores] = {}
        self._kept: dict[Key, _Scores] = {}
        self._candidates: dict[tuple[int, ...], torch.Tensor] = {}
        self._downloads = Downloads[list[_Sampled]]()
        self._step_size = 0
        # The tokens that the running step samples, by their requests' candidates.
        self._step: dict[tuple[int, ...], list[_Sampled]] = {}

    @property
    def is_idle(self) -> bool:
        return not self._running

    def start(self, request_id: str, key: Key, prompt_tokens: int, candidates: Sequence[int]) -> None:
        """A request that resumes keeps its rows."""
        if request_id not in self._running:
            self._running[request_id] = self._kept[key] = _Scores(prompt_tokens, tuple(candidates))
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]

    def finish(self, request_ids: Iterable[str]) -> None:
        for request_id in request_ids:
            self._running.pop(request_id, None)

    def expect(self, spans: Sequence[Span]) -> None:
        """The step that is sampled next has a row of logits for each of these."""
        self._collect()
        self._step_size, self._step = len(spans), defaultdict(list)
        for row, (request_id, start, count) in enumerate(spans):
            scores = self._running.get(request_id)
            if scores is not None and (position := start + count - scores.prompt_tokens) >= 0:
                self._step[scores.candidates].append(_Sampled(scores, row, position))

    def normalise(self, logits: torch.Tensor) -> torch.Tensor | None:
        """The step's logprobs, if any request needs them. Call it before the sampler, which may change the logits."""
        if not self._step:
            return None
        # On a GPU, an index out of range would end the process instead of raising.
        if len(logits) != self._step_size:
            raise ValueError(f"{len(logits)} rows of logits do not fit {self._step_size} requests")
        return logits.log_softmax(dim=-1, dtype=torch.float32)

    def record(self, logprobs: torch.Tensor, tokens: torch.Tensor) -> None:
        step, self._step = self._step, {}
        for candidates, sampled in step.items():
            if candidates:
                own = torch.stack([logprobs[each.row] for each in sampled])
                renumbered = [each._replace(row=row) for row, each in enumerate(sampled)]
                self._downloads.start(self._of_candidates(own, candidates), renumbered)
            else:
                self._downloads.start(_of_tokens(logprobs, tokens), sampled)

    def take(self, key: Key) -> bytes | None:
        taken = self.peek(key)
        self._kept.pop(key, None)
        return taken

    def peek(self, key: Key) -> bytes | None:
        self._collect()
        scores = self._kept.get(key)
        return None if scores is None else scores.rows.tobytes()

    def _of_candidates(self, logprobs: torch.Tensor, candidates: tuple[int, ...]) -> torch.Tensor:
        if candidates not in self._candidates:
            if not 0 <= min(candidates) <= max(candidates) < logprobs.shape[1]:
                raise ValueError(f"The tokens {candidates} are not all among the model's {logprobs.shape[1]}")
            self._candidates[candidates] = to_device(torch.tensor(candidates), self._device)
        values, ids = logprobs.topk(VISIBLE_TOKENS)
        return torch.cat([ids.float(), values, logprobs.index_select(1, self._candidates[candidates])], dim=1)

    def _collect(self) -> None:
        for arrived, sampled in self._downloads.arrived():
            rows = arrived.tolist()
            for scores, row, position in sampled:
                scores.rows.append(position)
                scores.rows.extend(rows[row])


def _of_tokens(logprobs: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """For the whole batch, which costs less than sending the device a list of rows."""
    ids = tokens.view(len(logprobs), 1).long().clamp(0, logprobs.shape[1] - 1)
    return torch.cat([ids.float(), logprobs.gather(1, ids), logprobs.amax(1, keepdim=True)], dim=1)

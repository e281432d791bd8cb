"""vLLM's own worker, made to sum up each answer's hidden states. `--worker-cls` names it.

The model gives them as it does for EAGLE-3, so they come out of a compiled graph too. vLLM's `extract_hidden_states`
would too, but as speculative decoding: that runs a second token in every step, and refuses `min_p` and `logit_bias`.
"""

from typing import Any

import torch
from cachetools import LRUCache
from vllm.model_executor.models.interfaces import supports_eagle3
from vllm.platforms import current_platform

from knowsvc.engines.layers import probed_depth
from knowsvc.engines.vllm.states import choice_of

if current_platform.is_cpu():
    from vllm.v1.worker.cpu_worker import CPUWorker as Worker
else:
    from vllm.v1.worker.gpu_worker import Worker

# The engine may run a few steps past an answer's end: it schedules ahead, and it does not see stop strings.
_KEPT_SUMS = 32


class _Sums:
    """The last few running sums of the states that one answer's tokens were predicted from."""

    def __init__(self, prompt_tokens: int, width: int, device: torch.device) -> None:
        self._prompt_tokens = prompt_tokens
        self._sums = torch.zeros(_KEPT_SUMS, width, dtype=torch.float32, device=device)
        self._count = 0

    def offer(self, computed_tokens: int, last_state: torch.Tensor) -> None:
        """A step that ends inside the prompt predicts nothing. Nor does one that catches up after a preemption."""
        if computed_tokens == self._prompt_tokens + self._count:
            torch.add(self._sum(self._count), last_state, out=self._sum(self._count + 1))
            self._count += 1

    def mean(self, tokens: int) -> list[float] | None:
        """Where that sum is gone, the nearest: a parser may have kept some tokens out of the count."""
        count = min(max(tokens, self._count - _KEPT_SUMS + 1, 1), self._count)
        return (self._sum(count) / count).tolist() if count else None

    def _sum(self, count: int) -> torch.Tensor:
        return self._sums[count % _KEPT_SUMS]


class StateWorker(Worker):  # type: ignore[misc]
    def load_model(self, *arguments: Any, **options: Any) -> None:
        parallel = self.parallel_config
        splits = (parallel.pipeline_parallel_size, parallel.data_parallel_size, parallel.prefill_context_parallel_size)
        if self.speculative_config or max(splits) > 1:
            raise RuntimeError("knowsvc: --hidden-states allows no speculative decoding, and only tensor parallelism")
        # The model gets a further output, so it needs a place of its own in vLLM's cache of compiled graphs.
        self.vllm_config.additional_config["knowsvc_states"] = True
        super().load_model(*arguments, **options)
        model = self.model_runner.get_model()
        if not (supports_eagle3(model) and hasattr(self.model_runner, "use_aux_hidden_state_outputs")):
            raise RuntimeError(f"knowsvc: vLLM's {type(model).__name__} gives no states: leave out --hidden-states")
        model.set_aux_hidden_state_layers((probed_depth(self.model_config.hf_text_config.num_hidden_layers),))
        self.model_runner.use_aux_hidden_state_outputs = True
        # A bound, for sums that nobody comes for. Those of running answers are used at every step, and stay.
        self._answers: LRUCache[tuple[str, int], _Sums] = LRUCache(max(4 * self.scheduler_config.max_num_seqs, 512))

    @torch.inference_mode()
    def execute_model(self, step: Any) -> Any:
        output = super().execute_model(step)
        for new in step.scheduled_new_reqs:
            if (choice := choice_of(new.req_id)) and new.prompt_token_ids and choice not in self._answers:
                width = self.model_config.get_hidden_size()
                self._answers[choice] = _Sums(len(new.prompt_token_ids), width, self.device)
        if self._answers and (result := self.model_runner.execute_model_state) is not None:
            # Of vLLM's two model runners, the newer keeps the batch with its result.
            batch = getattr(result, "input_batch", None) or self.model_runner.input_batch
            self._offer(step, batch.req_ids, *result.aux_hidden_states)
        return output

    def knowsvc_take_states(self, name: str, choices: list[tuple[int, int]]) -> list[list[float] | None]:
        """For each choice, given as its index and its number of tokens."""
        taken = ((self._answers.pop((name, index), None), tokens) for index, tokens in choices)
        return [sums.mean(tokens) if sums else None for sums, tokens in taken]

    def _offer(self, step: Any, order: list[str], states: torch.Tensor) -> None:
        running = step.scheduled_cached_reqs
        computed = dict(zip(running.req_ids, running.num_computed_tokens, strict=True))
        computed |= {new.req_id: new.num_computed_tokens for new in step.scheduled_new_reqs}
        last_row = -1
        for request_id in order:
            last_row += (scheduled := step.num_scheduled_tokens[request_id])
            if (choice := choice_of(request_id)) and (sums := self._answers.get(choice)):
                sums.offer(computed[request_id] + scheduled, states[last_row])

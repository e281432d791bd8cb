"""The direct and the meta pass for a whole batch, on a vLLM that a trainer starts for itself."""

import asyncio
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from vllm import LLM, SamplingParams
from vllm.platforms import current_platform

from knowsvc.engines.base import VISIBLE_TOKENS
from knowsvc.engines.hub import explained
from knowsvc.engines.vllm.compat.offline import dtype_and_device, keep_weights_writable, shut_down, write_weights
from knowsvc.errors import EngineError
from knowsvc.signals.base import Signals
from knowsvc.training.model import ModelSource, TokenizedQuestions, memory
from knowsvc.training.model.passes import Enough

__all__ = ["VllmPasses", "dtype_and_device", "keep_weights_writable", "write_weights"]


class VllmPasses:
    """Both passes for batches of `questions`. vLLM mixes the class that `worker_extension` names into its workers."""

    def __init__(self, source: ModelSource, questions: TokenizedQuestions, worker_extension: str) -> None:
        settings, self._prompter = source.settings, questions.prompter
        options: dict[str, Any] = {
            "dtype": settings.dtype,
            "max_model_len": max(self._prompter.length(prompts) for _, prompts in questions.rows) + 1,
            "kv_cache_memory_bytes": int(settings.kv_cache_gib * memory.GIB),
            "worker_extension_cls": worker_extension,
        }
        if current_platform.is_cpu():
            dtype = "float32" if settings.dtype == "auto" else settings.dtype
            options |= {"dtype": dtype, "enforce_eager": True, "block_size": 32}
        else:
            # vLLM refuses to start unless this share of the GPU is free. The cache's size is set above.
            free, total = torch.cuda.mem_get_info()
            options["gpu_memory_utilization"] = 0.9 * free / total
        with explained(f"{settings.model} into vLLM"):
            self._llm = LLM(source.location, **options)
        self.dtype: torch.dtype = self._llm.llm_engine.model_config.dtype
        self._ids = itertools.count()
        self._ends = [self._prompter.tokenizer.eos_token_id]

    def call(self, method: str, *arguments: object) -> Any:
        """Run a method of the extension on every worker, and return the first one's result."""
        return self._llm.collective_rpc(method, args=arguments)[0]

    def forget_prefixes(self) -> None:
        if not self._llm.reset_prefix_cache():
            raise EngineError("vLLM kept the prefixes that the last member computed")

    async def both(
        self, direct: Sequence[tuple[list[int], Enough]], meta: Sequence[list[int]]
    ) -> tuple[list[list[int]], list[Signals]]:
        prompter = self._prompter
        answering = _greedy(max_tokens=prompter.plan.token_limit(), stop_token_ids=self._ends)
        scoring = [(prompt, _scoring(prompter.no), None) for prompt in meta]
        outputs = await self._run([*((prompt, answering, enough) for prompt, enough in direct), *scoring])
        tops = [_logprobs(output) for output in outputs[len(direct) :]]
        # Where a word is not among the top, only a request that allows no other gives its value.
        groups = (prompter.yes, prompter.no)
        unseen = [(index, group) for index, top in enumerate(tops) for group in groups if top.keys().isdisjoint(group)]
        again = await self._run([(meta[index], _scoring(group), None) for index, group in unseen])
        for (index, _), output in zip(unseen, again, strict=True):
            tops[index] |= _logprobs(output)
        return [list(output.token_ids) for output in outputs[: len(direct)]], list(map(prompter.signals, tops))

    def close(self) -> None:
        shut_down(self._llm)

    async def _run(self, work: Sequence[tuple[list[int], Any, Enough | None]]) -> list[Any]:
        engine, outputs = self._llm.llm_engine, {}
        enough = {str(next(self._ids)): check for _, _, check in work}
        for name, (prompt, sampling, _) in zip(enough, work, strict=True):
            engine.add_request(name, {"type": "token", "prompt_token_ids": prompt}, sampling)
        while engine.has_unfinished_requests():
            for result in engine.step():
                outputs[result.request_id] = output = result.outputs[0]
                if not result.finished and (check := enough[result.request_id]) and check(list(output.token_ids)):
                    engine.abort_request([result.request_id])
            await asyncio.sleep(0)
        return [outputs[name] for name in enough]


def _greedy(**options: Any) -> Any:
    return SamplingParams(temperature=0, detokenize=False, **options)


def _scoring(allowed: list[int]) -> Any:
    return _greedy(max_tokens=1, logprobs=VISIBLE_TOKENS, allowed_token_ids=allowed)


def _logprobs(output: Any) -> dict[int, float]:
    return {token: each.logprob for token, each in output.logprobs[0].items()}

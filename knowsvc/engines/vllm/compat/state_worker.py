"""vLLM's own worker, made to record hidden states and scores.

The model gives its states as it does for EAGLE-3, so they come out of a compiled graph too. So they would with vLLM's
`extract_hidden_states`, but that runs a second token in every step, and refuses `min_p` and `logit_bias`.
"""

import logging
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from knowsvc.engines.layers import state_depths
from knowsvc.engines.vllm.compat.platforms import default_worker
from knowsvc.engines.vllm.fetching import UNSUPPORTED_VLLM
from knowsvc.engines.vllm.recorder import StateRecorder
from knowsvc.engines.vllm.scorer import Scorer

logger = logging.getLogger(__name__)

_Worker: Any = pkgutil.resolve_name(default_worker() or "vllm.v1.worker.gpu_worker.Worker")


class StateWorker(_Worker):  # type: ignore[misc]
    """A worker that records hidden states and scores where it can. Where it cannot, it is vLLM's own, and says why."""

    _recorder: StateRecorder | None = None
    _no_states: str | None = None
    _scorer: Scorer | None = None
    # The names under which the API processes ask for scores.
    _score_names: frozenset[str] = frozenset()

    def load_model(self, *arguments: Any, **options: Any) -> None:
        depths: tuple[int, ...] = ()
        with self._keeping(states=True):
            if (conflict := _conflict(self.vllm_config)) is None:
                depths = state_depths(self.model_config.hf_text_config.num_hidden_layers)
                # The model gets further outputs, so it needs a place of its own in vLLM's cache of compiled graphs.
                self.vllm_config.additional_config["knowsvc_states"] = depths
            else:
                self._no_states = f"vLLM gives no hidden states with {conflict}: serve without it to get them."
        super().load_model(*arguments, **options)
        if self._no_states is None:
            with self._keeping(states=True):
                self._start_recorder(depths)
        with self._keeping(scores=True):
            if self.rank == 0 and _samples_in_order(self.vllm_config):
                self._start_scorer()

    def execute_model(self, step: Any) -> Any:
        output = super().execute_model(step)
        if self._recorder or self._scorer:
            with self._keeping(states=True, scores=True):
                self._follow(step)
        return output

    def knowsvc_no_states(self) -> str | None:
        return self._no_states

    def knowsvc_allow_scores(self, name: str) -> bool:
        self._score_names |= {name}
        return self._scorer is not None

    def knowsvc_add_readout(self, name: str, weights: bytes | None) -> None:
        if self._recorder:
            self._recorder.add_readout(name, weights)

    def knowsvc_remove_readout(self, name: str) -> None:
        if self._recorder:
            self._recorder.remove_readout(name)

    def knowsvc_take(self, name: str, wanted: list[tuple[int, int, int]]) -> list[tuple[bytes | None, bytes | None]]:
        """Each choice's states and scores. `wanted` has its index, and the `lookback` and `count` of its states."""
        taken = []
        for index, lookback, count in wanted:
            states = self._recorder.take((name, index), lookback, count) if self._recorder else None
            scores = self._scorer.take((name, index)) if self._scorer else None
            taken.append((states, scores))
        return taken

    def knowsvc_peek(self, name: str, index: int, count: int) -> tuple[bytes | None, bytes | None]:
        """The same of one choice that goes on, which keeps them."""
        states = self._recorder.peek((name, index), 0, count) if self._recorder else None
        return states, self._scorer.peek((name, index)) if self._scorer else None

    def _start_recorder(self, depths: tuple[int, ...]) -> None:
        from vllm.model_executor.models.interfaces import supports_eagle3

        runner = self.model_runner
        if not supports_eagle3(model := runner.get_model()):
            self._no_states = (
                f"vLLM's {type(model).__name__} gives no hidden states, "
                "but it may with vLLM's --model-impl transformers."
            )
        elif not (hasattr(runner, "use_aux_hidden_state_outputs") and hasattr(runner, "execute_model_state")):
            self._no_states = UNSUPPORTED_VLLM
        else:
            model.set_aux_hidden_state_layers(depths)
            model.register_forward_hook(_with_states_or_none)
            runner.use_aux_hidden_state_outputs = True
            # Under tensor parallelism every worker has the same states, so only the first records them.
            if self.rank == 0:
                self._recorder = StateRecorder(len(depths) * self.model_config.get_hidden_size(), self.device)

    def _start_scorer(self) -> None:
        """Both of vLLM's model runners call their sampler with the raw logits, after any grammar's mask."""
        sampler, sample = self.model_runner.sampler, self._sample

        class ScoringSampler(type(sampler)):  # type: ignore[misc]
            def __call__(self, logits: torch.Tensor, *arguments: Any, **options: Any) -> Any:
                return sample(logits, partial(super().__call__, logits, *arguments, **options))

        # It stays the same object, since the runner and others hold it, and check its class.
        sampler.__class__ = ScoringSampler
        self._scorer = Scorer(self.device)

    def _sample(self, logits: torch.Tensor, own_sampling: Callable[[], Any]) -> Any:
        logprobs = None
        with self._keeping(scores=True):
            logprobs = self._scorer.normalise(logits) if self._scorer else None
        output = own_sampling()
        if self._scorer and logprobs is not None:
            with self._keeping(scores=True):
                self._scorer.record(logprobs, output.sampled_token_ids)
        return output

    @torch.inference_mode()
    def _follow(self, step: Any) -> None:
        keepers = [each for each in (self._recorder, self._scorer) if each]
        for keeper in keepers:
            keeper.finish(step.finished_req_ids)
        for new in step.scheduled_new_reqs:
            self._start_request(new)
        result = self.model_runner.execute_model_state
        if result is None or all(keeper.is_idle for keeper in keepers):
            return
        running = step.scheduled_cached_reqs
        computed = dict(zip(running.req_ids, running.num_computed_tokens, strict=True))
        computed |= {new.req_id: new.num_computed_tokens for new in step.scheduled_new_reqs}
        # Of vLLM's two model runners, the newer keeps the batch with its result.
        batch = getattr(result, "input_batch", None) or self.model_runner.input_batch
        spans = [(each, computed[each], step.num_scheduled_tokens[each]) for each in batch.req_ids]
        if self._scorer:
            self._scorer.expect(spans)
        if self._recorder and not self._recorder.is_idle:
            with self._keeping(states=True):
                self._recorder.record(spans, result.aux_hidden_states)

    def _start_request(self, new: Any) -> None:
        xargs = (new.sampling_params and new.sampling_params.extra_args) or {}
        # vLLM puts the index of the choice before a request's id, where there are several.
        prefix = new.req_id.partition("_")[0]
        index = int(prefix) if prefix.isdecimal() else 0
        for asked, details in xargs.items():
            if self._recorder and self._recorder.has_readout(asked):
                name, lookback = details
                self._recorder.start(new.req_id, (name, index), asked, len(new.prompt_token_ids), lookback)
            elif self._scorer and asked in self._score_names:
                name, *candidates = details
                self._scorer.start(new.req_id, (name, index), len(new.prompt_token_ids), candidates)

    @contextmanager
    def _keeping(self, *, states: bool = False, scores: bool = False) -> Iterator[None]:
        """A block that gives these up if it fails. An error that left the worker would stop the whole engine."""
        try:
            yield
        except Exception as error:
            if states:
                logger.error("knowsvc reads no hidden states from here on", exc_info=error)
                self._recorder, self._no_states = None, UNSUPPORTED_VLLM
            if scores:
                logger.error("knowsvc keeps no scores in the worker from here on", exc_info=error)
                self._scorer = None


def _with_states_or_none(model: Any, inputs: Any, output: Any) -> Any:
    """A model whose hooks caught no states returns a bare tensor, at which vLLM's runner would stop the engine."""
    return (output, []) if isinstance(output, torch.Tensor) else output


def _samples_in_order(config: Any) -> bool:
    """Whether the first worker samples one token for each request of a step."""
    parallel = config.parallel_config
    is_split = parallel.pipeline_parallel_size > 1 or parallel.prefill_context_parallel_size > 1
    return not (config.speculative_config or is_split or parallel.enable_batch_sharded_sampling)


def _conflict(config: Any) -> str | None:
    """The option, if any, under which one worker does not see one state for each scheduled token."""
    parallel = config.parallel_config
    options = {
        "speculative decoding": config.speculative_config,
        "pipeline parallelism": parallel.pipeline_parallel_size > 1,
        "dual batches": parallel.use_ubatching,
        "data parallelism over a mixture of experts": parallel.data_parallel_size > 1 and config.model_config.is_moe,
        "context parallelism for prompts": parallel.prefill_context_parallel_size > 1,
        # vLLM has dropped this option since 0.32.
        "sequence parallelism": getattr(config.compilation_config.pass_config, "enable_sp", False),
        "--kv-sharing-fast-prefill": config.cache_config.kv_sharing_fast_prefill,
    }
    return next((name for name, is_on in options.items() if is_on), None)

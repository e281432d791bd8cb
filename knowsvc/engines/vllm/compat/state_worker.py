"""vLLM's own worker, made to record hidden states.

The model gives them as it does for EAGLE-3, so they come out of a compiled graph too. vLLM's `extract_hidden_states`
would too, but as speculative decoding: that runs a second token in every step, and refuses `min_p` and `logit_bias`.
"""

import logging
import pkgutil
from typing import Any

import torch

from knowsvc.engines.layers import state_depths
from knowsvc.engines.vllm.compat.platforms import default_worker
from knowsvc.engines.vllm.recorder import Recorder
from knowsvc.engines.vllm.states import UNSUPPORTED_VLLM

logger = logging.getLogger(__name__)

_Worker: Any = pkgutil.resolve_name(default_worker() or "vllm.v1.worker.gpu_worker.Worker")


class StateWorker(_Worker):  # type: ignore[misc]
    """A worker that records hidden states where it can. Where it cannot, it is vLLM's own, and says why."""

    _recorder: Recorder | None = None
    _no_states: str | None = None

    def load_model(self, *arguments: Any, **options: Any) -> None:
        depths: tuple[int, ...] = ()
        try:
            if (conflict := _conflict(self.vllm_config)) is None:
                depths = state_depths(self.model_config.hf_text_config.num_hidden_layers)
                # The model gets further outputs, so it needs a place of its own in vLLM's cache of compiled graphs.
                self.vllm_config.additional_config["knowsvc_states"] = depths
            else:
                self._no_states = f"vLLM gives no hidden states with {conflict}: serve without it to get them."
        except Exception:
            self._give_up()
        super().load_model(*arguments, **options)
        if self._no_states is None:
            try:
                self._start_recorder(depths)
            except Exception:
                self._give_up()

    def execute_model(self, step: Any) -> Any:
        output = super().execute_model(step)
        if self._recorder:
            try:
                self._record(self._recorder, step)
            except Exception:
                self._give_up()
        return output

    def knowsvc_no_states(self) -> str | None:
        return self._no_states

    def knowsvc_add_readout(self, name: str, weights: bytes | None) -> None:
        if self._recorder:
            self._recorder.add_readout(name, weights)

    def knowsvc_remove_readout(self, name: str) -> None:
        if self._recorder:
            self._recorder.remove_readout(name)

    def knowsvc_take_states(self, name: str, wanted: list[tuple[int, int, int]]) -> list[bytes | None]:
        """For each choice, `wanted` has its index, and the `lookback` and `count` of `Recorder.take`."""
        recorder = self._recorder
        return [
            recorder.take((name, index), lookback, count) if recorder else None for index, lookback, count in wanted
        ]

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
                self._recorder = Recorder(len(depths) * self.model_config.get_hidden_size(), self.device)

    @torch.inference_mode()
    def _record(self, recorder: Recorder, step: Any) -> None:
        recorder.finish(step.finished_req_ids)
        for new in step.scheduled_new_reqs:
            xargs = (new.sampling_params and new.sampling_params.extra_args) or {}
            for readout in filter(recorder.has_readout, xargs):
                # vLLM puts the index of the choice before a request's id, where there are several.
                (name, lookback), index = xargs[readout], new.req_id.partition("_")[0]
                key = name, int(index) if index.isdecimal() else 0
                recorder.start(new.req_id, key, readout, len(new.prompt_token_ids), lookback)
        if not recorder.is_idle and (result := self.model_runner.execute_model_state) is not None:
            running = step.scheduled_cached_reqs
            computed = dict(zip(running.req_ids, running.num_computed_tokens, strict=True))
            computed |= {new.req_id: new.num_computed_tokens for new in step.scheduled_new_reqs}
            # Of vLLM's two model runners, the newer keeps the batch with its result.
            batch = getattr(result, "input_batch", None) or self.model_runner.input_batch
            spans = [(each, computed[each], step.num_scheduled_tokens[each]) for each in batch.req_ids]
            recorder.record(spans, result.aux_hidden_states)

    def _give_up(self) -> None:
        """An error that left the worker would stop the whole engine, and requests can do without their states."""
        logger.exception("knowsvc reads no hidden states from here on")
        self._recorder, self._no_states = None, UNSUPPORTED_VLLM


def _with_states_or_none(model: Any, inputs: Any, output: Any) -> Any:
    """A model whose hooks caught no states returns a bare tensor, at which vLLM's runner would stop the engine."""
    return (output, []) if isinstance(output, torch.Tensor) else output


def _conflict(config: Any) -> str | None:
    """The option, if any, under which one worker does not see one state for each scheduled token."""
    parallel = config.parallel_config
    options = {
        "speculative decoding": config.speculative_config,
        "pipeline parallelism": parallel.pipeline_parallel_size > 1,
        "data parallelism": parallel.data_parallel_size > 1,
        "context parallelism for prompts": getattr(parallel, "prefill_context_parallel_size", 1) > 1,
        "sequence parallelism": getattr(config.compilation_config.pass_config, "enable_sp", False),
        "--kv-sharing-fast-prefill": getattr(config.cache_config, "kv_sharing_fast_prefill", False),
    }
    return next((name for name, is_on in options.items() if is_on), None)

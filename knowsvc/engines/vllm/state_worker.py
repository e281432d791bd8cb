"""vLLM's own worker, made to record hidden states. `--worker-cls` names it.

The model gives them as it does for EAGLE-3, so they come out of a compiled graph too. vLLM's `extract_hidden_states`
would too, but as speculative decoding: that runs a second token in every step, and refuses `min_p` and `logit_bias`.
"""

from typing import Any

import torch
from vllm.model_executor.models.interfaces import supports_eagle3
from vllm.platforms import current_platform

from knowsvc.engines.layers import state_depths
from knowsvc.engines.vllm.recorder import Recorder

if current_platform.is_cpu():
    from vllm.v1.worker.cpu_worker import CPUWorker as Worker
else:
    from vllm.v1.worker.gpu_worker import Worker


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
        depths = state_depths(self.model_config.hf_text_config.num_hidden_layers)
        model.set_aux_hidden_state_layers(depths)
        self.model_runner.use_aux_hidden_state_outputs = True
        self._recorder = Recorder(len(depths) * self.model_config.get_hidden_size(), self.device)

    @torch.inference_mode()
    def execute_model(self, step: Any) -> Any:
        output = super().execute_model(step)
        recorder = self._recorder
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
        return output

    def knowsvc_add_readout(self, name: str, weights: bytes | None) -> None:
        # Under tensor parallelism every worker has the same states, so only the first records them.
        if self.rank == 0:
            self._recorder.add_readout(name, weights)

    def knowsvc_remove_readout(self, name: str) -> None:
        self._recorder.remove_readout(name)

    def knowsvc_take_states(self, name: str, wanted: list[tuple[int, int, int]]) -> list[bytes | None]:
        """For each choice, `wanted` has its index, and the `lookback` and `count` of `Recorder.take`."""
        return [self._recorder.take((name, index), lookback, count) for index, lookback, count in wanted]

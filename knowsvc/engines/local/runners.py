"""Run one step's spans through a transformers model, and return the logits that were asked for."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Protocol

import torch
from transformers import AttentionInterface

from knowsvc.engines.local.adapters import adapted
from knowsvc.engines.local.attention import PackedStep, SlotCache, packed_attention
from knowsvc.engines.local.job import Job, JobSlice
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.engines.local.states import recording

logger = logging.getLogger(__name__)
AttentionInterface.register("knowsvc_packed", packed_attention)


class Runner(Protocol):
    shares_prefixes: bool

    def __call__(self, spans: list[JobSlice], check: Callable[[], None] | None = None) -> torch.Tensor:
        """One row of logits for each position of each span's `predicting`.

        A runner that can break a step off calls `check` now and then, which raises to do so.
        """


class PackedRunner:
    """All spans in one forward pass, with no padding outside attention."""

    shares_prefixes = True

    def __init__(self, model: Any, capacity: int) -> None:
        model.set_attn_implementation("knowsvc_packed")
        self._model = model
        self._cache = SlotCache(capacity)

    def __call__(self, spans: list[JobSlice], check: Callable[[], None] | None = None) -> torch.Tensor:
        tokens: list[int] = []
        positions: list[int] = []
        wanted: list[int] = []
        for span in spans:
            wanted += [len(tokens) + position - span.start for position in span.predicting]
            tokens += span.job.tokens[span.start : span.end]
            positions += range(span.start, span.end)
        device = self._model.device
        with adapted(self._model, spans), recording(self._model, spans):
            logits: torch.Tensor = self._model(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=torch.tensor([positions], device=device),
                logits_to_keep=torch.tensor(wanted, device=device, dtype=torch.long),
                use_cache=False,
                packed_step=PackedStep(spans, self._cache, device, check),
            ).logits
        return logits[0]


class SeparateRunner:
    """A forward pass for each span, on the model's own cache. Slower, and right for any architecture."""

    shares_prefixes = False

    def __init__(self, model: Any) -> None:
        self._model = model
        # transformers has renamed it, in the arguments and in the output.
        self._cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"

    def __call__(self, spans: list[JobSlice], check: Callable[[], None] | None = None) -> torch.Tensor:
        rows = []
        for span in spans:
            job = span.job
            tokens = torch.tensor([job.tokens[span.start : span.end]], device=self._model.device)
            cache = {self._cache_name: job.model_cache if span.start else None}
            wanted = len(span.predicting)
            with adapted(self._model, [span]), recording(self._model, [span]):
                output = self._model(input_ids=tokens, use_cache=True, logits_to_keep=wanted, **cache)
            job.model_cache = getattr(output, self._cache_name)
            rows.append(output.logits[0, output.logits.shape[1] - wanted :])
        return torch.cat(rows)


@torch.inference_mode()
def best_runner(model: Any, capacity: int) -> Runner:
    """The packed runner, if it gives this model's own logits. With recurrent layers, say, it does not."""
    own_attention = model.config._attn_implementation
    layers = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    try:
        if others := layers - {"full_attention", "sliding_attention"}:
            raise NotImplementedError(f"layers of type {', '.join(sorted(others))}")
        expected = _trial_logits(SeparateRunner(model))
        packed = PackedRunner(model, capacity)
        error = (_trial_logits(packed) - expected).norm() / (expected - expected.mean(-1, keepdim=True)).norm()
        if not error < (1e-3 if model.dtype == torch.float32 else 0.15):
            raise NotImplementedError("its logits change when requests are packed together")
    except Exception as cause:
        logger.warning("This model runs one request at a time, and shares no prefixes: %s", cause)
        model.set_attn_implementation(own_attention)
        return SeparateRunner(model)
    return packed


def _trial_logits(runner: Runner) -> torch.Tensor:
    """Logits of two jobs that share a prefix, over a prefill and a decoding step."""
    scheduler = Scheduler(capacity=16, prompt_budget=16, share_prefixes=runner.shares_prefixes)
    for tokens in ([11, 12, 13, 14], [11, 12, 21]):
        scheduler.add(Job(tokens, report=lambda _: None))
    prefill = runner(scheduler.next_step())
    for job in scheduler.jobs:
        job.tokens.append(31)
    return torch.cat([prefill, runner(scheduler.next_step())]).float()

"""Faults of vLLM's CPU backend that would change answers or stop the engine, and its slow adapters."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# vLLM 0.36 no longer has it.
_OLDER_RUNNER = "vllm.v1.worker.cpu_model_runner"


def repack_on_reload() -> None:
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        from vllm.v1.worker.worker_base import WorkerBase

        WorkerBase.knowsvc_repack_head = _repack_head


def mend_adapters() -> None:
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        from vllm.lora.punica_wrapper.punica_cpu import PunicaWrapperCPU

        PunicaWrapperCPU.add_lora_linear = _add_adapters
        _spare_requests_without_an_adapter()


def mend_seeds() -> None:
    from vllm.platforms import current_platform

    if current_platform.is_cpu() and find_spec(_OLDER_RUNNER):
        runners = import_module(_OLDER_RUNNER).CPUModelRunner
        sample_tokens = runners.sample_tokens

        def sample(runner: Any, *arguments: Any, **options: Any) -> Any:
            with _without_seeds_of_unfinished_prompts(runner):
                return sample_tokens(runner, *arguments, **options)

        runners.sample_tokens = sample


@contextmanager
def _without_seeds_of_unfinished_prompts(runner: Any) -> Iterator[None]:
    """vLLM samples for these too, and then rewinds their generators. On a CPU that raises, and stops the engine."""
    generators = runner.input_batch.generators
    unfinished = [row for row in generators if runner.discard_request_mask.np[row]]
    held = {row: generators.pop(row) for row in unfinished}
    try:
        yield
    finally:
        generators.update(held)


def _repack_head(worker: Any) -> None:
    """The output layer uses a packed copy of its weight. Where that is tied, a reload leaves the copy as it was."""
    for name, module in worker.get_model().named_modules(remove_duplicate=False):
        if name.endswith("lm_head"):
            layer = getattr(module, "base_layer", module)
            layer.quant_method.process_weights_after_loading(layer)


def _add_adapters(
    wrapper: Any, y: Any, x: Any, firsts: Any, seconds: Any, scale: float, widths: tuple[int, ...], **_: Any
) -> None:
    """Two products over the adapters in this step. vLLM's own copies an adapter's matrices for every token."""
    x, y = x.reshape(-1, x.shape[-1]), y.view(-1, y.shape[-1])
    slots = wrapper.token_lora_indices[: len(x)]
    if not len(active := slots[slots >= 0].unique()):
        return
    own = (slots[:, None, None] == active[:, None]).to(x.dtype) * scale
    for part, a, b in zip(y.split(list(widths), -1), firsts, seconds, strict=True):
        low = (x @ a[active, 0].flatten(0, 1).T.to(x.dtype)).view(len(x), len(active), -1) * own
        part.addmm_(low.flatten(1), b[active, 0].transpose(1, 2).flatten(0, 1).to(x.dtype))


def _spare_requests_without_an_adapter() -> None:
    """Their tokens have the slot -1, which indexes the last slot: so in a mixed batch they get its adapter.

    vLLM 0.35 has mended this, and there the wrapper changes nothing.
    """
    from vllm.lora.ops.torch_ops import lora_ops
    from vllm.lora.punica_wrapper import punica_cpu

    shrink = lora_ops.bgmv_shrink

    def shrink_adapted(inputs: Any, weights: Any, output: Any, slots: Any, scaling: float = 1.0) -> None:
        shrink(inputs, weights, output, slots, scaling)
        output.masked_fill_(slots[:, None] < 0, 0)

    lora_ops.bgmv_shrink = punica_cpu.bgmv_shrink = shrink_adapted

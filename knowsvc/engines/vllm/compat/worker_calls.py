"""Keep vLLM's engine from waiting for the calls with which hidden states are fetched.

Workers in processes of their own answer in order. So an engine that waits for such a call also waits for the step that
is running, and schedules the next one late.
"""

from typing import Any

_METHODS = ("knowsvc_add_readout", "knowsvc_remove_readout", "knowsvc_take_states")


def install() -> None:
    from vllm.v1.engine.core import EngineCoreProc
    from vllm.v1.executor.multiproc_executor import MultiprocExecutor

    waiting_call = EngineCoreProc.collective_rpc

    def call(core: Any, method: Any, timeout: Any = None, args: Any = (), kwargs: Any = None) -> Any:
        executor = core.model_executor
        # A deferred call ends when the engine next waits for a step, so there must be a step still to come.
        if method in _METHODS and isinstance(executor, MultiprocExecutor) and core.scheduler.has_unfinished_requests():
            return executor.collective_rpc(method, timeout, args, kwargs, non_block=True)
        return waiting_call(core, method, timeout, args, kwargs)

    EngineCoreProc.collective_rpc = call

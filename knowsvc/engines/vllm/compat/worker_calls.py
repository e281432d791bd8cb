"""Calls from an API process to vLLM's workers."""

from typing import Any

_METHODS = ("knowsvc_add_readout", "knowsvc_remove_readout", "knowsvc_take", "knowsvc_peek")


def engine_count(client: Any) -> int:
    """Under data parallelism there are several."""
    return len(client.engine_core.core_engines)


async def call_all(client: Any, method: str, arguments: tuple[object, ...]) -> list[Any]:
    """Each worker's result. vLLM's own `collective_rpc` gives only those of the first engine."""
    if engine_count(client) == 1:
        return list(await client.collective_rpc(method, args=arguments))
    of_each_engine = await client.engine_core.call_utility_all_async("collective_rpc", method, None, arguments, None)
    return [result for results in of_each_engine for result in results]


def install() -> None:
    """Keep an engine from waiting for the calls that fetch states and scores.

    Workers in processes of their own answer in order. So an engine that waits for such a call also waits for the step
    that is running, and schedules the next one late.
    """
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

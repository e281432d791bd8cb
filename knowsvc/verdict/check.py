"""Run both passes once at start-up, so that an engine that cannot give the signals never serves."""

from knowsvc.engines.base import Engine
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.verdict.draft import Draft
from knowsvc.verdict.meta import MetaPass
from knowsvc.verdict.signals import TOP_LOGPROBS, answer_signals

_QUESTION = "What is the capital of France?"


async def check_engine(engine: Engine, meta_pass: MetaPass) -> None:
    request = {"messages": [{"role": "user", "content": _QUESTION}], "max_tokens": 1, "temperature": 0}
    try:
        completion = await engine.complete({**request, "logprobs": True, "top_logprobs": TOP_LOGPROBS})
        await meta_pass.score(request, "en")
    except KnowsvcError as error:
        raise EngineError(f"The engine cannot give the logprobs that a verdict needs: {error}") from error
    if "max_tail_mass" not in answer_signals(Draft.of(completion["choices"][0]).tokens(), _QUESTION):
        raise EngineError(f"The engine does not return the top {TOP_LOGPROBS} logprobs that a verdict needs")
